"""Gets a script past what it lacks here."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable
from functools import partial

from rewriter.sources import Sources
from worker.checks.runs import WANTED_UPDATES
from worker.engine.runner import Runner
from worker.engine.surroundings import (
    error_shapes,
    examples,
    missing_files,
    packages,
    readers,
    record_shapes,
    shapes,
    starving,
    variables,
)
from worker.engine.surroundings.guess import Guess, Harmless, OfAVariable, always
from worker.engine.surroundings.pacing import (
    ERRORS_OF_A_SIZE,
    FEWEST_BATCHES,
    FEWEST_SAMPLES,
    MOST_BATCHES,
    MOST_SAMPLES,
    SMALLEST_BATCH,
    SMALLEST_SIDE,
    fit_to_time,
    sized,
)
from worker.engine.surroundings.waiting import waits
from worker.stand_ins import Data, StandIns
from worker.trace import Trace

MOST_ROWS = 4 * MOST_SAMPLES  # of made-up arrays, which cost less than files
UNTIMED_BATCH = 4  # for a run that was killed, or too large to time
UNTIMED_SHRINK = 4
LARGEST_KEPT_BATCH = 128
ROUND_EPOCH = 256  # samples: DeiT's sampler, which many projects copy, rounds an epoch down to a multiple of this
HELD_OUT_COUNTS = (128, 1024)
SHARE_AFTER_DIVERGING = 0.1
GUESSES_FOR_ONE_ERROR = 24
CORRECTIONS_FOR_ONE_ERROR, CORRECTIONS_OF_ONE_GUESS = 6, 2
NAMED_FILE_GUESSES = 3  # those for the file that the error names come first
GUESSES_AFTER_A_TIMEOUT = 2
GUESSING_ENDS_AT = 0.5  # of the job's time
GUESSING_FOR_ONE_ERROR = 0.15
LONG_RUN = 0.2  # of a run's time limit

_NEEDS_CUDA = re.compile(r"NVIDIA|CUDA|torch\.cuda|cuda_\w+|cuDNN|Invalid device id")
_ASKS_GIT = re.compile(r"InvalidGitRepository|not a git repository|CalledProcessError Command '(\[')?git\b")
_OF_A_TYPE = re.compile(r"Expected dtype|scalar type|Input type|must be tuple of ints")
_CUTS_FAR_IN = re.compile(r"\[\s*\d{4,}\s*:")
_OF_TOO_FEW = ("StopIteration", "IndexError", "ValueError", "ZeroDivisionError")
_OF_AN_UNSET_NAME = ("NameError", "UnboundLocalError")
_AFTER_AN_EMPTY_EPOCH = ("ZeroDivisionError", "StopIteration", *_OF_AN_UNSET_NAME)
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
    elif trace.out_of_memory or ending.kind == "memory" or (ending.kind == "timeout" and trace.batch):
        runner.stand_ins = _much_lighter(runner, sources, trace)
        return runner.stand_ins != now
    elif ending.kind == "error" and now.cuda == "off" and _needs_cuda(trace):
        runner.stand_ins = now.changed(cuda="mapped")
    elif ending.kind == "error" and (readable := readers.in_their_formats(now, given, trace, sources)) != now:
        runner.stand_ins = readable
    elif ending.by_itself and trace.has_made_up_data and now.samples and 0 < trace.clock < WANTED_UPDATES:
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
    can_cap = trace.batch > cap if trace.batch else _mentions(runner, sources, b"batch_size")
    has_images = _mentions(runner, sources, b"conv2d") if was_killed else trace.side > SMALLEST_SIDE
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
        return _try(runner, sources, trace, _for_a_finite_loss(now, given, trace))
    if _may_have_empty_epochs(trace):
        lacking = itertools.islice(missing_files.guesses(now, given, trace, sources), GUESSES_AFTER_A_TIMEOUT)
        return _try(runner, sources, trace, (Guess(each, False) for each in lacking))
    if trace.ending.kind not in _CAN_BE_MENDED or (trace.ending.by_itself and trace.clock):
        return False
    if error_shapes.comes_of_any_sentences(now, trace):
        return False
    is_overdue = starving.is_overdue(now, given) and not missing_files.is_one_of_a_set(now, given, trace)
    is_overdue = is_overdue and not any(error_shapes.from_the_error(now, given, trace))
    ways = [_guesses(runner, sources, trace), starving.guesses(now, given, trace, sources)]
    return any(_try(runner, sources, trace, way) for way in (ways[::-1] if is_overdue else ways))


def _try(runner: Runner, sources: Sources, trace: Trace, candidates: Iterable[Guess]) -> bool:
    now, guesses = runner.stand_ins, dict[StandIns, Guess]()
    for guess in candidates:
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


def _for_a_finite_loss(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterable[Guess]:
    if trace.clock <= 1:
        yield from (Guess(each, False, always) for each in shapes.for_a_finite_loss(now, given, trace))
        if _knows_true_sizes(trace):  # a rare class that the script thins out may have no sample left
            yield Harmless(now.changed(samples=None), False, always)
    yield Harmless(shapes.as_large_as_photos(now, given, trace), False, lookahead=MOST_BATCHES)


def _guesses(runner: Runner, sources: Sources, trace: Trace) -> Iterable[Guess]:
    """Likeliest first."""
    now, given, has_trained = runner.stand_ins, runner.setup.settings.data, bool(trace.clock)
    directory = runner.setup.command.directory
    if (module := trace.ending.unimportable).isidentifier():
        yield Guess(variables.with_an_import_path(now, module, runner.spec.entry, sources, directory), False, always)
    for pair in filter(None, (examples.near(miss, sources.root, directory) for miss in trace.misses[-1:])):
        if examples.is_its_own(pair):
            yield Guess(now.changed(examples=(*now.examples, pair)), False, always)
    insists_on_a_gpu = trace.asked_for_cuda and readers.fails_just_after("is_available", trace, sources)
    if insists_on_a_gpu and now.cuda in ("off", "mapped"):
        yield Guess(now.changed(cuda="claimed"), False, always)
    if trace.ending.message.endswith("object has no attribute 'module'"):  # it wraps its model only for several
        yield Guess(now.changed(cuda="several"), False, always)
    is_named = any(miss.path in trace.ending.message for miss in trace.misses)
    is_about_a_file = is_named or _ends_for_lack_of_a_file(trace, sources)
    yield from (OfAVariable(each, False, always) for each in variables.guesses(now, trace, sources, directory))
    reread = missing_files.as_they_are_read(now, given, trace, sources) if not is_named else ()
    yield from (Guess(each, False) for each in reread)
    is_news = partial(error_shapes.is_another_mismatch, trace)
    yield from (Guess(each, has_trained, is_news) for each in error_shapes.from_the_error(now, given, trace))
    yield from (Guess(each, has_trained, is_news) for each in record_shapes.from_the_error(now, given, trace, sources))
    for at, files in enumerate(missing_files.guesses(now, given, trace, sources)):
        # Data is often loaded and sent to the GPU on one line.
        yield Guess(files, not is_about_a_file, always if is_named and at < NAMED_FILE_GUESSES else _needs_cuda)
    yield from (Guess(each, has_trained) for each in shapes.for_unread_files(now, given, trace))
    yield from (Guess(each, False) for each in missing_files.with_other_names(now, given, trace, sources))
    yield from (Guess(each, False) for each in missing_files.with_other_names_in_lists(now, given, trace, sources))
    if has_trained and trace.ending.error == "IndexError":
        yield Guess(shapes.as_large_as_photos(now, given, trace), True)
    if has_trained and trace.has_made_up_data and now.samples and trace.ending.error in _OF_TOO_FEW:
        # It may cut its set for validation out at a fixed place. The epoch must still end within the trial.
        code = (sources.line(path, line) for path, lines in trace.lines.items() for line in lines)
        kind = Harmless if _knows_true_sizes(trace) and any(map(_CUTS_FAR_IN.search, code)) else Guess
        yield kind(now.changed(samples=None, short_epochs=True), True, lookahead=MOST_BATCHES)
    if has_trained and trace.has_made_up_data and trace.ending.error in _OF_AN_UNSET_NAME:
        # The small set ended before the first evaluation, which would have set it.
        periodic = {test for wait in waits([(sources, trace.lines)]) if wait.is_periodic for test in wait.tests}
        yield Guess(now.changed(hurried=tuple(sorted({*now.hurried, *periodic}))), True)
    if now.samples and trace.ending.error == "StopIteration" and _knows_true_sizes(trace):
        yield Harmless(now.changed(samples=None), True)  # it counts on them
    if _has_had_no_batch(trace) and (classed := shapes.with_many_classes(now, given)) != now:
        cap = min(trace.batch, shapes.CLASSES_TO_SAMPLE // 2)
        yield Guess(sized(classed.changed(batch=cap), cap), False, always)
    if _has_had_no_batch(trace) and _has_sample_files(now):
        cap = min(trace.batch, UNTIMED_BATCH)
        yield Guess(sized(now.changed(batch=cap, fewest_samples=ROUND_EPOCH), cap), False, always)
    if trace.ending.message.endswith("but got num_samples=0"):
        yield Guess(shapes.with_classes_to_pick_from(now, given), False)
    blind = [*_uncapped(runner, trace), *_with_more_held_out(now, trace)]
    if not has_trained or trace.seconds <= LONG_RUN * runner.limits.run_seconds:  # else the data has served so far
        settings = [*_other_settings(runner, sources, trace)]
        others = [] if trace.ending.is_about_an_interface else [*shapes.others(now, given, trace)]
        # Once images have been loaded, their size is a likelier cause than their number, and far cheaper to try.
        large = [each for each in settings if trace.side and each.samples is None]
        blind += [*(each for each in settings if each not in large), *others, *large]
    yield from (Guess(each, has_trained, partial(error_shapes.fits_better_now, trace)) for each in blind)


def _has_sample_files(now: StandIns) -> bool:
    return any(data.kind not in ("folder", "weights") for data in now.data)


def _lacks_a_whole_batch(now: StandIns, trace: Trace) -> bool:
    """A loader that drops its last batch then gives none, and the script runs through its epochs."""
    is_idle = trace.ending.kind in ("finished", "exit", "timeout") and not (trace.losses or trace.side or now.batch)
    return _has_sample_files(now) and is_idle and trace.batch > (now.samples or math.inf)


def _may_have_selected_nothing(trace: Trace) -> bool:
    """A NaN that leaves the weights finite has reached no gradient. Without a stand-in, it is the script's own."""
    is_stood_in = not trace.stand_in_kinds.isdisjoint(("data", "dataset", "weights", "batch"))
    return trace.ending.kind == "not_finite" and trace.weights_finite and is_stood_in


def _may_be_evaluating(now: StandIns, trace: Trace) -> bool:
    """Some scripts evaluate before they train, which takes long on a set of the true size."""
    return trace.has_made_up_data and bool(trace.clock or (trace.side and now.samples is None))


def _may_have_empty_epochs(trace: Trace) -> bool:
    return trace.ending.kind == "timeout" and not (trace.losses or trace.side or trace.has_made_up_data)


def _has_had_no_batch(trace: Trace) -> bool:
    """What follows an empty epoch divides by its length, or reads a variable that it would have set."""
    return bool(trace.batch) and not (trace.losses or trace.side) and trace.ending.error in _AFTER_AN_EMPTY_EPOCH


def _knows_true_sizes(trace: Trace) -> bool:
    return trace.stand_in_kinds & {"data", "dataset"} == {"dataset"}


def _needs_cuda(trace: Trace) -> bool:
    return bool(_NEEDS_CUDA.search(trace.ending.message))


def _with_more_held_out(now: StandIns, trace: Trace) -> Iterable[StandIns]:
    """For a script that takes so many samples to show. More for training would only put an error off."""
    is_a_size = trace.clock and trace.ending.error == "RuntimeError"
    if trace.has_made_up_data and now.samples and (is_a_size or trace.ending.error in _OF_TOO_FEW):
        yield from (now.changed(held_out=count) for count in HELD_OUT_COUNTS if count > (now.held_out or 0))


def _uncapped(runner: Runner, trace: Trace) -> Iterable[StandIns]:
    """For a script that takes smaller batches in training, and not in what comes later."""
    now, kinds = runner.stand_ins, trace.stand_in_kinds
    if "shrink" in kinds:
        yield now.changed(shrink=1)
    if "blocks" in kinds and trace.ending.error in ERRORS_OF_A_SIZE:
        yield now.changed(blocks=False)
    if trace.ending.error in ("RuntimeError", "ValueError", "IndexError", "AssertionError", "KeyError"):
        yield from (now.changed(**{kind: False}) for kind in ("narrow", "shallow") if kind in kinds)
    if "thin" in kinds and trace.ending.error == "RuntimeError":
        yield now.changed(thin=False)
    if "resize" in kinds:
        yield now.changed(resize=1)
    if "fewer" in kinds and trace.ending.error != "TypeError":  # with the true counts, a run may take all its time
        yield now.changed(fewer=False, needs_its_counts=True)
    if "epoch" in kinds and now.brief_evaluation:
        yield now.changed(brief_evaluation=False)
    if "epoch" in kinds:
        yield now.changed(short_epochs=False)
    if "batch" in kinds and now.batch and trace.ending.error in ERRORS_OF_A_SIZE:
        thin = now.thin or trace.can_thin  # to make up for the time
        largest = runner.setup.settings.budget.batch_size
        asked = max(trace.lowered_batches, default=1)
        # An evaluation may count on its own batch, in whole ones, while the training takes any.
        for size in trace.lowered_batches[:2] if trace.clock and len(trace.lowered_batches) > 1 else ():
            if size <= (largest or LARGEST_KEPT_BATCH):
                yield now.changed(uneven=((size, size),), held_out=2 * size)
        for batch in sorted({min(each, asked, largest or asked) for each in (4 * now.batch, 16 * now.batch, asked)}):
            yield sized(now.changed(batch=batch, thin=thin), batch, trace.epoch or FEWEST_BATCHES)


def _other_settings(runner: Runner, sources: Sources, trace: Trace) -> Iterable[StandIns]:
    now = runner.stand_ins
    if not trace.clock and _mentions(runner, sources, rb"\b(import|from)\b[^#\n]*\bgym", trace.lines):
        yield now.changed(old_gym=True)
    if trace.asked_for_cuda and now.cuda in ("off", "mapped"):
        yield now.changed(cuda="claimed")
    has_files = _has_sample_files(now)  # perhaps too few to read any
    is_no_count = error_shapes.has_wrong_rank(trace) or _OF_A_TYPE.search(trace.ending.message)
    if (has_files or trace.has_made_up_data) and not trace.clock and not is_no_count:
        yield sized(now, trace.batch)
        yield shapes.with_a_folder_for_each_sample(now, runner.setup.settings.data, trace)
        yield now.changed(samples=None)  # it may count on the true size


def _ends_for_lack_of_a_file(trace: Trace, sources: Sources) -> bool:
    """Whether it ended on purpose or in a download, as scripts do then. Such a line need not run again."""
    ending = trace.ending
    lines = (sources.line(span.path, span.line) for span in trace.ended_at)
    on_purpose = ending.kind != "error" or any(line.lstrip().startswith(("raise", "assert")) for line in lines)
    return on_purpose or missing_files.lacks_a_network(trace)


def _mentions(runner: Runner, sources: Sources, pattern: bytes, also_in: Iterable[str] = ()) -> bool:
    """`runner.paths` lacks what is imported through a changed `sys.path`."""
    return any(re.search(pattern, (sources.read(path) or b"").lower()) for path in {*runner.paths, *also_in})
