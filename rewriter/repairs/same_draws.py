"""Run a call again with what it had the first time: its random numbers, and inputs that it overwrote."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.dataflow import flow, local_names, unused_name
from rewriter.document import Spot
from rewriter.draft import Draft, Proposal, commented, copied
from rewriter.importing import torch_at

RULE = "recompute"

_SAVE = "{name} = {torch}.get_rng_state(), {torch}.cuda.get_rng_state_all()"
_REPLAY = """\
with {torch}.random.fork_rng():
    {torch}.set_rng_state({name}[0])
    {torch}.cuda.set_rng_state_all({name}[1])
"""


def propose(first: Spot, anchor: Spot) -> Iterator[Proposal]:
    """`first` is the statement to repeat. Noise and dropout stay as they were, and so do all later draws."""
    name = _shared_name(first, anchor)
    if name is None or not _can_be_repeated(first, anchor):
        return
    draft = Draft()
    torch, (keeping, restoring) = torch_at(first, draft), _inputs_kept(first, anchor)
    replay = cst.ensure_type(cst.parse_statement(_REPLAY.format(torch=torch, name=name)), cst.With)
    body = [*replay.body.body, *restoring, copied(first.node)]
    replay = replay.with_changes(body=replay.body.with_changes(body=body))
    draft.insert_before(first, [*keeping, cst.parse_statement(_SAVE.format(torch=torch, name=name))])
    draft.insert_before(
        anchor, [commented(replay, "computed again from the weights as they are now, with the same noise")]
    )
    names = ", ".join(f"`{each}`" for each in sorted(flow(first.statement).writes)) or "it"
    yield draft.propose(RULE, first, f"Compute {names} from the current weights, with the same random draws as before.")


def with_its_inputs(first: Spot, anchor: Spot) -> Iterator[Proposal]:
    """For `x, z = model(z)`, where making `z` afresh would give another."""
    keeping, restoring = _inputs_kept(first, anchor)
    if keeping and _can_be_repeated(first, anchor):
        restoring[0] = commented(restoring[0], "computed again from the weights as they are now")
        draft = Draft().insert_before(first, keeping).insert_before(anchor, [*restoring, copied(first.node)])
        yield draft.propose(RULE, first, "Compute it from the current weights, and from the same inputs as before.")
        yield from propose(first, anchor)


def _can_be_repeated(first: Spot, anchor: Spot) -> bool:
    is_later = first.scope is anchor.scope and first.span > anchor.span
    return (
        isinstance(first.node, cst.SimpleStatementLine | cst.If) and first.document is anchor.document and not is_later
    )


def _inputs_kept(first: Spot, anchor: Spot) -> tuple[list[cst.BaseStatement], list[cst.BaseStatement]]:
    """The lines that keep them, and those that bring them back."""
    found = flow(first.statement)
    names = sorted(each for each in found.reads & found.writes - found.updates if "." not in each)
    earlier = (each for each in first.document.statements_in(first.scope) if first.document.span(each) < first.span)
    bound = {name for each in earlier if not first.document.contains(each, first.node) for name in flow(each).writes}
    taken = local_names(first.document, first.scope)
    pairs = [
        (unused_name(f"{each}_before", taken), each) for each in names if each in bound and first.scope is anchor.scope
    ]
    return (
        [cst.parse_statement(f"{kept} = {name}") for kept, name in pairs],
        [cst.parse_statement(f"{name} = {kept}") for kept, name in pairs],
    )


def _shared_name(first: Spot, anchor: Spot) -> str | None:
    """One that both places can see."""
    document = first.document
    if first.scope is anchor.scope:
        owner = ""
    elif all("self" in local_names(each.document, each.scope) for each in (first, anchor)):
        owner = "self."
    else:
        return None
    return next(
        owner + name for name in (f"rng_state{'_' * n}" for n in range(99)) if name.encode() not in document.data
    )
