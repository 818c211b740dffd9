"""Guesses from short runs which long ones the repair loop will ask for, so that spare lanes can start on them.

Nothing here decides anything. A wrong guess costs only the work of a lane that was idle.
"""

from __future__ import annotations

from dataclasses import replace

from rewriter.sources import Sources
from worker.engine import lockstep, smoke
from worker.engine.bundles import Bundle, Bundler
from worker.engine.outcome import Outcome
from worker.engine.runner import Reference, Runner
from worker.engine.search import Search


def from_glimpse(runner: Runner, bundler: Bundler, glimpse: Reference) -> None:
    """Takes the repair loop's first steps while the trace that it waits for is still running."""
    if not (faults := bundler.faults(glimpse.sources, glimpse.trace)):
        runner.expect(smoke.first_runs(runner, glimpse.sources, glimpse.plan, glimpse.trace))
    elif not faults[0].question:
        search = Search(runner, Outcome(glimpse.sources), faults[0], glimpse, glimpse.trace)
        if promising := next(search.screened(), None):
            from_screening(runner, bundler.around(search, *promising), glimpse)


def from_screening(runner: Runner, bundle: Bundle, baseline: Reference) -> None:
    """The runs that would confirm these edits, and what comes after."""
    first, sources, runs = bundle.steps[0], bundle.sources, []
    assert first.match is not None
    short = first.match.reference
    whole = replace(short.plan, updates=baseline.plan.updates, patience=baseline.plan.patience)
    if first.fidelity == "intended":
        runs.append((first.before, runner.taped(first.before, whole)))
    if not lockstep.first_difference(short.trace, bundle.short_trace):
        runs.append((sources, runner.taped(sources, lockstep.beside(whole))))
    if first.fidelity == "intended":
        runs.append((sources, runner.taped(sources, baseline.plan)))  # unless updates are undone, the same run
    if bundle.is_all:
        runs += smoke.first_runs(runner, sources, baseline.plan, bundle.short_trace)
    runner.expect(runs)


def of_a_patch(runner: Runner, patched: Sources, original: Reference) -> None:
    """A given patch is traced like the original, and most go on to the plain run."""
    traced = patched, runner.taped(patched, original.plan)
    runner.expect([traced, *smoke.first_runs(runner, patched, original.plan, original.trace)])
