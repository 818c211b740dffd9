"""A view that was taken before its tensor joined a graph looks like a leaf to torch. A new view of it does not."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.document import spots_outwards
from rewriter.draft import Draft, Proposal
from rewriter.faults import Write
from rewriter.sources import Sources
from rewriter.syntax import receiver

RULE = "fresh-view"


def propose(sources: Sources, write: Write) -> Iterator[Proposal]:
    for spot in spots_outwards(sources, write.stack, most=1):
        node = spot.node
        view = (
            node.target if isinstance(node, cst.AugAssign) else receiver(node) if isinstance(node, cst.Call) else None
        )
        if view is not None:
            whole = cst.parse_expression(f"{spot.document.code(view)}[...]")
            draft = Draft().change(spot.at(view), lambda _, whole=whole: whole)  # type: ignore[misc]
            draft.comment(spot, "a new view, which knows of the graph")
            yield draft.propose(RULE, spot, "Write through a new view: the old one predates its tensor's graph.")
