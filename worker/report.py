"""The report: one model behind the terminal output, `--json` and the REST API."""

from __future__ import annotations

import base64
from enum import StrEnum
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from worker.task_spec import Choice

Verdict = Literal["verified", "clean", "unverified", "rejected", "failed"]
HazardKind = Literal["in-place", "step-order", "stale-graph", "freed-graph", "refused-write"]
Fidelity = Literal["exact", "intended"]
CheckName = Literal["runs", "losses", "gradients"]
CheckStatus = Literal["passed", "failed", "undecided"]


class ReasonCode(StrEnum):
    """Why there is no verified patch. The values are stable."""

    SCRIPT_ERROR = "script_error"
    MISSING_PACKAGE = "missing_package"
    NEVER_TRAINS = "never_trains"
    EXITED_EARLY = "exited_early"
    READS_KEYBOARD = "reads_keyboard"
    TIMED_OUT = "timed_out"
    LIMIT_EXCEEDED = "limit_exceeded"
    CRASHED = "crashed"
    NO_REPAIR = "no_repair"
    CHOICE_NEEDED = "choice_needed"
    HAZARD_REMAINS = "hazard_remains"
    LOSS_NOT_FINITE = "loss_not_finite"
    LOSS_UNDECIDED = "loss_undecided"
    GRADIENTS_DIFFER = "gradients_differ"
    GRADIENTS_UNDECIDED = "gradients_undecided"
    NO_REFERENCE = "no_reference"
    NOT_REPRODUCED = "not_reproduced"
    NOT_TRACEABLE = "not_traceable"
    OLD_TORCH_UNCHECKED = "old_torch_unchecked"
    STAND_IN_SUSPECTED = "stand_in_suspected"
    PREPARE_FAILED = "prepare_failed"
    OUT_OF_MEMORY = "out_of_memory"
    INTERNAL_ERROR = "internal_error"


class Place(BaseModel):
    """A stretch of the original source. Lines and columns count characters from 1; the end column is exclusive."""

    path: str
    cell: int | None = Field(None, description="In a notebook: the cell, from 1. Lines then count within it.")
    line: int
    column: int
    end_line: int
    end_column: int
    source: str = Field("", description="The text of the first line.")

    @property
    def unit(self) -> str:
        """What the lines count within."""
        return self.path if self.cell is None else f"{self.path}:cell {self.cell}"


class Hazard(BaseModel):
    kind: HazardKind
    explanation: str
    saved: Place | None = Field(description="Where autograd kept the tensor, or built the graph.")
    written: Place | None = Field(description="Where it was overwritten, stepped or freed.")
    needed: Place | None = Field(description="The backward pass that needed it.")
    silent: bool = Field(False, description="Torch raises no error here, and computes wrong gradients.")


class Edit(BaseModel):
    rule: str
    place: Place
    explanation: str
    fidelity: Fidelity = Field(description="`exact` keeps the gradients; `intended` changes them on purpose.")
    reached: bool = Field(description="Whether the smoke training ran the edited code.")


class Check(BaseModel):
    name: CheckName
    status: CheckStatus
    detail: str


class LossCurve(BaseModel):
    label: str
    values: list[float | None] = Field(description="The loss at each backward pass; null where it is not finite.")
    stride: int = Field(1, description="Backward passes from one value to the next: a long curve is thinned.")


class Agreement(BaseModel):
    """How close one module's gradients came to the reference's."""

    module: str
    parameters: int = Field(description="How many of its tensors were compared.")
    error: float | None = Field(description="The largest relative error at any update; null if it is not finite.")
    agrees: bool


class Alternative(BaseModel):
    """Another repair, which `choose` asks for."""

    choose: Choice
    explanation: str
    verified: bool = Field(description="Whether it passed every check.")
    patch: str


class Attempt(BaseModel):
    """A candidate edit that was tried and dropped."""

    rule: str
    place: Place
    outcome: str


class Environment(BaseModel):
    gradmend: str = ""
    python: str = ""
    torch: str = ""
    device: str = ""
    sandbox: Literal["bubblewrap", "none", ""] = ""


class Report(BaseModel):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    schema_version: Literal[1] = Field(1, alias="schema")
    verdict: Verdict
    reason: str | None = Field(None, description="Unless `verified` or `clean`: the cause and the next step.")
    reason_code: ReasonCode | None = None
    entry: str = ""
    patch: str = Field("", description="A unified diff if the verdict is `verified`, else empty.")
    patch_base64: str | None = Field(None, description="The exact bytes of `patch`, when they are not UTF-8.")
    candidate: str = Field("", description="A diff that is not proven, or that was rejected.")
    alternatives: list[Alternative] = []
    hazards: list[Hazard] = []
    edits: list[Edit] = []
    attempts: list[Attempt] = []
    caveats: list[str] = Field([], description="What the verdict does not cover.")
    notes: list[str] = Field([], description="Advice that needs no edit.")
    checks: list[Check] = []
    losses: list[LossCurve] = []
    agreement: list[Agreement] = []
    substitutions: list[str] = Field([], description="What was changed or faked for the run alone.")
    output: str = Field("", description="The script's last output, when it stopped on an error.")
    environment: Environment = Environment()

    @property
    def succeeded(self) -> bool:
        return self.verdict in ("verified", "clean")

    def patch_bytes(self) -> bytes:
        return base64.b64decode(self.patch_base64) if self.patch_base64 else self.patch.encode()

    def set_patch(self, diff: bytes) -> None:
        self.patch = diff.decode(errors="replace")
        self.patch_base64 = None if self.patch.encode() == diff else base64.b64encode(diff).decode()
