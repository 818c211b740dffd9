"""Holds an edit that defers a step against the code which the runs did not reach, or cannot judge."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterable

from rewriter.overtaking import Order, Spelling, objections
from rewriter.sources import Sources
from worker.trace import Trace

_NO_ONES = {"self", "weight", "bias"}


def doubt(
    sources: Sources, trace: Trace, needed: int, learners: Collection[str], edited: Sources, new: Trace
) -> str | None:
    """`trace` is of `sources`, in which the learners step before the pass at `needed`; `new` is of `edited`."""
    others = _words(trace, trace.learners.keys() - set(learners))
    own = _words(trace, learners)
    spelling = Spelling(own - others, others - own)
    passes = [site for site in new.passes if new.owners(site) == trace.owners(needed)]
    for learner in learners:
        for was, now in zip(_steps(trace, learner), _steps(new, learner), strict=False):
            old = Order(sources, trace.stack(was), trace.stack(needed))
            orders = [Order(edited, new.stack(now), new.stack(site)) for site in passes]
            if any(each.steps_first for each in orders):
                continue
            for objection in (text for each in orders for text in objections(old, each, spelling, trace.lines)):
                return (
                    f"The step at {trace.where(was)} now comes later, and {objection}. "
                    "Move that code with the step, or leave the step where it was and compute the loss again after it."
                )
    return None


def _steps(trace: Trace, learner: str) -> list[int]:
    return list(dict.fromkeys(update.site for update in trace.updates if update.learner == learner))


def _words(trace: Trace, learners: Iterable[str]) -> set[str]:
    known = [trace.learners[name] for name in learners if name in trace.learners]
    texts = (text for each in known for text in (each.label, *each.parameters))
    return {word for text in texts for word in re.findall(r"[A-Za-z_]\w*", text)} - _NO_ONES
