"""Fits a script's runs to the time budget: the size of a batch, of its images, and of an epoch."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

from rewriter.sources import Sources
from rewriter.survey import survey
from worker.engine.runner import Runner
from worker.stand_ins import StandIns
from worker.trace import Trace

FEWEST_BATCHES, MOST_BATCHES = 8, 24  # in an epoch, so that even a slow trace meets its end
LONG_EPOCH = 4 * MOST_BATCHES
FEWEST_SAMPLES, MOST_SAMPLES = 16, 6144
SMALLEST_BATCH = 2  # BatchNorm refuses one sample
SMALLEST_SIDE = 32
UPDATES_TO_TIME = 3
UPDATES_IN_A_CYCLE = 12  # from so many on, a trace gives its mean pace
UNEVEN = 4  # times: a script that is this much faster than the limit can afford a long update
FITTING_ENDS_AT = 0.5  # of the job's time
SLOW_START = 0.1  # of a run's time limit
SLOWER_THAN_BEFORE = 5  # times
GAIN_BY_THINNING = 3
TOO_SLOW_TO_TRY_MORE = 30  # times: each try at the true batch would cost a minute
TOO_SLOW_FOR_A_TREND = 8  # times: a run then holds some 30 updates
WORTH_SHRINKING = 2  # times too slow, at the smallest batch
ERRORS_OF_A_SIZE = ("RuntimeError", "ValueError", "IndexError")  # those that a lowered size may cause


def sized(stand_ins: StandIns, batch: int, batches: int = MOST_BATCHES) -> StandIns:
    if stand_ins.samples is None or not batch:
        return stand_ins
    if stand_ins.is_enlarged:  # with fewer it would end too soon again
        return stand_ins.changed(samples=max(min(stand_ins.samples, LONG_EPOCH * batch), stand_ins.fewest_samples))
    samples = batch * max(min(batches, MOST_SAMPLES // batch), FEWEST_SAMPLES // batch, 4)
    return stand_ins.changed(samples=max(samples, stand_ins.fewest_samples))


def fit_to_time(runner: Runner, sources: Sources, trace: Trace) -> None:
    """For a run that paused: makes it lighter for as long as it is too slow and that helps, then sizes its epoch."""
    refused: set[object] = set()
    if trace.has_large_counts and trace.seconds - trace.clock * trace.pace > SLOW_START * runner.limits.run_seconds:
        trace = _kept_unless_it_breaks(runner, sources, runner.stand_ins.changed(fewer=True), trace, UPDATES_TO_TIME)
    while lighter := _next_lighter(runner, sources, trace, refused):
        trace = lighter
    if _may_hide_a_long_update(runner, sources, trace):
        trace = _fitted_over_a_cycle(runner, sources, trace)
    now = runner.stand_ins
    # A run that ends in the script's error has timed only a part of an update, so it is fitted again once mended.
    runner.is_fitted, runner.pace = trace.ending.kind != "error", trace.pace
    batches = min(max(runner.plan().enough // 2, FEWEST_BATCHES), MOST_BATCHES)
    guess = sized(now, trace.batch, batches)
    if now.samples and guess.samples and (each := trace.epoch * trace.batch // now.samples) > 1:
        guess = now.changed(samples=max(guess.samples // each, 4))  # the script makes several of each, as from a text
    if trace.has_made_up_data and guess != now:
        had_no_full_batch = trace.epoch == 1 and (guess.samples or 0) > (now.samples or 0)
        trace = _kept_unless_it_breaks(runner, sources, guess, trace, UPDATES_TO_TIME if had_no_full_batch else 1)
        if had_no_full_batch and runner.stand_ins == guess and trace.pace > runner.slowest_pace:
            fit_to_time(runner, sources, trace)
            return
    if trace.has_made_up_data and trace.epoch > LONG_EPOCH and not now.short_epochs:
        # The files do not set its length.
        _kept_unless_it_breaks(runner, sources, runner.stand_ins.changed(short_epochs=True), trace)


def _may_hide_a_long_update(runner: Runner, sources: Sources, trace: Trace) -> bool:
    """The first rounds may train only a small critic, and every third or fifth the rest."""
    is_near_the_limit = trace.ending.kind == "paused" and trace.pace > runner.slowest_pace / UNEVEN
    passes = (each for path in trace.lines for each in survey(sources, path) if each.kind == "backward")
    is_affordable = trace.pace <= runner.slowest_pace and runner.time_spent < FITTING_ENDS_AT
    return is_near_the_limit and is_affordable and any(each.line not in trace.lines[each.path] for each in passes)


def _fitted_over_a_cycle(runner: Runner, sources: Sources, trace: Trace) -> Trace:
    cycle, refused = runner.run(sources, runner.plan(updates=UPDATES_IN_A_CYCLE)), set[object]()
    if not cycle.ending.well or cycle.pace <= WORTH_SHRINKING * runner.slowest_pace:
        return trace
    while lighter := _next_lighter(runner, sources, cycle, refused, UPDATES_IN_A_CYCLE):
        cycle = lighter
    return cycle


def _next_lighter(
    runner: Runner, sources: Sources, trace: Trace, refused: set[object], updates: int = UPDATES_TO_TIME
) -> Trace | None:
    now = runner.stand_ins
    for name, value in _lighter(now, trace, trace.pace / runner.slowest_pace):
        if not refused.isdisjoint({(name, value), (name, now)}) or runner.time_spent > FITTING_ENDS_AT:
            continue
        refused.add((name, value))
        guess = sized(now.changed(batch=value), value) if name == "batch" else now.changed(**{name: value})
        if name in ("shrink", "resize"):
            guess = guess.changed(whole_widths=now.whole_widths or tuple(trace.linear_widths))
        runner.announce("trace", "Fitting the run to the time budget")
        # A lighter run that takes far longer has been sent into an endless loop.
        seconds = SLOWER_THAN_BEFORE * (trace.seconds + trace.pace) + SLOW_START * runner.limits.run_seconds
        plan = replace(runner.plan(updates=updates), seconds=seconds)
        after = runner.run(sources, plan, guess, may_pause=updates == UPDATES_TO_TIME)
        if _breaks(after, trace) and guess.samples != now.samples and not after.losses:  # it may need the samples
            guess = guess.changed(samples=now.samples)
            after = runner.run(sources, plan, guess, may_pause=updates == UPDATES_TO_TIME)
        if _breaks(after, trace):
            continue
        # A run that is plainly too slow pauses before it can be timed well.
        if min(trace.clock, after.clock) < UPDATES_TO_TIME or after.pace < 0.9 * trace.pace:
            runner.stand_ins = guess
            return after
        refused.add((name, now))  # a milder value would gain even less
    return None


def _kept_unless_it_breaks(runner: Runner, sources: Sources, guess: StandIns, trace: Trace, updates: int = 1) -> Trace:
    """Returns a run with the stand-ins that now hold."""
    after = runner.run(sources, runner.plan(updates=updates), guess, may_pause=True)
    if _breaks(after, trace):
        return trace
    runner.stand_ins = guess
    return after


def _lighter(now: StandIns, trace: Trace, excess: float) -> Iterator[tuple[str, int]]:
    """Fields of the stand-ins with new values: the best guess first, then milder ones."""
    if excess <= 1:
        return
    caps = [2**power for power in range(1, 16) if 2**power < trace.batch]

    def batches(by: float) -> list[tuple[str, int]]:
        fitting = max((cap for cap in caps if cap <= trace.batch / by), default=SMALLEST_BATCH)
        return [("batch", cap) for cap in caps if cap >= fitting]

    if excess > TOO_SLOW_TO_TRY_MORE:
        yield from batches(excess / GAIN_BY_THINNING)[:1]
    if trace.has_wide_linears:
        yield "blocks", True
    if trace.can_thin:
        yield from batches(excess / GAIN_BY_THINNING) if excess > GAIN_BY_THINNING else []
        yield "thin", True
    yield from batches(excess)
    if excess <= WORTH_SHRINKING:
        return
    if trace.names_long_clips:
        yield "clips", True
    if trace.names_many_layers:
        yield "shallow", True
    if trace.names_wide_layers:
        yield "narrow", True
    if now.clips:  # what looks like an image is a spectrogram, which must fit its sound
        return
    side = trace.side or max(trace.sizes, default=0)
    factors = [each for each in (8, 4, 2) if side // each >= SMALLEST_SIDE and each**2 < 2 * excess]
    yield from (("shrink", now.shrink * each) for each in factors if trace.side // (now.shrink * each) >= SMALLEST_SIDE)
    # For a script that sizes its layers by a setting, or has no loader.
    if now.shrink == 1 and any(side <= each <= 2 * side for each in trace.sizes):
        yield from (("resize", now.resize * each) for each in factors)
        if not factors and excess > TOO_SLOW_FOR_A_TREND and side >= SMALLEST_SIDE:  # as a patch that is enlarged
            yield "resize", now.resize * 2


def _breaks(after: Trace, before: Trace) -> bool:
    """Whether it fails on a line that had run well, or before it has got as far."""
    if after.ending.kind != "error":
        return not after.clock and after.ending.kind != "paused"
    stack = after.stack(after.ending.site)
    if stack and stack == before.stack(before.ending.site):
        if before.ending.kind == "error":
            return after.ending.error != before.ending.error
        return any(before.stack(site) == stack for site, _ in before.losses)  # it paused just before this backward pass
    return all(span.line in before.lines.get(span.path, ()) for span in stack[-1:]) or not after.losses
