"""A pass that is for one thing, and that would add to other gradients too once a shared graph is kept."""

from __future__ import annotations

import itertools
from typing import NamedTuple

from rewriter.faults import EarlyWrite
from rewriter.repairs import restrict
from worker.engine.fault import Approach
from worker.run_plan import Adjustment, Spare
from worker.trace import SavedHazard, Trace


class Spill(NamedTuple):
    cut: Approach
    question: str


def of_a_probe(trace: Trace, site: int) -> Spill | None:
    """As in an attack on the input, or in Grad-CAM."""
    if not (learners := trace.summary(site).probe_spills_into):
        return None
    stack, where, victim = trace.stack(site), trace.where(site), trace.label(learners[0])
    cut = Approach(
        lambda sources: restrict.to_what_is_read(sources, stack),
        Adjustment(spares=(Spare(stack, tuple(learners)),)),
        "cut",
        f"The pass at {where} only yields the gradient that the script reads, and adds nothing to those of {victim}.",
    )
    question = (
        f"The script takes the gradient of an input or an activation from the pass at {where}. With the graph kept, "
        f"{victim} would also step by that pass, which an attack or a saliency map seldom means."
    )
    return Spill(cut, question)


def past_a_clearing(trace: Trace, first: int, later: list[SavedHazard]) -> Spill | None:
    """One optimizer is cleared of the first pass, for a pass of its own. The other is not cleared of that one."""
    for hazard in later:
        victims = _victims(trace, first, hazard.needed)
        if set(victims) & set(hazard.serves):
            own = next(each for each in trace.owners(hazard.needed) if each not in victims)
            return _confining(trace, hazard.needed, own, victims)
    return None


def uncleared(trace: Trace) -> list[tuple[int, str]]:
    """The same where no graph is shared, so that the script does it as it stands."""
    pairs = itertools.permutations(trace.passes, 2)
    return list(dict.fromkeys((second, name) for first, second in pairs for name in _victims(trace, first, second)))


def _victims(trace: Trace, first: int, second: int) -> list[str]:
    summary, owners = trace.summary(first), trace.owners(second)
    victims = [each for each in owners if each in summary.owners]
    own = [each for each in owners if each in summary.passed_over and each not in victims]
    is_a_spill = len(own) == 1 and len(victims) == len(owners) - 1
    return [each for each in victims if not _share_all_weights(trace, each, own[0])] if is_a_spill else []


def _share_all_weights(trace: Trace, first: str, second: str) -> bool:
    """As the inner and the outer optimizer of MAML do."""
    ours, theirs = (trace.learners[each].parameters if each in trace.learners else [""] for each in (first, second))
    return all(ours) and ours == theirs


def _confining(trace: Trace, site: int, own: str, victims: list[str]) -> Spill:
    stack, where, victim = trace.stack(site), trace.where(site), trace.label(victims[0])
    early = EarlyWrite((), stack, inputs=trace.summary(site).inputs_of.get(own))
    cut = Approach(
        lambda sources: restrict.propose(sources, early),
        Adjustment(spares=(Spare(stack, tuple(victims)),)),
        "cut",
        f"The loss at {where} trains only the weights of {trace.label(own)}.",
    )
    question = (
        f"The gradients of {trace.label(own)} are cleared for the loss at {where}. With the graph kept, that loss "
        f"would also train the weights of {victim}, which is a leak in a GAN or in GradNorm."
    )
    return Spill(cut, question)
