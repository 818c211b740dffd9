"""Run a call again with the random numbers that it drew the first time."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.dataflow import flow, local_names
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
    if name is None or not isinstance(first.node, cst.SimpleStatementLine) or first.document is not anchor.document:
        return
    if first.scope is anchor.scope and first.span > anchor.span:
        return
    draft = Draft()
    torch = torch_at(first, draft)
    replay = cst.ensure_type(cst.parse_statement(_REPLAY.format(torch=torch, name=name)), cst.With)
    replay = replay.with_changes(body=replay.body.with_changes(body=[*replay.body.body, copied(first.node)]))
    draft.insert_before(first, [cst.parse_statement(_SAVE.format(torch=torch, name=name))])
    draft.insert_before(
        anchor, [commented(replay, "computed again from the weights as they are now, with the same noise")]
    )
    names = ", ".join(f"`{each}`" for each in sorted(flow(first.statement).writes)) or "it"
    yield draft.propose(RULE, first, f"Compute {names} from the current weights, with the same random draws as before.")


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
