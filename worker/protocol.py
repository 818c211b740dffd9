"""What a worker and the service say to each other. The queue carries only a job id and a token."""

from __future__ import annotations

from pydantic import BaseModel, ConfigDict, Field

from worker.task_spec import Choice, Device, Progress, TaskSpec

INTERNAL_JOBS_PATH = "/internal/jobs"
MAX_PROGRESS_PER_HEARTBEAT = 100


class Assignment(BaseModel):
    """The answer to a claim: what to do with the upload, and how long the lease lasts without a heartbeat."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    filename: str = Field(pattern=r"^[^/\\]+$")
    entry: str
    args: tuple[str, ...]
    patch: bytes | None
    traceback: str | None
    choose: Choice | None
    from_torch: str | None
    device: Device = "auto"
    environment: str | None = None
    lease_seconds: float

    def spec(self) -> TaskSpec:
        return TaskSpec(
            self.entry,
            self.args,
            self.patch,
            self.traceback,
            self.choose,
            self.from_torch,
            self.device,
            self.environment,
        )


class Heartbeat(BaseModel):
    progress: list[Progress] = Field([], max_length=MAX_PROGRESS_PER_HEARTBEAT)
