"""Parts of a given patch that the updates which were compared say nothing about."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rewriter.sources import Sources
from worker.engine.fault import Fault
from worker.engine.matching import Match, edit_missed
from worker.engine.runner import Runner

_LISTS_WEIGHTS = re.compile(r"\binputs\s*=|\bautograd\.grad\(")


def doubts(runner: Runner, found: Match, patched: Sources, faults: list[Fault]) -> Iterator[str]:
    yield from _past_the_horizon(runner, found, patched, faults)
    yield from _weights_added_later(found, patched)
    yield from filter(None, (fault.unseen(patched, found.trace) for fault in faults))


def _past_the_horizon(runner: Runner, found: Match, patched: Sources, faults: list[Fault]) -> Iterator[str]:
    horizon = found.comparison.horizon
    if horizon >= found.trace.clock - 1 and not any(found.stops_short_of(fault.first_at) for fault in faults):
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
