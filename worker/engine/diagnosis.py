"""From a trace to the fault to repair next, and the ways to go about it."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from itertools import chain

from rewriter.aliases import may_be_relied_on
from rewriter.draft import Proposal
from rewriter.faults import EarlyWrite, Outdated, Write
from rewriter.repairs import (
    buffer_broadcast,
    clone_before_write,
    clone_saved,
    defer,
    early_gradients,
    fresh_view,
    no_grad,
    out_of_place,
    plain_views,
    recompute,
    restrict,
    settle_term,
)
from rewriter.sources import Sources
from worker.engine import moved_steps
from worker.engine.fault import Approach, Fault
from worker.engine.shared_graphs import cutting_leak, detours, freed, opposing, repeated_passes, unmeant_idle_term
from worker.engine.stale_policy import stale_faults
from worker.run_plan import Adjustment
from worker.task_spec import Choice
from worker.trace import Refusal, SavedHazard, Trace

PLACES_WORTH_CLONING = 3  # weights that are saved in more places than this are a network's

_STEP_LATER = "Run that backward pass before the weights change, or compute its loss again after they have"
_WHILE_THEY_LAST = (
    "The weights are changed for this loss, and put back before its backward pass. Take its gradient before they are "
    "put back, or pass the changed weights to `torch.func.functional_call` and leave the model's own alone"
)
_DOUBTS = {
    "unclear": "The run cannot tell whether {} should change its weight for good, or only for one loss. "
    "The candidate makes it last; if it should not, write to a clone of the weight.",
    "inner": "As in MAML, {} steps a weight by a gradient that has a graph. The candidate makes the step last, and "
    "cuts that graph. If the step is for one loss only, compute new tensors, and pass those to the model.",
    "input": "A derivative is taken by the input that {} changes. The candidate takes it by the new value. "
    "If you mean the old one, give the changed value a tensor and a name of its own.",
    "unread": "No loss reads the result of {}, so the candidate's copy of the weight has no effect. "
    "If the weight itself should change, write to it under `no_grad`.",
}


def faults(sources: Sources, trace: Trace, choose: Choice | None, was_stale: bool = False) -> list[Fault]:
    """Every fault, in the order in which to repair them. Stale graphs come first: they grow, and cut traces short."""
    found = stale_faults(sources, trace, choose) if was_stale or trace.stale else []
    found += [_refused(trace, refusal) for refusal in trace.refusals]
    hazards = sorted((hazard for hazard in trace.hazards if not hazard.stale), key=lambda hazard: hazard.first_at)
    found += repeated_passes(trace)
    stepped = [hazard for hazard in hazards if hazard.learners]
    found += [_in_place(trace, each) for each in hazards if each.cause == "overwritten" and not each.learners]
    for needed in dict.fromkeys(hazard.needed for hazard in stepped):
        found.append(_step_order(sources, trace, [hazard for hazard in stepped if hazard.needed == needed], choose))
    return found + [freed(trace, hazard, choose) for hazard in hazards if hazard.cause == "freed"]


def _in_place(trace: Trace, hazard: SavedHazard) -> Fault:
    writer, saved = hazard.writer, trace.stack(hazard.saved)
    write = _write(trace, writer.site, writer.module) if writer else Write(())

    def keeping_the_write(sources: Sources) -> Iterator[Proposal]:
        if may_be_relied_on(sources, write):
            yield from clone_saved.propose(sources, saved, write.stack, hazard.is_result)

    def proposals(sources: Sources) -> Iterator[Proposal]:
        if writer and writer.is_broadcast and write.module:
            yield from buffer_broadcast.propose(sources, write.module)
            return
        if not hazard.silent:
            yield from out_of_place.propose(sources, write)
        copies = [
            clone_before_write.propose(sources, write),
            clone_saved.propose(sources, saved, write.stack, hazard.is_result),
        ]
        # A buffer that is refilled on purpose is better copied where it is read.
        yield from chain(*(copies if hazard.is_result else copies[::-1]))
        yield from defer.propose(sources, EarlyWrite((write.stack,), trace.stack(hazard.needed)), is_step=False)
        yield from clone_before_write.propose(sources, write, outer=True)

    what = (
        f"the write at {trace.where(writer.site)}" if writer else f"the write to what {trace.where(hazard.saved)} saved"
    )
    doubt = None if hazard.restored else f"The tracer did not see {what} in time to keep the old values."
    if writer and writer.other_buffers:
        doubt = (
            f"The model wrapped at {trace.where(writer.module)} has buffers besides BatchNorm's. With "
            "`broadcast_buffers=False` they may drift apart between ranks, which a run with one rank cannot show. "
            "If they are the same on every rank, the candidate is right; if not, use SyncBatchNorm."
        )
    hit = [each for each in trace.hazards if each.writer == writer and each.first_at == hazard.first_at]
    approaches = [Approach(each, keeps_values=True) for each in (keeping_the_write, proposals)]
    advice = f"Write to a new tensor there, or give {trace.where(hazard.saved)} a clone"
    return Fault(
        "in-place", what, hazard.first_at, approaches, sum(each.tensors for each in hit), doubt=doubt, advice=advice
    )


def _refused(trace: Trace, refusal: Refusal) -> Fault:
    write = _write(trace, refusal.written, refusal.module)

    def proposals(sources: Sources) -> Iterator[Proposal]:
        if refusal.target in ("weight", *_DOUBTS):
            yield from no_grad.propose(sources, write)
            return
        if refusal.target == "view":
            yield from fresh_view.propose(sources, write)
        yield from out_of_place.propose(sources, write)
        yield from clone_before_write.propose(sources, write)
        if refusal.target == "split":
            yield from plain_views.propose(sources, trace.stack(refusal.origin))
        yield from clone_before_write.propose(sources, write, outer=True)

    what = f"the write at {trace.where(refusal.written)}"
    doubt = _DOUBTS.get("unread" if refusal.is_unread else refusal.target, "").format(what) or None
    return Fault("refused-write", what, refusal.first_at, [Approach(proposals, keeps_values=True)], doubt=doubt)


def _step_order(sources: Sources, trace: Trace, hazards: list[SavedHazard], choose: Choice | None) -> Fault:
    needed, summary = hazards[0].needed, trace.summary(hazards[0].needed)
    learners = tuple(dict.fromkeys(learner for hazard in hazards for learner in hazard.learners))
    writes = sorted({trace.stack(hazard.writer.site) for hazard in hazards if hazard.writer})
    companions = tuple(trace.stack(site) for learner in learners for site in trace.touches.get(learner, ()))
    early = EarlyWrite(tuple(writes), trace.stack(needed), companions, summary.inputs)
    outdated = Outdated(tuple(map(trace.stack, summary.outdated)), tuple(map(trace.stack, [*summary.readers, needed])))

    def exact(sources: Sources) -> Iterator[Proposal]:
        if not any(hazard.useful for hazard in hazards):
            yield from detours(trace, needed, sources)
            yield from restrict.propose(sources, early)
        yield from defer.propose(sources, early, is_step=True)
        yield from early_gradients.propose(sources, early)
        yield from settle_term.propose(sources, early)
        if _places_that_saved(trace, hazards) <= PLACES_WORTH_CLONING:
            yield from clone_saved.propose(sources, trace.stack(hazards[0].saved), writes[0], is_result=False)

    # All the tensors that one statement updates by hand are frozen together.
    sites = {hazard.writer.site for hazard in hazards if hazard.writer}
    frozen = tuple(dict.fromkeys([*learners, *(update.learner for update in trace.updates if update.site in sites)]))
    again = Approach(
        lambda sources: recompute.propose(sources, outdated),
        Adjustment(freeze=frozen),
        "recompute",
        f"The loss at {trace.where(needed)} is computed again after {trace.label(learners[0])} has stepped, "
        "so it trains against the new weights instead of the old.",
    )
    approaches, advice = [again] if choose == "recompute" else [Approach(exact), again], _STEP_LATER
    if any(hazard.is_a_trial for hazard in hazards):  # with the old gradient, the write would do nothing
        approaches = [again]
    elif not sites.isdisjoint(trace.passing_writes):  # computed at another time, a loss would read other weights
        approaches, advice = [Approach(exact)], _WHILE_THEY_LAST
    elif not any(hazard.useful for hazard in hazards):  # nothing that is learned depends on the old weights
        leak = cutting_leak(trace, needed, learners)
        approaches = [leak] if leak else [Approach(exact), again]
    doubt = next((opposing(trace, *sites) for sites in trace.opposed if sites[1] == needed), None)
    doubt = doubt or unmeant_idle_term(trace, needed)
    what = f"the step order around {trace.where(needed)}"
    unseen = partial(moved_steps.doubt, sources, trace, needed, learners)
    return Fault("step-order", what, hazards[0].first_at, approaches, doubt=doubt, unseen=unseen, advice=advice)


def _places_that_saved(trace: Trace, hazards: list[SavedHazard]) -> int:
    """A layer that refreshes a tensor of its own, as a spectral norm does, is one place however often it is used."""
    places = set[object]()
    for hazard in hazards:
        saved, written = trace.innermost(hazard.saved), trace.innermost(hazard.writer.site if hazard.writer else None)
        is_its_own = hazard.writer and hazard.writer.operation != "step" and saved and written
        places.add(saved if is_its_own and saved[0].path == written[0].path else hazard.saved)
    return len(places)


def _write(trace: Trace, site: int, module: int | None) -> Write:
    built = trace.stack(module)
    return Write(trace.stack(site), built[-1] if built else None)
