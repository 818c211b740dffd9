"""Take the gradient of each term of a sum as it is made, where the weights change from term to term, as in MAML."""

from __future__ import annotations

from collections.abc import Iterator
from typing import cast

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import flow, local_names, unused_name
from rewriter.document import Spot, spot_at
from rewriter.draft import Draft, Proposal, commented
from rewriter.faults import EarlyWrite
from rewriter.importing import torch_at
from rewriter.repairs.restrict import backward_call
from rewriter.sources import Sources
from rewriter.syntax import keyword

RULE = "settle-term"

_TERM = m.SaveMatchedNode(m.DoNotCare(), "term")
_ADDITIONS = m.SimpleStatementLine(
    [
        m.AugAssign(operator=m.AddAssign(), value=_TERM)
        | m.Assign(value=m.BinaryOperation(m.Name(), m.Add(), _TERM))
        | m.Expr(m.Call(m.Attribute(attr=m.Name("append")), [m.Arg(_TERM)]))
    ]
)
_SCALING = m.Attribute(attr=m.Name("scale") | m.Name("scale_loss"))


def propose(sources: Sources, fault: EarlyWrite) -> Iterator[Proposal]:
    call = backward_call(sources, fault.needed)
    if call is None or fault.inputs is None or not (loops := list(_loops_that_write(sources, fault, call))):
        return
    assert isinstance(call.node, cst.Call)
    # An unscaled gradient may underflow on a GPU, and a gradient that was taken early has no graph.
    if m.findall(call.scope, _SCALING) or keyword(call.node, "create_graph"):
        return
    document, sums = call.document, _read_by(call)
    for statement in document.statements_in(call.scope):
        is_in_the_loop = any(document.contains(loop, statement) for loop in loops)
        if is_in_the_loop and (found := m.extract(statement, _ADDITIONS)) and flow(statement).writes & sums:
            yield _settled(call.at(cast(cst.CSTNode, found["term"])), fault.inputs)


def _loops_that_write(sources: Sources, fault: EarlyWrite, call: Spot) -> Iterator[cst.BaseStatement]:
    """Those of the call's function that change the weights, and do not hold the call."""
    document, depth = call.document, len(fault.needed) - 1
    for write in (spot_at(sources, stack[depth]) for stack in fault.writes if len(stack) > depth):
        for each in document.statements_around(write.node) if write and write.scope is call.scope else ():
            if isinstance(each, cst.For | cst.While) and not document.contains(each, call.node):
                yield each


def _read_by(call: Spot) -> set[str]:
    """The variables that its loss is made from."""
    names, document = set(flow(call.statement).reads), call.document
    for each in document.statements_in(call.scope)[::-1]:
        if isinstance(each, cst.SimpleStatementLine) and document.span(each) < call.span and flow(each).writes & names:
            names |= flow(each).reads
    return names


def _settled(term: Spot, inputs: str) -> Proposal:
    document, draft = term.document, Draft()
    taken = local_names(document, term.scope) | local_names(document, document.module)
    name, weights, grads, link = (unused_name(each, taken) for each in ("term", "weights", "grads", "link"))
    lines: list[cst.BaseStatement] = []
    if isinstance(term.node, cst.Name):
        name = term.node.value
    else:
        assert isinstance(term.node, cst.BaseExpression)
        lines.append(cst.SimpleStatementLine([cst.Assign([cst.AssignTarget(cst.Name(name))], term.node)]))
        draft.change(term, lambda _: cst.Name(name))
    take = f"{grads} = {torch_at(term, draft)}.autograd.grad({name}, {weights}, allow_unused=True)"
    lines += [
        cst.parse_statement(f"{weights} = {inputs}"),
        commented(cst.parse_statement(take), "taken now, because the weights change before the backward pass"),
        cst.parse_statement(
            f"{link} = sum(((w - w.detach()) * g).sum() for w, g in zip({weights}, {grads}) if g is not None)"
        ),
        commented(cst.parse_statement(f"{name} = {name}.detach() + {link}"), "the same value, with that gradient"),
    ]
    draft.insert_before(term, lines)
    return draft.propose(
        RULE, term, "Take this term's gradient while the weights are still those that it was computed from."
    )
