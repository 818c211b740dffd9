"""Values that feed no gradient: state such as a moving average, and numbers that the script reads out."""

from __future__ import annotations

import difflib
import math

from worker.checks.explain import listed
from worker.trace import Trace

COMPARED_AT = 8  # later states may have drifted by rounding
READINGS_KEPT = 300  # by the probe
MOVEMENT_TOLERANCE = 0.05
_BATCH_STATISTICS = (".running_mean", ".running_var")  # one more forward pass moves them, harmlessly

_Sizes = dict[str, list[float]]


def dropped_state(reference: Trace, run: Trace) -> str | None:
    theirs, ours = _sizes(reference, run), _sizes(run, reference)
    for name in _moving(theirs):
        if len(sizes := ours.get(name, [])) >= len(theirs[name]) and len(set(sizes)) == 1:
            return f"`{name}` changes during training in the original, and no longer does."
    return None


def vanished_state(reference: Trace, run: Trace) -> str | None:
    """By count, since a patch may rename things."""
    theirs, ours = _sizes(reference, run), _sizes(run, reference)
    lost = [name for name in _moving(theirs) if _is_kept(name, reference) and name not in ours]
    gained = [name for name in _moving(ours) if _is_kept(name, run) and name not in theirs]
    if len(lost) > len(gained):
        return f"The patch does away with state that changes during training in the original ({listed(lost)})."
    return None


def state_with_graph(reference: Trace, run: Trace) -> str | None:
    if names := [name for name, has_graph in run.registered.items() if has_graph and _is_kept(name, reference)]:
        return f"With the patch, a graph stays attached to {listed(names)}, and may grow with every step. Detach it."
    return None


def other_state(reference: Trace, run: Trace) -> str | None:
    """For runs with equal weights. A write that was moved may come one update sooner or later."""
    around = [reference.states.get(COMPARED_AT + lag, {}) for lag in (-1, 0, 1)]
    for name, size in run.states.get(COMPARED_AT, {}).items():
        if _is_kept(name, reference) and not name.endswith(_BATCH_STATISTICS) and all(name in each for each in around):
            theirs = [each[name] for each in around]
            movement = max(abs(each - reference.states.get(1, {}).get(name, each)) for each in theirs)
            if min(abs(size - each) for each in theirs) > MOVEMENT_TOLERANCE * movement + 1e-4 * size + 1e-9:
                return f"The gradients are right, but `{name}` takes other values than in the original."
    return None


def other_values(reference: Trace, run: Trace) -> str | None:
    """For an edit that should change no value at all."""
    for old, new in zip(reference.readings, run.readings, strict=False):
        if not _close(old, new):
            return f"The script reads out {new:.6g} where the original reads {old:.6g}."
    return other_attribute(reference, run)


def replaced_values(reference: Trace, run: Trace) -> str | None:
    """For runs with equal weights. A patch may add readings or drop some, but not put one in another's place."""
    theirs, ours = reference.readings, run.readings
    before, after = ([f"{value:.4g}" for value in each] for each in (theirs, ours))
    matcher = difflib.SequenceMatcher(None, before, after, autojunk=False)
    for kind, start, end, place, _ in matcher.get_opcodes()[:-1]:  # where a run was stopped, anything may stand
        for old in theirs[start:end] if kind == "replace" else ():
            if not is_among(old, ours):
                return f"The gradients are right, but the script reads out {ours[place]:.6g} in place of {old:.6g}."
    return None


def lost_values(reference: Trace, run: Trace) -> str | None:
    """For a given patch, which may read out more, or in another order. Only the first readings are kept."""
    is_cut_short = not (reference.ending.by_itself and run.ending.by_itself) or len(run.readings) >= READINGS_KEPT
    for old in reference.readings[: len(run.readings) // 2 if is_cut_short else None]:
        if math.isfinite(old) and not is_among(old, run.readings):
            return f"The original reads out {old:.6g}, and the patched script never does."
    return other_attribute(reference, run)


def is_among(value: float, others: list[float], tolerance: float = 1e-3) -> bool:
    return any(math.isclose(value, each, rel_tol=tolerance, abs_tol=tolerance / 1000) for each in others)


def other_attribute(reference: Trace, run: Trace) -> str | None:
    for count in (1, COMPARED_AT):
        for name, size in reference.states.get(count, {}).items():
            if "." in name and not _close(size, run.states.get(count, {}).get(name, size)):
                return f"`{name}` takes other values than in the original."
    return None


def _is_kept(name: str, trace: Trace) -> bool:
    """A buffer that holds a graph is only a place to compute in, which a patch may well do without."""
    return trace.registered.get(name) is False


def _sizes(trace: Trace, other: Trace) -> _Sizes:
    """As far as both runs got. A mask of infinities has no size, and NaN would differ from itself."""
    sizes: _Sizes = {}
    for count in trace.states.keys() & other.states.keys():
        for name, size in trace.states[count].items():
            sizes.setdefault(name, []).append(math.inf if math.isnan(size) else size)
    return sizes


def _moving(sizes: _Sizes) -> list[str]:
    return [name for name, each in sizes.items() if not math.isclose(min(each), max(each), rel_tol=1e-6)]


def _close(a: float, b: float) -> bool:
    return math.isclose(a, b, rel_tol=1e-2, abs_tol=1e-4) or not (math.isfinite(a) or math.isfinite(b))
