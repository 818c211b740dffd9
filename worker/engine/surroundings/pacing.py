"""Fits a script's runs to the time budget: the size of a batch, of its images, and of an epoch."""

from __future__ import annotations

from rewriter.sources import Sources
from worker.engine.runner import Runner
from worker.stand_ins import StandIns
from worker.trace import Trace

FEWEST_BATCHES, MOST_BATCHES = 8, 24  # in an epoch, so that even a slow trace meets its end
LONG_EPOCH = 4 * MOST_BATCHES
FEWEST_SAMPLES, MOST_SAMPLES = 16, 6144
SMALLEST_BATCH = 2  # BatchNorm refuses one sample
SMALLEST_SIDE = 32
WORTH_SHRINKING = 3  # times too slow, at the smallest batch


def sized(stand_ins: StandIns, batch: int, batches: int = MOST_BATCHES) -> StandIns:
    if stand_ins.samples is None or not batch:
        return stand_ins
    return stand_ins.changed(samples=batch * max(min(batches, MOST_SAMPLES // batch), FEWEST_SAMPLES // batch, 4))


def fit_to_time(runner: Runner, sources: Sources, trace: Trace) -> None:
    """One step, for a run that paused. If it leaves `runner.is_fitted` false, the next run measures again."""
    now = runner.stand_ins
    runner.is_fitted, runner.pace = True, trace.pace
    for guess in _lighter(now, trace, trace.pace / runner.slowest_pace):
        runner.announce("trace", "Fitting the run to the time budget")
        after = runner.run(sources, runner.plan(updates=2), guess)
        if not _breaks(after, trace) and (not after.clock or after.pace < 0.85 * trace.pace):
            runner.stand_ins, runner.pace = guess, after.pace
            runner.is_fitted = bool(after.clock) and after.pace <= runner.slowest_pace
            return
    batches = min(max(runner.plan().enough // 2, FEWEST_BATCHES), MOST_BATCHES)
    guess = sized(now, trace.batch, batches)
    if now.samples and guess.samples and (each := trace.epoch * trace.batch // now.samples) > 1:
        guess = now.changed(samples=max(guess.samples // each, 4))  # the script makes several of each, as from a text
    if trace.has_made_up_data and guess != now:
        trace = _kept_unless_it_breaks(runner, sources, guess, trace)
    if trace.has_made_up_data and trace.epoch > LONG_EPOCH and now.samples and not now.short_epochs:
        # The files do not set its length.
        _kept_unless_it_breaks(runner, sources, sized(now, trace.batch, batches).changed(short_epochs=True), trace)


def _kept_unless_it_breaks(runner: Runner, sources: Sources, guess: StandIns, trace: Trace) -> Trace:
    """Returns a run with the stand-ins that now hold."""
    after = runner.run(sources, runner.plan(updates=1), guess, may_pause=True)
    if _breaks(after, trace):
        return trace
    runner.stand_ins = guess
    return after


def _lighter(now: StandIns, trace: Trace, excess: float) -> list[StandIns]:
    """The best guess first, then milder ones in case the script cannot take it."""
    if excess <= 1:
        return []
    caps = [2**power for power in range(1, 16) if 2**power < trace.batch]
    fitting = max((cap for cap in caps if cap <= trace.batch / excess), default=SMALLEST_BATCH)
    batches = [sized(now.changed(batch=cap), cap) for cap in caps if cap >= fitting][:3:2]
    factors = [each for each in (8, 4, 2) if each > now.shrink and trace.side // each >= SMALLEST_SIDE]
    factors = [each for each in factors if (each / now.shrink) ** 2 < 2 * excess and excess > WORTH_SHRINKING]
    return [*batches, *(now.changed(shrink=each) for each in factors), *_resized(now, trace, excess)]


def _resized(now: StandIns, trace: Trace, excess: float) -> list[StandIns]:
    """For a script that sizes its layers by a setting, or has no loader."""
    side = trace.side or max(trace.sizes, default=0)
    if now.shrink > 1 or excess <= WORTH_SHRINKING or not any(side <= each <= 2 * side for each in trace.sizes):
        return []
    factors = [each for each in (4, 2) if side // each >= SMALLEST_SIDE and each**2 < 2 * excess]
    return [now.changed(resize=now.resize * each) for each in factors]


def _breaks(after: Trace, before: Trace) -> bool:
    """Whether it fails on a line that had run well, or before it has got as far."""
    if after.ending.kind != "error":
        return not after.clock and after.ending.kind != "paused"
    ran_before = all(span.line in before.lines.get(span.path, ()) for span in after.stack(after.ending.site)[-1:])
    return ran_before or not after.losses
