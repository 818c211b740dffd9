"""The `gradients` check: does each update consume what the reference's did?"""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import dataclass, field, replace

import numpy as np

from worker.checks.agreement import Errors
from worker.checks.faint_modules import FaintModules
from worker.report import CheckStatus
from worker.trace import Trace, Update

RELATIVE_TOLERANCE = 1e-3
SCALE_TOLERANCE = 1e-5  # of the update's largest gradient: a bias before BatchNorm gets nothing but rounding
WEIGHT_ROUNDING = 5e-7  # a change made by hand is read off the weights, with their rounding
NEAR_MISS = 10  # times the tolerance
HALF_PRECISION_MISS = 16  # times its rounding: an edit that moves a cast can be this far off, and right
FIRST_UPDATES = 6  # compared even once the runs have drifted apart


@dataclass(frozen=True)
class Mismatch:
    """The first update that is off."""

    learner: str
    index: int
    reference: Update
    update: Update
    wrong: list[int]  # positions among the learner's parameters
    dead: list[int]  # those that get no gradient any more
    worst: float  # relative error


@dataclass(frozen=True)
class Comparison:
    status: CheckStatus
    detail: str = ""
    mismatch: Mismatch | None = None
    updates: int = 0  # how many were compared
    horizon: int = 0  # the clock up to which they were
    worst: float = 0
    errors: Errors = field(default_factory=Errors)


def compare(reference: Trace, run: Trace) -> Comparison:
    errors = Errors()
    return replace(_compare(reference, run, errors), errors=errors)


def _compare(reference: Trace, run: Trace, errors: Errors) -> Comparison:
    expected = reference.updates_by_learner()
    if restructured := _restructured(reference, run):
        return Comparison("undecided", restructured)
    counts: Counter[str] = Counter()
    faint = FaintModules(run)
    drifted, horizon, compared, worst = False, run.clock, 0, 0.0
    near_miss, near = None, max(NEAR_MISS, HALF_PRECISION_MISS * reference.rounding / RELATIVE_TOLERANCE)
    for update in run.updates:
        index = counts[update.learner]
        counts[update.learner] += 1
        if index >= len(expected.get(update.learner, ())):
            continue
        wanted = expected[update.learner][index]
        if difference := _other_settings(wanted, update):
            return Comparison("failed", f"At update {index + 1}, {run.label(update.learner)} has {difference}.")
        if drifted and index >= FIRST_UPDATES:
            horizon = min(horizon, update.clock - 1)
            if dead := _gone_dead(expected[update.learner], update):
                return Comparison("undecided", mismatch=Mismatch(update.learner, index, wanted, update, dead, dead, 1))
            continue
        compared += 1
        errors.compared(run, update)
        if wanted.gradients == update.gradients:
            continue
        drifted |= not update.locked
        mismatch, excess = _measure(wanted, update, index, errors, faint)
        if excess > near:
            return Comparison("failed", mismatch=mismatch)
        if excess > 1:
            near_miss = near_miss or mismatch
        worst = max(worst, mismatch.worst)
    if near_miss:
        return Comparison("undecided", "The gradients miss the tolerance narrowly.", near_miss)
    if difference := _other_counts(reference, run):
        return Comparison("failed", difference)
    if reference.ending.by_itself and run.clock > reference.clock and not (drifted or run.ending.by_itself):
        return Comparison("undecided", f"The original ends after {reference.clock} updates, and the patch trains on.")
    if module := faint.first_that_is_off():
        return Comparison("undecided", f"The gradients of `{module}` differ, and are too small to tell from rounding.")
    if not compared or run.ending.kind == "strayed":
        return Comparison("undecided", "There were no updates to compare.")
    return Comparison("passed", updates=compared, horizon=min(horizon, reference.clock), worst=worst)


def vector(sketch: bytes | None) -> np.ndarray:
    return np.frombuffer(sketch or b"", np.float32).astype(np.float64)


def _measure(wanted: Update, update: Update, index: int, errors: Errors, faint: FaintModules) -> tuple[Mismatch, float]:
    """The mismatch, and how many times the tolerance it is."""
    if len(wanted.gradients) != len(update.gradients):
        everything = list(range(len(wanted.gradients)))
        for position in range(len(update.gradients)):
            errors.note(update.learner, position, 1.0, agrees=False)
        return Mismatch(update.learner, index, wanted, update, everything, [], 1.0), math.inf
    pairs = [(vector(a), vector(b)) for a, b in zip(wanted.gradients, update.gradients, strict=True)]
    norms = [_norm(theirs) for theirs, _ in pairs]
    floor = SCALE_TOLERANCE * max((n for n in norms if math.isfinite(n)), default=0)
    floor += WEIGHT_ROUNDING * wanted.weight_norm + 1e-12
    wrong, dead, worst, excess = [], [], 0.0, 0.0
    distances = [_distance(theirs, ours) for theirs, ours in pairs]
    if not wanted.weight_norm:  # a change made by hand has the weights' rounding
        faint.note(update.learner, norms, distances)
    for position, ((_, ours), norm, error) in enumerate(zip(pairs, norms, distances, strict=True)):
        if not error:
            continue
        allowed = RELATIVE_TOLERANCE * norm + floor
        # Rounding never takes a gradient away, and Adam makes full steps of the smallest.
        ratio = error / allowed if math.isfinite(error + allowed) and len(ours) else math.inf
        excess = max(excess, ratio)
        if ratio > 1:
            wrong.append(position)
            dead += [position] if not ours.any() else []
        if ratio > 1 or RELATIVE_TOLERANCE * norm > floor:
            relative = error / norm if 0 < norm < math.inf else 1.0
            errors.note(update.learner, position, relative, agrees=ratio <= 1)
            worst = max(worst, relative)
    return Mismatch(update.learner, index, wanted, update, wrong, dead, worst), excess


def _gone_dead(expected: list[Update], update: Update) -> list[int]:
    """Drift does not explain that a parameter gets no gradient, if it gets one in every update of the reference."""
    missing = (at for at, ours in enumerate(update.gradients) if ours is None)
    return [at for at in missing if all(at < len(u.gradients) and vector(u.gradients[at]).any() for u in expected)]


def _norm(values: np.ndarray) -> float:
    return float(np.linalg.norm(values))


def _distance(a: np.ndarray, b: np.ndarray) -> float:
    if not len(a) or not len(b):  # no gradient counts as zeros
        return _norm(a) + _norm(b)
    if a.shape != b.shape:
        return math.inf
    if not np.isfinite(a).all() and not np.isfinite(b).all():
        return 0.0
    return _norm(a - b)


def _other_settings(wanted: Update, update: Update) -> str | None:
    if update.averaged < wanted.averaged:
        return "gradients that DistributedDataParallel no longer averages over the ranks"
    for name in {**wanted.settings, **update.settings}:
        old, new = wanted.settings.get(name), update.settings.get(name)
        if old is None or new is None:
            return "another kind of optimizer, or other parameter groups"
        if not (math.isclose(old, new, rel_tol=1e-6) or (math.isnan(old) and math.isnan(new))):
            return f"{name} = {new:g} instead of {old:g}"
    return None


def _other_counts(reference: Trace, run: Trace) -> str | None:
    expected, found = reference.updates_by_learner(), run.updates_by_learner()
    both_whole = reference.ending.by_itself and run.ending.by_itself
    # A run that ended by itself is judged whole; one that was stopped, as far as it got.
    until = min(trace.clock if not trace.ending.by_itself else math.inf for trace in (reference, run))
    for learner in {**expected, **found}:
        old, new = (sum(u.clock < until for u in each.get(learner, ())) for each in (expected, found))
        slack = 0 if both_whole else max(2, math.ceil(old / max(reference.clock, 1)) * 2)
        if abs(old - new) > slack or (min(old, new) == 0 and max(old, new) > 1):
            label = (reference if old else run).label(learner)
            return f"With the patch, {label} makes {new} updates where the original makes {old}."
    return None


def _restructured(reference: Trace, run: Trace) -> str | None:
    """Hand-written updates are compared write by write, which fails if the patch splits or joins them."""
    expected, found = reference.updates_by_learner(), run.updates_by_learner()
    if "rebound" in found and "rebound" not in expected:
        return "The patch makes new weights at each update, so its updates cannot be paired up with the original's."
    has_new_optimizer = any(name.startswith("optimizer") for name in found.keys() - expected.keys())
    if has_new_optimizer and any(name.startswith("tensor:") for name in expected.keys() - found.keys()):
        return "The patch puts an optimizer in place of updates by hand, so the two cannot be paired up."
    for learner in expected.keys() & found.keys():
        if learner.startswith("tensor:") and len({u.site for u in expected[learner]}) < len(
            {u.site for u in found[learner]}
        ):
            return f"The patch restructures {reference.label(learner)}, so its updates cannot be paired up."
    return None
