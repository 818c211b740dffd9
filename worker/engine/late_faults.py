"""Before a verdict, looks for faults in the branches that no run was long enough to enter."""

from __future__ import annotations

from worker.engine import uneven_batches
from worker.engine.matching import edit_missed
from worker.engine.outcome import Outcome
from worker.engine.runner import Reference, Runner
from worker.engine.surroundings import rare_branches

_NO_TIME = "Some branches wait for a later step than the runs reached, and there was no time to enter them early."


def bring_forward(runner: Runner, outcome: Outcome, original: Reference | None = None) -> bool:
    """Has every later run enter such a branch, if it holds a fault or a given edit. Returns whether to start again.

    `original` is what a given patch is held against: the patch may have taken the branch away.
    """
    trace, plain = outcome.trace, outcome.plain
    if plain and plain.ending.well and uneven_batches.bring_out(runner, outcome):
        return True
    if trace is None or plain is None or plain.ending.kind != "budget":
        return False
    versions = [
        (outcome.sources, outcome.lines_run()),
        *([(original.sources, original.trace.lines)] if original else []),
    ]
    waiting = rare_branches.still_waiting(runner, versions)
    if waiting and runner.time_spent >= rare_branches.HURRYING_ENDS_AT:
        outcome.caveats.append(_NO_TIME)
    caveats = []
    for sources, _ in versions:
        is_final = sources is outcome.sources
        for stand_ins, hurried in rare_branches.hurried_runs(runner, sources, trace, waiting):
            has_a_given_edit = original and is_final and edit_missed(original.sources, sources, hurried, trace)
            is_broken = is_final and rare_branches.is_the_codes_error(hurried)
            if hurried.faulty or is_broken or (has_a_given_edit and hurried.ending.well):
                runner.stand_ins = stand_ins
                return True
            if is_final and hurried.ending.kind == "error":
                caveats.append(rare_branches.caveat(hurried))
    outcome.caveats += dict.fromkeys(caveats)
    return False
