"""Edits that one whole run can confirm together. If it does not, the repair loop takes them one at a time."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rewriter.sources import Sources
from worker.engine import diagnosis, retains
from worker.engine.fault import Approach, Fault
from worker.engine.outcome import Outcome, Step
from worker.engine.search import Search
from worker.task_spec import Choice
from worker.trace import Trace

EDITS_IN_A_BUNDLE = 8


@dataclass(frozen=True)
class Bundle:
    approach: Approach
    steps: list[Step]  # each passed a short run, or only tidies
    short_trace: Trace  # of the last that was run
    is_all: bool  # that trace shows no fault

    @property
    def sources(self) -> Sources:
        return self.steps[-1].after


class Bundler:
    def __init__(self, choose: Choice | None) -> None:
        self.stale: list[tuple[Sources, Trace]] = []  # the traces whose stale graphs have been repaired
        self._choose = choose

    def faults(self, sources: Sources, trace: Trace, was_stale: bool = False) -> list[Fault]:
        return diagnosis.faults(sources, trace, self._choose, was_stale=was_stale or bool(self.stale))

    def around(self, search: Search, approach: Approach, first: Step) -> Bundle:
        """`first`, with the edits for the other writes and the needless retains, if together they leave no fault."""
        assert first.match is not None
        is_stale = first.kind == "stale-graph"
        steps, trace = [first], first.match.trace
        faults = self.faults(first.after, trace, is_stale)
        if faults and all(_is_plain_write(each, trace) for each in self.faults(first.before, search.trace)):
            while faults and len(steps) < EDITS_IN_A_BUNDLE and _is_plain_write(faults[0], trace):
                further = replace(search, outcome=Outcome(steps[-1].after), fault=faults[0], trace=trace)
                if not (step := next((step for _, step in further.screened()), None)) or not step.match:
                    break
                steps.append(step)
                faults = self.faults(step.after, trace := step.match.trace)
        if faults:
            return Bundle(approach, [first], first.match.trace, is_all=False)
        stale = [*self.stale, *([(first.before, search.trace)] if is_stale else [])]
        return Bundle(approach, steps + retains.dropping_needless(steps[-1].after, trace, stale), trace, is_all=True)

    def confirmed(self, search: Search, bundle: Bundle) -> list[Step]:
        """All its steps, with the whole run as their evidence; else the first alone; else none."""
        first, is_stale = bundle.steps[0], bundle.steps[0].kind == "stale-graph"
        if len(bundle.steps) > 1:
            files = {path: data for step in bundle.steps for path, data in step.proposal.files.items()}
            unrecorded = replace(search, outcome=Outcome(first.before))
            whole = unrecorded.attempt(bundle.approach, replace(first.proposal, files=files))
            if whole and (match := whole.match) and not self.faults(whole.after, match.trace, is_stale):
                latest = max(each.first_at for each in self.faults(first.before, search.trace))
                if not match.stops_short_of(latest):
                    return [replace(step, match=step.match and match) for step in bundle.steps]
        return [step] if (step := search.attempt(bundle.approach, first.proposal)) else []


def _is_plain_write(fault: Fault, short: Trace) -> bool:
    """Whether a short run shows it, and its repair must leave every value as it is."""
    is_sure = not fault.doubt and not fault.question and all(each.keeps_values for each in fault.approaches)
    return is_sure and fault.first_at < short.clock
