"""Limit a backward pass to the weights that it is for, so that it stays out of a network that has been stepped."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.document import Spot, spots_outwards
from rewriter.draft import Draft, Proposal
from rewriter.faults import EarlyWrite
from rewriter.sources import Sources
from rewriter.spans import Stack
from rewriter.survey import BACKWARD_NAMES
from rewriter.syntax import method_name, with_keyword


def backward_call(sources: Sources, stack: Stack, names: tuple[str, ...] = BACKWARD_NAMES) -> Spot | None:
    spots = spots_outwards(sources, stack, most=1)
    return spots[0] if spots and isinstance(spots[0].node, cst.Call) and method_name(spots[0].node) in names else None


def apply(sources: Sources, fault: EarlyWrite, draft: Draft) -> Spot | None:
    if (inputs := fault.inputs) is None or (call := backward_call(sources, fault.needed)) is None:
        return None
    draft.change(call, lambda node: with_keyword(node, "inputs", inputs))
    return call


def propose(sources: Sources, fault: EarlyWrite) -> Iterator[Proposal]:
    draft = Draft()
    if call := apply(sources, fault, draft):
        draft.comment(call, "no other gradient from this loss is used")
        yield draft.propose("restrict-backward", call, "Compute only the gradients that the next update consumes.")
