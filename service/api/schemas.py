"""The bodies that the API answers with."""

from __future__ import annotations

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from service.store.tables import JobRow, JobState
from worker.report import Check, LossCurve, Report, Verdict

_EXAMPLE_ID = "5f0c1d6e8a9b4c27b3e1f4a7d2c86b90"
_EXAMPLE_REPORT = Report(
    verdict="verified",
    entry="train.py",
    patch="--- a/train.py\n+++ b/train.py\n@@ -11,3 +11,3 @@\n"
    "     h = torch.relu(layer(x))\n-    h += x\n+    h = h + x\n     return h\n",
    checks=[Check(name="gradients", status="passed", detail="Every update's gradients equal the reference.")],
    losses=[LossCurve(label="loss", values=[2.31, 1.42, 0.87])],
)
QUEUED_EXAMPLE: dict[str, Any] = {"id": _EXAMPLE_ID, "state": "queued", "report": None}
DONE_EXAMPLE: dict[str, Any] = {"id": _EXAMPLE_ID, "state": "done", "report": _EXAMPLE_REPORT.model_dump(mode="json")}


class Job(BaseModel):
    model_config = ConfigDict(json_schema_extra={"examples": [DONE_EXAMPLE]})

    id: str
    state: JobState
    report: Report | None = Field(description="Null until the state is `done`.")
    notice: str | None = Field(
        None, exclude_if=lambda notice: notice is None, description="Only while a queued job cannot start: why."
    )

    @classmethod
    def of(cls, row: JobRow, notice: str | None = None) -> Job:
        return cls(id=row.id, state=JobState(row.state), report=row.report, notice=notice)


class JobSummary(BaseModel):
    model_config = ConfigDict(from_attributes=True)

    id: str = Field(examples=[_EXAMPLE_ID])
    state: JobState = Field(examples=["done"])
    verdict: Verdict | None
    filename: str = Field(examples=["project.zip"])
    entry: str = Field(examples=["train.py"])
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None


class JobPage(BaseModel):
    jobs: list[JobSummary] = Field(description="Newest first.")
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.", examples=["41"])


class Health(BaseModel):
    status: Literal["ok"] = "ok"
