"""Stop DistributedDataParallel from copying BatchNorm's statistics over those that an earlier forward pass saved."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.document import spot_at
from rewriter.draft import Draft, Proposal
from rewriter.sources import Sources
from rewriter.spans import Span
from rewriter.syntax import with_keyword

_POSITION = 4  # after module, device_ids, output_device and dim


def propose(sources: Sources, built: Span) -> Iterator[Proposal]:
    """Every torch that has the fault knows `broadcast_buffers`; `forward_sync_buffers` is younger."""
    if (spot := spot_at(sources, built)) is None or not isinstance(spot.node, cst.Call):
        return
    positional = [arg for arg in spot.node.args if not arg.keyword and not arg.star]
    if len(positional) > _POSITION:
        draft = Draft().change(spot.at(positional[_POSITION].value), lambda _: cst.Name("False"))
    else:
        draft = Draft().change(spot, lambda call: with_keyword(call, "broadcast_buffers", "False"))
    draft.comment(spot, "the model runs twice before one backward")
    yield draft.propose(
        "keep-buffers-local",
        spot,
        "Each rank keeps its own running statistics. Training does not read them, and rank 0's stay as they were.",
    )
