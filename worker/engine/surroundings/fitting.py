"""Gets a script past what it lacks here."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable

from rewriter.sources import Sources
from worker.checks.runs import WANTED_UPDATES
from worker.engine.runner import Runner
from worker.engine.surroundings import (
    candidates,
    error_shapes,
    missing_files,
    packages,
    readers,
    record_shapes,
    shapes,
    starving,
)
from worker.engine.surroundings.candidates import UNTIMED_BATCH
from worker.engine.surroundings.guess import Guess
from worker.engine.surroundings.pacing import (
    FEWEST_BATCHES,
    FEWEST_SAMPLES,
    MOST_BATCHES,
    MOST_SAMPLES,
    SMALLEST_BATCH,
    SMALLEST_SIDE,
    fit_to_time,
    sized,
)
from worker.stand_ins import StandIns
from worker.trace import Trace

MOST_ROWS = 4 * MOST_SAMPLES  # of made-up arrays, which cost less than files
UNTIMED_SHRINK = 4
SHARE_AFTER_DIVERGING = 0.1
GUESSES_FOR_ONE_ERROR = 24
CORRECTIONS_FOR_ONE_ERROR, CORRECTIONS_OF_ONE_GUESS = 6, 2
GUESSES_AFTER_A_TIMEOUT = 2
GUESSING_ENDS_AT = 0.5  # of the job's time
GUESSING_FOR_ONE_ERROR = 0.15

_ASKS_GIT = re.compile(r"InvalidGitRepository|not a git repository|CalledProcessError Command '(\[')?git\b")
_CAN_BE_MENDED = ("error", "exit_error", "exit", "finished")


def meet_plain_need(runner: Runner, sources: Sources, trace: Trace) -> bool:
    """Changes `runner.stand_ins` where the run leaves no doubt. Returns whether to run again."""
    ending, now, given = trace.ending, runner.stand_ins, runner.setup.settings.data
    if trace.worker and not (now.worker or trace.losses) and ending.kind in ("paused", "timeout", "finished", "exit"):
        runner.stand_ins = now.changed(worker=trace.worker)
    elif trace.has_huge_batch and not now.batch:
        is_in_the_images = 0 < trace.batch <= UNTIMED_BATCH
        runner.stand_ins = sized(now.changed(batch=UNTIMED_BATCH, thin=now.thin or is_in_the_images), UNTIMED_BATCH)
    elif ending.kind == "paused":
        fit_to_time(runner, sources, trace)
    elif ending.kind == "timeout" and trace.evaluates_first:
        runner.stand_ins = now.changed(short_epochs=True, brief_evaluation=True)
    elif ending.kind == "timeout" and trace.has_large_counts and not trace.clock:
        runner.stand_ins = now.changed(fewer=True)
    elif ending.kind == "timeout" and now.samples and trace.has_made_up_data and not (trace.losses or trace.side):
        runner.stand_ins = now.changed(samples=None)  # it may draw until no two samples are alike
    elif ending.kind == "timeout" and _may_be_evaluating(now, trace) and not now.short_epochs:
        runner.stand_ins = now.changed(short_epochs=True)  # a real list may name hundreds of files to evaluate
    elif _lacks_a_whole_batch(now, trace):
        runner.stand_ins = sized(now.changed(batch=FEWEST_SAMPLES), FEWEST_SAMPLES)
    elif _may_have_empty_epochs(trace) and guess_at_need(runner, sources, trace):
        pass
    elif trace.out_of_memory or ending.kind == "memory" or (trace.batch and _is_too_slow(now, trace)):
        runner.stand_ins = _much_lighter(runner, sources, trace)
        return runner.stand_ins != now
    elif ending.kind == "error" and now.cuda == "off" and candidates.needs_cuda(trace):
        runner.stand_ins = now.changed(cuda="mapped")
    elif ending.kind == "error" and (readable := readers.in_their_formats(now, given, trace, sources)) != now:
        runner.stand_ins = readable
    elif _was_cut_too_short(now, trace) and (whole := now.changed(short_epochs=False)) not in runner.discarded:
        runner.discarded.add(whole)
        runner.stand_ins = whole
    elif ending.by_itself and trace.has_made_up_data and now.samples and 0 < trace.clock < WANTED_UPDATES:
        if now.is_enlarged and trace.epoch == 1 and trace.batch > FEWEST_SAMPLES and not now.batch:
            runner.stand_ins = now.changed(batch=FEWEST_SAMPLES)  # its files have a fixed size, and fill no batch
            return True
        if now.samples >= MOST_SAMPLES or now.is_enlarged:
            return False
        # Its few epochs are over too soon. More data is tried once.
        samples = now.samples * math.ceil(1.5 * WANTED_UPDATES / trace.clock)
        if trace.batch > now.samples and all("*" not in data.path for data in now.data):  # no batch was full
            samples = max(samples, min(trace.batch * WANTED_UPDATES // trace.clock, MOST_ROWS))
        larger = shapes.with_a_folder_for_each_sample(now, given, trace)
        if now.batch and trace.epoch <= now.batch and len(trace.lowered_batches) > 1:  # one may be the size of an epoch
            larger = larger.changed(uneven=((trace.lowered_batches[-1], now.batch * MOST_BATCHES + 1),))
        runner.stand_ins = larger.changed(samples=samples, is_enlarged=True)
    elif _may_have_selected_nothing(trace) and not now.empty_means:
        runner.stand_ins = now.changed(empty_means=True)
    elif ending.kind == "not_finite" and trace.clock and now.step_share == 1 and trace.lowered_batches:
        runner.stand_ins = now.changed(step_share=SHARE_AFTER_DIVERGING)
    elif trace.clock and (with_a_folder := missing_files.with_its_output_folder(now, trace)) != now:
        runner.stand_ins = with_a_folder
    elif not (now.history or ending.well) and _ASKS_GIT.search(f"{ending.error} {ending.message}"):
        runner.stand_ins = now.changed(history=True)
    elif (importable := packages.for_the_error(now, trace, sources)) != now:
        runner.stand_ins = importable
    else:
        return False
    return True


def _much_lighter(runner: Runner, sources: Sources, trace: Trace) -> StandIns:
    """For a run that could not be timed. A killed one sends no findings, so the source has to say what could help."""
    now, was_killed = runner.stand_ins, not trace.lines
    cap = max(trace.batch // 8, SMALLEST_BATCH) if trace.batch else UNTIMED_BATCH
    cap = SMALLEST_BATCH if was_killed and now.batch == UNTIMED_BATCH and now.shrink > 1 else cap
    can_cap = trace.batch > cap if trace.batch else candidates.mentions(runner, sources, b"batch_size")
    has_images = candidates.mentions(runner, sources, b"conv2d") if was_killed else trace.side > SMALLEST_SIDE
    if can_cap and not (now.batch and now.batch <= cap):
        now = sized(now.changed(batch=cap), cap)
        if not was_killed:
            return now
    now = now.changed(shrink=max(now.shrink, UNTIMED_SHRINK)) if has_images and not trace.clock else now
    if not was_killed or now != runner.stand_ins:
        return now
    return now.changed(fewer=not now.needs_its_counts, shallow=True)


def guess_at_need(runner: Runner, sources: Sources, trace: Trace) -> bool:
    """For a run that failed: tries other stand-ins, and keeps the first with which the script gets further."""
    now, given = runner.stand_ins, runner.setup.settings.data
    if trace.ending.kind == "not_finite":
        return _try(runner, sources, trace, candidates.for_a_finite_loss(now, given, trace))
    if _may_have_empty_epochs(trace):
        lacking = itertools.islice(missing_files.guesses(now, given, trace, sources), GUESSES_AFTER_A_TIMEOUT)
        return _try(runner, sources, trace, (Guess(each, False) for each in lacking))
    if trace.ending.kind not in _CAN_BE_MENDED or (trace.ending.by_itself and trace.clock):
        return False
    if error_shapes.comes_of_any_sentences(now, trace):
        return False
    is_overdue = starving.is_overdue(now, given) and not missing_files.is_one_of_a_set(now, given, trace)
    is_overdue = is_overdue and not any(error_shapes.from_the_error(now, given, trace))
    ways = [candidates.for_an_error(runner, sources, trace), starving.guesses(now, given, trace, sources)]
    return any(_try(runner, sources, trace, way) for way in (ways[::-1] if is_overdue else ways))


def _try(runner: Runner, sources: Sources, trace: Trace, offered: Iterable[Guess]) -> bool:
    now, guesses = runner.stand_ins, dict[StandIns, Guess]()
    for guess in offered:
        if guess.stand_ins != now and guess.stand_ins not in runner.discarded:
            guesses.setdefault(guess.stand_ins, guess)
    ends_at = min(GUESSING_ENDS_AT, runner.time_spent + GUESSING_FOR_ONE_ERROR)
    pending, corrections_left = list(guesses.values())[:GUESSES_FOR_ONE_ERROR], CORRECTIONS_FOR_ONE_ERROR
    while pending and runner.time_spent <= ends_at:
        guess = pending.pop(0)
        runner.announce("trace", "Trying stand-ins for what the script lacks")
        after = runner.trial(sources, guess.stand_ins, trace.clock + guess.lookahead)
        is_past_it = after.ending.kind == "memory" and guess.is_telling(after)  # the killed run says no more
        if is_past_it or guess.helped(trace, after):
            runner.discarded.add(now)
            runner.stand_ins = guess.stand_ins
            runner.pace = max(runner.pace, after.pace) if runner.is_fitted else runner.pace
            if after.ending.kind in ("paused", "memory"):
                meet_plain_need(runner, sources, after)
            return True
        corrected = [each for each in _corrected(runner, sources, guess, trace, after) if each.stand_ins not in guesses]
        pending[:0] = corrected = corrected[: min(corrections_left, CORRECTIONS_OF_ONE_GUESS)]
        guesses |= {each.stand_ins: each for each in corrected}
        corrections_left -= len(corrected)
    return False


def _corrected(runner: Runner, sources: Sources, guess: Guess, before: Trace, after: Trace) -> Iterable[Guess]:
    """A new file may be read before the place that failed, and cause an error there that says what it lacks."""
    added = {data.path for data in guess.stand_ins.data} - {data.path for data in runner.stand_ins.data}
    if added and after.ending.kind == "error" and after.ending.message != before.ending.message:
        settled = (*runner.setup.settings.data, *runner.stand_ins.data)
        reread = missing_files.as_they_are_read(guess.stand_ins, settled, after, sources)
        others = itertools.chain(
            itertools.islice(reread, 1),
            error_shapes.from_the_error(guess.stand_ins, settled, after),
            record_shapes.from_the_error(guess.stand_ins, settled, after, sources),
        )
        yield from (guess._replace(stand_ins=each) for each in others)


def _lacks_a_whole_batch(now: StandIns, trace: Trace) -> bool:
    """A loader that drops its last batch then gives none, and the script runs through its epochs."""
    is_idle = trace.ending.kind in ("finished", "exit", "timeout") and not (trace.losses or trace.side or now.batch)
    return candidates.has_sample_files(now) and is_idle and trace.batch > (now.samples or math.inf)


def _was_cut_too_short(now: StandIns, trace: Trace) -> bool:
    """All its training may be one pass over a set that claims to be endless."""
    is_cut = now.short_epochs and "epoch" in trace.stand_in_kinds
    return is_cut and trace.ending.by_itself and 0 < trace.clock <= FEWEST_BATCHES


def _may_have_selected_nothing(trace: Trace) -> bool:
    """A NaN that leaves the weights finite has reached no gradient. Without a stand-in, it is the script's own."""
    is_stood_in = not trace.stand_in_kinds.isdisjoint(("data", "dataset", "weights", "batch"))
    return trace.ending.kind == "not_finite" and trace.weights_finite and is_stood_in


def _is_too_slow(now: StandIns, trace: Trace) -> bool:
    """A lone worker that has made a backward pass, and no update, is waiting for the process that makes them."""
    return trace.ending.kind == "timeout" and not (now.worker and trace.losses and not trace.clock)


def _may_be_evaluating(now: StandIns, trace: Trace) -> bool:
    """Some scripts evaluate before they train, which takes long on a set of the true size."""
    return trace.has_made_up_data and bool(trace.clock or (trace.side and now.samples is None))


def _may_have_empty_epochs(trace: Trace) -> bool:
    return trace.ending.kind == "timeout" and not (trace.losses or trace.side or trace.has_made_up_data)
