"""Take a loss's gradients before another update changes the weights, and hand them over when their turn comes."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.dataflow import flow, local_names, unused_name
from rewriter.document import spot_at
from rewriter.draft import Draft, Proposal, commented
from rewriter.faults import EarlyWrite
from rewriter.importing import torch_at
from rewriter.repairs.restrict import backward_call
from rewriter.sources import Sources
from rewriter.syntax import is_bare_call, keyword, receiver

RULE = "take-gradients-early"


def propose(sources: Sources, fault: EarlyWrite) -> Iterator[Proposal]:
    call, depth = backward_call(sources, fault.needed), len(fault.needed) - 1
    if call is None or fault.inputs is None or len(fault.writes[0]) <= depth:
        return
    step, loss = spot_at(sources, fault.writes[0][depth]), receiver(call.node)
    assert isinstance(call.node, cst.Call)
    if not step or step.scope is not call.scope or loss is None or any(not arg.keyword for arg in call.node.args):
        return
    if not is_bare_call(call.statement):  # the whole statement is replaced
        return
    document = call.document
    around = document.statements_around(step.node)
    own = [each for each in around if not document.contains(each, call.node)]
    # A step that follows the call in a loop over losses and optimizers comes before the call's next turn.
    loop = next((each for each in around if isinstance(each, cst.For)), None) if step.span > call.span else None
    if not own or (step.span > call.span and loop is None):
        return
    changes = {name for each in step.following() if each.span < call.span for name in flow(each.statement).writes}
    if changes & flow(call.statement).reads:  # perhaps under a flag that this run does not set
        return

    taken = local_names(document, call.scope) | local_names(document, document.module)
    stem = loss.value if isinstance(loss, cst.Name) else "early"
    grads, param, grad = (unused_name(name, taken) for name in (f"{stem}_grads", "param", "grad"))
    retain = ", retain_graph=True" if keyword(call.node, "retain_graph") or loop else ""
    draft = Draft()
    take = f"{torch_at(call, draft)}.autograd.grad({document.code(loss)}, {fault.inputs}{retain}, allow_unused=True)"
    if loop:
        take = f"[\n    {take}\n    for {document.code(loop.target)} in {document.code(loop.iter)}\n]"
    give = (
        f"for {param}, {grad} in zip({fault.inputs}, {grads}{'.pop(0)' if loop else ''}):\n"
        f"    if {grad} is not None:\n"
        f"        {param}.grad = {grad} if {param}.grad is None else {param}.grad + {grad}\n"
    )
    why = "taken now, because the step below changes weights that this loss was computed from"
    draft.insert_before(step.at(loop or own[-1]), [commented(cst.parse_statement(f"{grads} = {take}"), why)])
    draft.change(
        call.at(call.statement), lambda old: cst.parse_statement(give).with_changes(leading_lines=old.leading_lines)
    )
    yield draft.propose(
        RULE, call, "Take this loss's gradients before the earlier update, and apply them in their turn."
    )
