"""Do the write after the backward pass that needs the old values."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import can_run_at, flow
from rewriter.document import Spot, spot_at
from rewriter.draft import Draft, Proposal, carried, commented
from rewriter.faults import EarlyWrite
from rewriter.jumps import jumps_out_of
from rewriter.repairs import restrict
from rewriter.sources import Sources
from rewriter.spans import Stack, parting_depth
from rewriter.survey import BACKWARD_NAMES

_BACKWARD = m.Call(m.Attribute(attr=m.OneOf(*map(m.Name, BACKWARD_NAMES))))


def propose(sources: Sources, fault: EarlyWrite, is_step: bool) -> Iterator[Proposal]:
    first = fault.writes[0]
    if not first or not fault.needed:
        return
    parting = parting_depth(first, fault.needed)
    # Moving just the write out of a helper comes first: the helper may hold a backward pass too.
    for depth in range(len(first) - 1, parting - 1, -1):
        write = spot_at(sources, first[depth])
        for needed_depth in range(parting, len(fault.needed)):
            needed = spot_at(sources, fault.needed[needed_depth])
            if not write or not needed or (depth == parting and needed_depth > parting):
                continue
            for group in _groups(sources, fault, write, needed, depth):
                yield from _moving(sources, fault, group, write, needed, is_step)


def _groups(sources: Sources, fault: EarlyWrite, write: Spot, needed: Spot, depth: int) -> Iterator[list[Any]]:
    """The statements to move: the write, with all that follows from it and stands before the backward pass."""
    document = write.document

    def statements(stacks: tuple[Stack, ...]) -> list[cst.BaseStatement]:
        spots = [
            spot_at(sources, each[depth])
            for each in stacks
            if each[:depth] == fault.writes[0][:depth] and len(each) > depth
        ]
        found = {
            _unit(spot, needed) for spot in spots if spot and spot.document is document and spot.scope is write.scope
        }
        start, end = document.span(_unit(write, needed)), needed.span if needed.scope is write.scope else None
        return sorted(
            (s for s in found if start <= document.span(s) and (end is None or document.span(s)[3:] <= end[1:3])),
            key=document.span,
        )

    own = statements(fault.writes)
    whole = statements(fault.writes + fault.companions)
    if whole != own:
        yield whole
        yield [each for each in whole if each in own or not m.findall(each, m.Name("zero_grad"))]
    yield own


def _unit(spot: Spot, needed: Spot) -> cst.BaseStatement:
    """The statement with the loops and `with` blocks that it needs, short of those that it shares with `needed`."""
    statement, *outer = spot.document.statements_around(spot.node)
    for each in outer:
        if spot.document.contains(each, needed.node) or m.findall(each, _BACKWARD) or any(jumps_out_of(each)):
            break
        statement = each
    return statement


def _moving(
    sources: Sources, fault: EarlyWrite, group: list[Any], write: Spot, needed: Spot, is_step: bool
) -> Iterator[Proposal]:
    if not group or (needed.scope is not write.scope and not can_run_at(group, needed)):
        return
    anchor = _anchor(needed, write)
    if any(jump for each in group for jump in jumps_out_of(each)) or _may_be_skipped(
        write.at(group[0]), needed.at(anchor)
    ):
        return
    moved = _guarded([carried(each) for each in group], write.at(group[0]), needed)
    if moved is None:
        return
    why = "only now: the backward pass above needs the old " + ("weights" if is_step else "values")
    moved[0] = commented(moved[0], why, needed.span.column)
    for restricted in (True, False) if is_step else (False,):
        draft = Draft().insert_after(needed.at(anchor), moved)
        for statement in group:
            draft.remove(write.at(statement))
        if not is_step:
            yield draft.propose("write-later", write, "Write after the backward pass that needs the old values.")
        elif not restricted:
            yield draft.propose("defer-step", write, "Update the weights after the backward pass that needs them.")
        elif restrict.apply(sources, fault, draft):
            explanation = (
                "Update the weights after the backward pass that needs them, and limit that pass with `inputs=` "
                "so that it adds nothing to the gradients waiting for this update."
            )
            yield draft.propose("defer-step", write, explanation)


def _anchor(needed: Spot, write: Spot) -> cst.BaseStatement:
    """The statement to go after: a backward pass under a condition must not put the write under it too."""
    around = needed.document.statements_around(needed.node)
    own = [each for each in around if not needed.document.contains(each, write.node)]
    return own[-1] if own else around[0]


def _may_be_skipped(write: Spot, anchor: Spot) -> bool:
    """Whether a `continue` or `return` on the way could lose the write, perhaps only late in training.

    A `break` loses only the last one.
    """
    document = anchor.document
    start = write.span if write.scope is anchor.scope else anchor.span
    passed = [each.node for each in (*anchor.preceding(), anchor)]
    jumps = [jump for each in passed for jump in jumps_out_of(each) if isinstance(jump, cst.Continue | cst.Return)]
    return any(document.span(jump) >= start for jump in jumps)


def _guarded(moved: list[Any], origin: Spot, needed: Spot) -> list[Any] | None:
    """Repeat the conditions that the write stood under. None if it stood in a loop of its own."""
    document, inner = origin.document, origin.node
    for outer in list(document.ancestry(origin.node))[1:]:
        if outer is origin.scope or document.contains(outer, needed.node):
            break
        if isinstance(outer, cst.For | cst.While) or (isinstance(outer, cst.If) and inner is not outer.body):
            return None
        if isinstance(outer, cst.If):
            moved = [cst.If(outer.test, cst.IndentedBlock(moved))]
        elif isinstance(outer, cst.With) and "no_grad" in str(flow(outer).reads):
            moved = [cst.With(outer.items, cst.IndentedBlock(moved))]
        inner = outer
    return moved
