"""Remove one of two calls that send the same loss backward."""

from __future__ import annotations

from collections.abc import Iterator

from rewriter.document import spot_at
from rewriter.draft import Draft, Proposal
from rewriter.sources import Sources
from rewriter.spans import Stack, parting_depth
from rewriter.syntax import is_bare_call


def propose(sources: Sources, first: Stack, second: Stack) -> Iterator[Proposal]:
    # Outside in: both calls may go through one helper, which must stay.
    for stack in (second, first):
        for span in stack[max(parting_depth(first, second), 0) :]:
            spot = spot_at(sources, span)
            if spot and is_bare_call(spot.statement) and len(spot.document.siblings(spot.statement)) > 1:
                yield Draft().remove(spot).propose("drop-backward", spot, "This loss already goes backward once.")
