"""What equal gradients do not show: freezing and pinning each hide something, and so does a short run."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from worker.checks.gradients import Mismatch, vector
from worker.trace import Trace, Update

STEP_TOLERANCE = 0.02

_SAME_DRAWS = "With the patch, updates get the same random numbers again and again. Leave the seeding as it was."


def _pairs(reference: Trace, run: Trace) -> Iterator[tuple[Update, Update]]:
    found = run.updates_by_learner()
    for learner, expected in reference.updates_by_learner().items():
        yield from zip(expected, found.get(learner, ()), strict=False)


def reads_older_weights(reference: Trace, run: Trace) -> str | None:
    """With updates undone, a loss moved to before the step that it should follow gives the same gradients."""
    for wanted, update in _pairs(reference, run):
        for learner, version in wanted.reads.items():
            if update.reads.get(learner, version) < version:
                return (
                    f"The loss behind {run.label(update.learner)} is now computed before {run.label(learner)} "
                    "steps, where the original computes it after."
                )
    return None


def steps_otherwise(reference: Trace, run: Trace) -> str | None:
    """With updates undone, nothing depends on an optimizer's state. Given the same gradients, it must step alike."""
    apart = set()  # learners that have been given other gradients
    for wanted, update in _pairs(reference, run):
        if not update.locked and update.gradients != wanted.gradients:
            apart.add(update.learner)
        if update.learner in apart:
            continue
        theirs, ours = vector(wanted.change), vector(update.change)
        if (
            theirs.shape == ours.shape
            and np.linalg.norm(theirs - ours) > STEP_TOLERANCE * np.linalg.norm(theirs) + 1e-6
        ):
            return f"{run.label(update.learner)} steps otherwise on the same gradients: its state has changed."
    return None


def mixes_draws(reference: Trace, run: Trace) -> str | None:
    """With draws pinned, a reused batch looks new, and labels of one batch fit the inputs of another."""
    for wanted, update in _pairs(reference, run):
        if update.draws[0] != wanted.draws[0] or update.draws[1] < wanted.draws[1]:
            return f"The loss behind {run.label(update.learner)} is made from other random draws than in the original."
        if update.repeated_draws > wanted.repeated_draws + 2:  # a right patch may go back to the very first state
            return _SAME_DRAWS
    return None


def repeats_draws(reference: Trace, run: Trace) -> str | None:
    """For two runs that were not pinned. Pinned, a generator that is put back each time looks like any other."""
    for learner, updates in run.updates_by_learner().items():
        pairs = list(zip(reference.updates_by_learner().get(learner, ()), updates, strict=False))
        theirs, ours = ({pair[side].torch_generator for pair in pairs} for side in (0, 1))
        if len(ours) < len(theirs) - 1:  # the first draw may have moved past an update
            return _SAME_DRAWS
    return None


def draws_alike(mismatch: Mismatch) -> bool:
    """Whether torch's generator had come equally far. Draws of one size may still have changed places."""
    theirs = mismatch.reference.torch_generator
    return theirs is not None and theirs == mismatch.update.torch_generator


def same_losses(reference: Trace, run: Trace) -> bool:
    pairs = zip(reference.losses, run.losses, strict=False)
    return all(math.isclose(theirs, ours, rel_tol=1e-6) for (_, theirs), (_, ours) in pairs)


def draws_elsewhere(reference: Trace, run: Trace) -> bool:
    """Whether Python's or NumPy's generator is used differently. Those cannot be pinned."""
    states = [({u.generators for u in trace.updates if u.generators is not None}) for trace in (reference, run)]
    return not states[1] <= states[0]


def loses_terms(reference: Trace, run: Trace) -> str | None:
    """A term that has a small weight, or none until later, can be detached within the tolerance."""
    for wanted, update in _pairs(reference, run):
        if wanted.links is not None and update.links is not None and update.links < wanted.links:
            return (
                f"Fewer terms of the loss reach the weights of {run.label(update.learner)} than in the original. "
                "A term that is small in this run may have been cut off. Keep the terms as they were."
            )
    return None


def loses_safeguards(reference: Trace, run: Trace) -> str | None:
    """Clipping and schedules may not matter until long after the run's end."""
    for wanted, update in _pairs(reference, run):
        if update.clipped < wanted.clipped:
            return f"The gradients of {run.label(update.learner)} are no longer all clipped before it steps."
        if abs(update.scheduled - wanted.scheduled) > 1:  # it may have changed places with the optimizer's step
            return f"The schedule of {run.label(update.learner)} does not step as often as in the original."
    return None
