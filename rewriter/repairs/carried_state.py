"""End a graph at the update: detach the variable that carries it on, or set the variable back to its start."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import flow, local_names, torch_at
from rewriter.document import Spot, spot_at
from rewriter.draft import Draft, Proposal, commented, copied
from rewriter.faults import Carried, Variable
from rewriter.sources import Sources

GROUPS_TRIED = 5


def detach(sources: Sources, fault: Carried) -> Iterator[Proposal]:
    for group in groups(sources, fault):
        lines = [cst.parse_statement(f"{v.expression} = {detached(v.expression, v.shape.split())}") for v in group]
        lines[0] = commented(lines[0], "keep the value, drop the finished graph")
        names = " and ".join(f"`{variable.expression}`" for variable in group)
        explanation = f"Detach {names} after each update: the value goes on, and gradients stop at the update."
        for anchor in _anchors(sources, fault, group[0].depth):
            yield Draft().insert_after(anchor, lines).propose("detach-carried", anchor, explanation)


def reset(sources: Sources, fault: Carried, group: list[Variable], only_if_unread: bool = False) -> Iterator[Proposal]:
    """With `only_if_unread`, not where the script also reports the running value, which a reset would change."""
    names = " and ".join(f"`{variable.expression}`" for variable in group)
    for anchor in _anchors(sources, fault, group[0].depth):
        if only_if_unread and any(_is_reported(anchor, variable, fault) for variable in group):
            continue
        for make in (_initialisers, _zeros, _nothing)[: 1 if only_if_unread else None]:
            draft = Draft()
            if lines := make(anchor, group, draft):
                lines[0] = commented(lines[0], "start afresh after each update")
                draft.insert_after(anchor, lines)
                yield draft.propose("reset-carried", anchor, f"Set {names} back to the start after each update.")


def groups(sources: Sources, fault: Carried) -> list[list[Variable]]:
    """Sets of variables of one frame that together hold every carried tensor, likeliest first."""
    producers = {edge.producer for edge in fault.edges}
    found: list[list[Variable]] = []
    for depth in reversed(range(len(fault.needed))):
        here = [v for v in _assignable(sources, fault, depth) if v.holds & producers]
        here.sort(key=lambda v: not _is_read(sources, fault, v))
        choices = itertools.product(*([v for v in here if producer in v.holds] for producer in producers))
        options = [list(dict.fromkeys(choice)) for choice in itertools.islice(choices, GROUPS_TRIED)]
        # One place may make several: a cell's h and c, or the states of layers of one class.
        options[1:1] = [
            [v for v in here if "." in v.expression or v.shape != "tensor"],
            [v for v in here if _is_read(sources, fault, v)],
        ]
        found += [sorted(o, key=here.index) for o in options if producers <= {p for v in o for p in v.holds}]
    return [group for index, group in enumerate(found) if group not in found[:index]][:GROUPS_TRIED]


def growing_lists(sources: Sources, fault: Carried) -> list[list[Variable]]:
    """A list that is never emptied, with those that are read in step with it, as rewards are with log-probabilities."""
    found = []
    for group in groups(sources, fault):
        if all(variable.grows for variable in group):
            others = [v for v in _assignable(sources, fault, group[0].depth) if v.grows and v not in group]
            found.append(group + [v for v in others if _is_read(sources, fault, v, whole_function=True)])
    return found


def _assignable(sources: Sources, fault: Carried, depth: int) -> list[Variable]:
    if (frame := spot_at(sources, fault.needed[depth])) is None:
        return []
    names = local_names(frame.document, frame.scope)
    here = [
        v for v in fault.variables if v.depth == depth and (v.expression in names or not v.expression.isidentifier())
    ]
    return [v for v in here if not any(v.expression.startswith(f"{other.expression}[") for other in here)]


def _is_read(sources: Sources, fault: Carried, variable: Variable, whole_function: bool = False) -> bool:
    """Whether the code that uses the old tensors mentions it; with `whole_function`, any that leads up to backward."""
    spans = [span for edge in fault.edges for stack in edge.consumers for span in stack[variable.depth :]]
    lines = [sources.line(span.path, line) for span in spans for line in range(span.line, span.end_line + 1)]
    if whole_function and (frame := spot_at(sources, fault.needed[variable.depth])):
        earlier = [s for s in frame.document.siblings(frame.statement) if frame.document.span(s) < frame.span]
        lines += [code for s in earlier if f"{variable.expression}.append(" not in (code := frame.document.code(s))]
    return any(re.search(rf"\b{re.escape(variable.expression.rpartition('.')[2])}\b", line) for line in lines)


def _anchors(sources: Sources, fault: Carried, depth: int) -> Iterator[Spot]:
    """Where to put the new lines: after the last step, else after the backward pass."""
    backward = spot_at(sources, fault.needed[depth])
    if backward is None:
        return
    steps = [spot_at(sources, s[depth]) for s in fault.steps if len(s) > depth and s[:depth] == fault.needed[:depth]]
    later = [step for step in steps if step and step.scope is backward.scope and step.span > backward.span]
    spots = [max(later, key=lambda step: step.span)] if later else []
    statements = []
    for spot in (*spots, backward):
        around = spot.document.statements_around(spot.node)
        loops = [
            s for s in around if isinstance(s, cst.For | cst.With) and not spot.document.contains(s, backward.node)
        ]
        statements.append(loops[-1] if loops else around[0])
    for statement in dict.fromkeys(statements):
        if not m.matches(statement, m.SimpleStatementLine([m.Return()])):
            yield backward.at(statement)


def detached(code: str, shape: list[str]) -> str:
    if len(shape) == 1:
        return f"{code}.detach()"
    part = "part" if len(shape) == 2 else f"group{len(shape)}"
    items = f"{detached(part, shape[1:])} for {part} in {code}"
    return f"[{items}]" if shape[0] == "list" else f"tuple({items})"


def _initialisers(anchor: Spot, group: list[Variable], _: Draft) -> list[cst.BaseStatement]:
    """Copies of the statements that set the variables up before the loop."""
    document = anchor.document
    loops = [s for s in document.statements_around(anchor.node) if isinstance(s, cst.For | cst.While)]
    earlier = [s for s in document.statements_in(anchor.scope) if isinstance(s, cst.SimpleStatementLine)]
    found: list[cst.BaseStatement] = []
    for variable in group:
        owner = variable.expression.rpartition(".")[0]
        for loop in loops:
            before = [s for s in earlier if document.span(s) < document.span(loop)]
            setting = [s for s in before if variable.expression in flow(s).writes - flow(s).reads]
            calling = [
                s
                for s in before
                if m.matches(s.body[0], m.Expr(m.Call())) and document.code(s.body[0]).startswith(f"{owner}.")
            ]
            if options := setting or calling:
                found.append(options[-1])
                break
        else:
            return []
    return [copied(statement) for statement in dict.fromkeys(found)]


def _zeros(anchor: Spot, group: list[Variable], draft: Draft) -> list[cst.BaseStatement]:
    if any(variable.shape != "tensor" for variable in group):
        return [cst.parse_statement(f"{v.expression} = []") for v in group if v.shape.startswith("list")]
    torch = torch_at(anchor, draft)
    return [cst.parse_statement(f"{v.expression} = {torch}.zeros_like({v.expression})") for v in group]


def _nothing(_anchor: Spot, group: list[Variable], _: Draft) -> list[cst.BaseStatement]:
    return [cst.parse_statement(f"{variable.expression} = None") for variable in group]


def _is_reported(anchor: Spot, variable: Variable, fault: Carried) -> bool:
    document = anchor.document
    graph = {
        span.line for edge in fault.edges for stack in (edge.producer, *edge.consumers, fault.needed) for span in stack
    }
    lines = [s for s in document.statements_in(anchor.scope) if isinstance(s, cst.SimpleStatementLine)]
    readers = [s for s in lines if variable.expression in flow(s).reads]
    return "." in variable.expression or any(document.span(s).line not in graph for s in readers)
