"""What the engine has found, before it is written up as a report."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from rewriter.draft import Proposal
from rewriter.sources import Sources
from rewriter.spans import Span
from worker.checks.runs import Problem
from worker.engine.era import Era
from worker.engine.matching import Match
from worker.report import Alternative, Check, Fidelity, HazardKind, Verdict
from worker.trace import Ending, Trace


@dataclass(frozen=True)
class Step:
    """One edit, with its evidence. Legacy rules and tidying have no match: nothing ran before, or nothing changes."""

    proposal: Proposal
    before: Sources
    fidelity: Fidelity = "exact"
    meaning: str = ""
    kind: HazardKind | None = None
    match: Match | None = None
    is_legacy: bool = False
    doubt: str | None = None  # why it may be wrong beyond the runs that it passed

    @property
    def after(self) -> Sources:
        return self.before.with_files(self.proposal.files)

    def has_run(self, final: Sources, lines_run: Mapping[str, set[int]]) -> bool:
        return any(span.line in lines_run.get(span.path, ()) for span in self._lines_in(final))

    def _lines_in(self, final: Sources) -> Iterator[Span]:
        if self.is_legacy:  # its files hold the other edits of the same pass too
            place = self.before.locate(self.proposal.place, final)
            yield from (place._replace(line=line) for line in range(place.line, place.end_line + 1))
            return
        for path in self.proposal.files:
            for stretch in self.after.new_lines(path, self.before):
                yield from (self.after.locate(Span(path, line, 0, line, 0), final) for line in stretch)


@dataclass
class Outcome:
    sources: Sources
    verdict: Verdict = "failed"
    problem: Problem | None = None
    steps: list[Step] = field(default_factory=list)
    dropped: list[tuple[Step, str]] = field(default_factory=list)
    sightings: list[tuple[Sources, Trace]] = field(default_factory=list)  # the traces that showed hazards
    errors_met: list[Ending] = field(default_factory=list)  # on the way to a script that starts
    trace: Trace | None = None  # the last trace of `sources`
    plain: Trace | None = None
    match: Match | None = None  # of a given patch
    seed: int = 0  # of `trace` and `plain`
    era: Era | None = None
    was_hurried: bool = False  # its branches that wait for a later step have been tried
    modernised: bool = False  # a given patch was held against the modernised original
    meaning: str = ""  # what a given patch changes on purpose
    checks: list[Check] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)  # each keeps the verdict at `unverified`
    alternatives: list[Alternative] = field(default_factory=list)

    def apply(self, step: Step) -> None:
        self.steps.append(step)
        self.sources = step.after

    def before_repairs(self, is_given: bool) -> Sources:
        """With the legacy edits that came first. Of a given patch, every line counts as a repair."""
        repairs = (step.before for step in self.steps if step.kind)
        return Sources(self.sources.root) if is_given else next(repairs, self.sources)

    def lines_run(self) -> dict[str, set[int]]:
        traces = [trace for trace in (self.trace, self.plain) if trace]
        return {path: set().union(*(t.lines.get(path, ()) for t in traces)) for trace in traces for path in trace.lines}

    def fall_short(self, problem: Problem) -> Outcome:
        self.problem = problem
        self.verdict = "unverified" if self.sources.changed else "failed"
        return self

    def end(self, verdict: Verdict, problem: Problem | None = None) -> Outcome:
        self.verdict, self.problem = verdict, problem
        return self
