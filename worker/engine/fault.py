"""A fault, and the approaches to it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from rewriter.draft import Proposal
from rewriter.sources import Sources
from worker.report import Fidelity, HazardKind
from worker.run_plan import Adjustment
from worker.task_spec import Choice
from worker.trace import Trace


@dataclass(frozen=True)
class Approach:
    """Edits that should all train alike, and the reference that says whether they do."""

    proposals: Callable[[Sources], Iterator[Proposal]]
    adjustment: Adjustment = field(default_factory=Adjustment)
    choice: Choice | None = None
    meaning: str = ""  # what changes in training, if the approach is not exact
    keeps_values: bool = False  # the edit must leave even logged values and buffers as they were

    @property
    def fidelity(self) -> Fidelity:
        return "intended" if self.adjustment else "exact"


@dataclass(frozen=True)
class Fault:
    kind: HazardKind
    description: str
    first_at: int
    approaches: list[Approach]  # best first
    tensors: int = 0  # how many saved tensors the write hits, if the fault is one write
    question: str | None = None  # set if only the author can choose among the approaches
    doubt: str | None = None  # why the reference may not be what the author meant, and what to do
    other_reading: str | None = None  # a right patch may follow it, and no reference does
    choices: tuple[Choice, ...] = ()  # what the author may still pick, though the evidence has decided
    advice: str = "Mend it by hand"  # for when no edit passes
    # Given edited sources and their trace: why they may be wrong where no run looked, and what to do.
    unseen: Callable[[Sources, Trace], str | None] = lambda _sources, _trace: None
