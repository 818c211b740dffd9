"""Guesses from short runs which long ones the repair loop will ask for, so that spare lanes can start on them.

Nothing here decides anything. A wrong guess costs only the work of a lane that was idle.
"""

from __future__ import annotations

from dataclasses import replace

from rewriter.sources import Sources
from worker.engine import diagnosis, lockstep, retains, smoke
from worker.engine.outcome import Outcome, Step
from worker.engine.runner import Reference, Runner
from worker.engine.search import Search
from worker.run_plan import RunPlan
from worker.task_spec import Choice
from worker.trace import Trace

EDITS_AHEAD = 8


class Foresight:
    def __init__(self, runner: Runner, choose: Choice | None, stale: list[tuple[Sources, Trace]]) -> None:
        """`stale` is the loop's own list of the traces whose stale graphs it has repaired."""
        self._runner, self._choose, self._stale = runner, choose, stale

    def from_glimpse(self, glimpse: Reference) -> None:
        """Goes through the repair loop with short runs alone."""
        sources, trace, runs = glimpse.sources, glimpse.trace, []
        if not (faults := diagnosis.faults(sources, trace, self._choose, was_stale=bool(self._stale))):
            runs = smoke.first_runs(self._runner, sources, glimpse.plan, trace)
        for _ in range(EDITS_AHEAD):
            if not faults or faults[0].question:
                break
            search = Search(self._runner, Outcome(sources), faults[0], glimpse, trace)
            if not (step := next((step for _, step in search.screened()), None)):
                break
            assert step.match is not None
            runs += self._runs_for(step, glimpse, trace)
            sources, trace = step.after, step.match.trace
            faults = diagnosis.faults(sources, trace, self._choose) if step.fidelity == "exact" else []
        self._runner.expect(runs)

    def from_screening(self, step: Step, baseline: Reference, before: Trace) -> None:
        self._runner.expect(self._runs_for(step, baseline, before))

    def _runs_for(self, step: Step, baseline: Reference, before: Trace) -> list[tuple[Sources, RunPlan]]:
        """For an edit that passed a short run: those that would confirm it, and what comes after."""
        assert step.match is not None
        short, trace, edited, runs = step.match.reference, step.match.trace, step.after, []
        sources = edited
        whole = replace(short.plan, updates=baseline.plan.updates, patience=baseline.plan.patience)
        if step.fidelity == "intended":
            runs.append((step.before, self._runner.taped(step.before, whole)))
        if not lockstep.first_difference(short.trace, trace):
            runs.append((sources, lockstep.beside(whole)))
        stale = [*self._stale, *([(step.before, before)] if step.kind == "stale-graph" else [])]
        is_last = not diagnosis.faults(sources, trace, self._choose, was_stale=bool(stale))
        if is_last and (tidying := retains.dropping_needless(sources, trace, stale)):
            sources = tidying[-1].after
        if step.fidelity == "intended" or sources is not edited:
            runs.append((sources, self._runner.taped(sources, baseline.plan)))
        return runs + (smoke.first_runs(self._runner, sources, baseline.plan, trace) if is_last else [])
