"""Parts of a given patch that the updates which were compared say nothing about."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rewriter.sources import Sources
from worker.engine.fault import Fault
from worker.engine.matching import Match, edit_missed
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.run_plan import RunPlan

PLACES_LISTED = 8

_STRUCTURE = re.compile(r"(import|from|def|class|with) |@")
_LISTS_WEIGHTS = re.compile(r"\binputs\s*=|\bautograd\.grad\(")


def doubts(runner: Runner, found: Match, patched: Sources, faults: list[Fault]) -> Iterator[str]:
    yield from _past_the_horizon(runner, found, patched, faults)
    yield from _weights_added_later(found, patched)
    yield from filter(None, (fault.unseen(patched, found.trace) for fault in faults))


def plan_that_compares_more(runner: Runner, outcome: Outcome, found: Match, plan: RunPlan) -> RunPlan | None:
    """The plain run is longer, and may reach an edit that no comparison did. If none can, that is a doubt."""
    plain = outcome.plain
    assert plain is not None
    if not (place := edit_missed(found.reference.sources, outcome.sources, plain, found.trace)):
        return None
    if plan.patience is not None or plan.updates <= plain.clock:
        return runner.plan(plan.seed, plain.clock + 1)
    outcome.doubts.append(
        f"The edit at {place} first runs after the updates that could be compared. "
        "Give the script arguments with which that comes sooner."
    )
    return None


def caveats(found: Match, patched: Sources) -> Iterator[str]:
    """Lines that the patch only moves are left out."""
    original, trace = found.reference.sources, found.trace
    in_graph = {
        (span.path, line) for stack in trace.stacks for span in stack for line in range(span.line, span.end_line + 1)
    }
    places = []
    for path in patched.changed:
        old = set(map(str.strip, original.lines(path)))
        for line in (line for stretch in patched.new_lines(path, original) for line in stretch):
            text = patched.line(path, line).strip()
            is_new = text not in old and line in trace.lines.get(path, ()) and not _STRUCTURE.match(text)
            if is_new and (path, line) not in in_graph:
                places.append(f"{path}:{line}")
    if places:
        yield (
            f"The patch's lines {', '.join(places[:PLACES_LISTED])} build no graph. "
            "A mistake there, as in evaluation or in saving, may not show in any gradient."
        )


def _past_the_horizon(runner: Runner, found: Match, patched: Sources, faults: list[Fault]) -> Iterator[str]:
    horizon = found.comparison.horizon
    if found.never_drifted and not any(found.stops_short_of(fault.first_at) for fault in faults):
        return
    limit = f"The gradients could be compared over {horizon} updates only"
    advice = "Give the script arguments with which that comes sooner."
    for fault in faults:
        if found.stops_short_of(fault.first_at):
            yield f"{limit}, and {fault.description} first matters at update {fault.first_at + 1}. {advice}"
    # A run stops at the next backward pass, when it has already been through that one's forward pass.
    early = runner.follow(found.reference, patched, max(horizon - 1, 1))
    if place := edit_missed(found.reference.sources, patched, found.trace, early):
        yield f"{limit}, and the edit at {place} first runs after them. {advice}"


def _weights_added_later(found: Match, patched: Sources) -> Iterator[str]:
    added = "\n".join(
        patched.line(path, line)
        for path in patched.changed
        for stretch in patched.new_lines(path, found.reference.sources)
        for line in stretch
    )
    if not _LISTS_WEIGHTS.search(added) or "param_groups" in added:
        return
    for path, ran in found.trace.lines.items():
        for number, text in enumerate(patched.lines(path), start=1):
            if ".add_param_group(" in text.partition("#")[0] and number not in ran:
                yield (
                    f"The patch lists the weights that get a gradient, and {path}:{number}, which never ran, gives an "
                    "optimizer more. Take the list from that optimizer's `param_groups`."
                )
