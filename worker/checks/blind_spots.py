"""What equal gradients do not show: freezing and pinning each hide something, and some state feeds no gradient."""

from __future__ import annotations

import math
from collections.abc import Iterator

import numpy as np

from worker.checks.explain import listed
from worker.checks.gradients import Mismatch, vector
from worker.trace import Trace, Update

STEP_TOLERANCE = 0.02
EARLY_STATES = 2  # later ones may have drifted by rounding

_Sizes = dict[str, list[float]]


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


def dropped_state(reference: Trace, run: Trace) -> str | None:
    theirs, ours = _states(reference, run)
    for name in _moving(theirs):
        if len(sizes := ours.get(name, [])) >= len(theirs[name]) and len(set(sizes)) == 1:
            return f"`{name}` changes during training in the original, and no longer does."
    return None


def vanished_state(reference: Trace, run: Trace) -> str | None:
    """By count, since a patch may rename things."""
    theirs, ours = _states(reference, run)
    lost = [name for name in _moving(theirs) if name in reference.registered and name not in ours]
    gained = [name for name in _moving(ours) if name in run.registered and name not in theirs]
    if len(lost) > len(gained):
        return f"The patch does away with state that changes during training in the original ({listed(lost)})."
    return None


def _states(reference: Trace, run: Trace) -> tuple[_Sizes, _Sizes]:
    """As far as both runs got."""
    both: tuple[_Sizes, _Sizes] = ({}, {})
    for states in zip(reference.states, run.states, strict=False):
        for sizes, state in zip(both, states, strict=True):
            for name, size in state.items():
                sizes.setdefault(name, []).append(size)
    return both


def _moving(sizes: _Sizes) -> list[str]:
    return [name for name, each in sizes.items() if not math.isclose(min(each), max(each), rel_tol=1e-6)]


def other_side_effects(reference: Trace, run: Trace) -> str | None:
    """For an edit that should change no value at all."""
    for old, new in zip(reference.readings, run.readings, strict=False):
        if not _close(old, new):
            return f"The script reads out {new:.6g} where the original reads {old:.6g}."
    for theirs, ours in zip(reference.states[:EARLY_STATES], run.states, strict=False):
        for name, size in theirs.items():
            if "." in name and not _close(size, ours.get(name, size)):
                return f"`{name}` takes other values than in the original."
    return None


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-2, abs_tol=1e-4) or not (math.isfinite(a) or math.isfinite(b))
