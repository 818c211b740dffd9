"""Run the outdated part of the forward pass again, from the weights as they are now."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.dataflow import can_run_at, flow
from rewriter.document import Document, Spot, spot_at
from rewriter.draft import Draft, Proposal, carried, commented, copied
from rewriter.faults import Outdated
from rewriter.sources import Sources
from rewriter.spans import Stack, parting_depth

RULE = "recompute"
DEPTHS_TRIED = 3

Statements = list[cst.BaseStatement]


def propose(sources: Sources, fault: Outdated) -> Iterator[Proposal]:
    producers, consumers = [p for p in fault.producers if p], [c for c in fault.consumers if c]
    if not producers or not consumers:
        return
    last = producers[-1]
    parting = parting_depth(last, consumers[0])
    for made_depth in range(parting, len(last))[:DEPTHS_TRIED]:
        made = _in_frame(sources, producers, last, made_depth)
        for used_depth in range(parting, len(consumers[0]))[:DEPTHS_TRIED]:
            if made and (used := _in_frame(sources, consumers, consumers[0], used_depth)):
                yield from _repeating(made, min(used, key=lambda spot: spot.span), used)


def _in_frame(sources: Sources, stacks: list[Stack], like: Stack, depth: int) -> list[Spot]:
    """Where the stacks stand in the one frame that `like` has at this depth."""
    frame = spot_at(sources, like[depth])
    spans = dict.fromkeys(each[depth] for each in stacks if len(each) > depth and each[:depth] == like[:depth])
    spots = [spot for span in spans if (spot := spot_at(sources, span))]
    return [spot for spot in spots if frame and spot.scope is frame.scope]


def _repeating(made: list[Spot], first_use: Spot, uses: list[Spot]) -> Iterator[Proposal]:
    document, same_scope = made[0].document, made[0].scope is first_use.scope
    seen = []
    for keep_conditions in (True, False):  # a condition may be the very cache check that made it stale
        units = {_unit(spot, first_use, keep_conditions) for spot in made}
        statements = _completed(document, sorted(units, key=document.span), made[0].scope, first_use, uses)
        anchors = [first_use.at(each) for each in _anchors(first_use, uses)]
        if (
            statements in seen
            or first_use.statement in statements
            or not (same_scope or can_run_at(statements, first_use))
        ):
            continue
        seen.append(statements)
        for anchor in anchors:
            movable = _movable(document, statements, anchor) if same_scope else []
            for moved in (movable, []) if movable else ([],):
                lines = [carried(each) if each in moved else copied(each) for each in statements]
                lines[0] = commented(lines[0], "computed here, from the weights as they are now", anchor.span.column)
                draft = Draft().insert_before(anchor, lines)
                for each in moved:
                    draft.remove(made[0].at(each))
                names = ", ".join(f"`{name}`" for name in sorted(flow(statements[-1]).writes)) or "it"
                explanation = f"Compute {names} from the current weights, so that the gradient belongs to them."
                yield draft.propose(RULE, made[0].at(statements[-1]), explanation)


def _anchors(first_use: Spot, uses: list[Spot]) -> Statements:
    """Before the first use; or, if that is in a loop that the backward pass is not in, before the loop."""
    document = first_use.document
    around = document.statements_around(first_use.node)
    apart = [each for each in around if not all(document.contains(each, use.node) for use in uses)]
    return list(dict.fromkeys([apart[-1], around[0]] if apart else around[:1]))


def _unit(spot: Spot, use: Spot, keep_conditions: bool) -> cst.BaseStatement:
    statement, *outer = spot.document.statements_around(spot.node)
    for each in outer:
        if spot.document.contains(each, use.node) or (isinstance(each, cst.If) and not keep_conditions):
            break
        statement = each
    return statement


def _completed(
    document: Document, chosen: Statements, scope: cst.CSTNode, first_use: Spot, uses: list[Spot]
) -> Statements:
    """Add what makes no graph node and is needed all the same: `total = 0` before, `a, b = result` after."""
    plain = [each for each in document.statements_in(scope) if isinstance(each, cst.SimpleStatementLine)]
    plain = [each for each in plain if not any(document.contains(unit, each) for unit in chosen)]
    added: set[cst.BaseStatement] = set(chosen)
    defined: set[str] = set()
    for unit in chosen:
        for name in (flow(unit).reads & flow(unit).writes) - defined:
            earlier = [
                each for each in plain if document.span(each) < document.span(unit) and name in flow(each).writes
            ]
            starts = [index for index, each in enumerate(earlier) if name not in flow(each).reads]
            added.update(earlier[starts[-1] :] if starts else ())
        defined |= flow(unit).writes
    wanted = {name for each in (*chosen, *(use.statement for use in uses)) for name in flow(each).reads}
    end = first_use.span if first_use.scope is scope else None
    for each in plain:
        between = document.span(chosen[0]) < document.span(each) and (
            end is None or document.span(each)[3:] <= end[1:3]
        )
        rearranges = isinstance(each.body[0], cst.Assign) and _only_rearranges(each.body[0].value)
        if between and rearranges and flow(each).reads & defined and flow(each).writes & wanted:
            added.add(each)
            defined |= flow(each).writes
    return sorted(added, key=document.span)


def _only_rearranges(value: cst.BaseExpression) -> bool:
    """Naming, packing or picking; or building an object, such as a distribution, around the tensors."""
    if isinstance(value, cst.Call):
        name = value.func.attr if isinstance(value.func, cst.Attribute) else value.func
        return isinstance(name, cst.Name) and name.value[0].isupper()
    return isinstance(value, cst.Name | cst.Attribute | cst.Subscript | cst.Tuple | cst.List | cst.Dict)


def _movable(document: Document, statements: Statements, anchor: Spot) -> Statements:
    """Those whose results nothing reads before the new place. They move; the others are repeated."""
    if document.span(statements[-1]) > anchor.span:
        return []
    between = [
        each
        for each in document.statements_in(anchor.scope)
        if document.span(statements[0]) < document.span(each) < anchor.span
        and not document.contains(each, anchor.node)
        and not any(document.contains(unit, each) for unit in statements)
    ]
    read = {name for each in between for name in flow(each).reads}
    movable = []
    for each in reversed(statements):
        writes = flow(each).writes
        if writes and not writes & read and all("." not in name for name in writes):
            movable.append(each)
        else:
            read |= flow(each).reads
    return movable
