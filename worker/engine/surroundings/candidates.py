"""The other stand-ins that may get a failed run further, likeliest first."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import partial

from rewriter.sources import Sources
from worker.engine.runner import Runner
from worker.engine.surroundings import (
    error_shapes,
    examples,
    missing_files,
    readers,
    record_shapes,
    shapes,
    variables,
)
from worker.engine.surroundings.guess import Guess, Harmless, OfAVariable, always
from worker.engine.surroundings.pacing import (
    ERRORS_OF_A_SIZE,
    FEWEST_BATCHES,
    MOST_BATCHES,
    sized,
)
from worker.engine.surroundings.waiting import waits
from worker.stand_ins import Data, StandIns
from worker.trace import Trace

UNTIMED_BATCH = 4  # for a run that was killed, or too large to time
LARGEST_KEPT_BATCH = 128
ROUND_EPOCH = 256  # samples: DeiT's sampler, which many projects copy, rounds an epoch down to a multiple of this
HELD_OUT_COUNTS = (128, 1024)
NAMED_FILE_GUESSES = 3  # those for the file that the error names come first
LONG_RUN = 0.2  # of a run's time limit

_NEEDS_CUDA = re.compile(r"NVIDIA|CUDA|torch\.cuda|cuda_\w+|cuDNN|Invalid device id")
_OF_A_TYPE = re.compile(r"Expected dtype|scalar type|Input type|must be tuple of ints")
_CUTS_FAR_IN = re.compile(r"\[\s*\d{4,}\s*:")
_OF_TOO_FEW = ("StopIteration", "IndexError", "ValueError", "ZeroDivisionError")
_OF_AN_UNSET_NAME = ("NameError", "UnboundLocalError")
_AFTER_AN_EMPTY_EPOCH = ("ZeroDivisionError", "StopIteration", *_OF_AN_UNSET_NAME)


def for_a_finite_loss(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterable[Guess]:
    if trace.clock <= 1:
        yield from (Guess(each, False, always) for each in shapes.for_a_finite_loss(now, given, trace))
        if _knows_true_sizes(trace):  # a rare class that the script thins out may have no sample left
            yield Harmless(now.changed(samples=None), False, always)
    yield Harmless(shapes.as_large_as_photos(now, given, trace), False, lookahead=MOST_BATCHES)


def for_an_error(runner: Runner, sources: Sources, trace: Trace) -> Iterable[Guess]:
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
        yield Guess(files, not is_about_a_file, always if is_named and at < NAMED_FILE_GUESSES else needs_cuda)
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
    if has_trained and trace.has_made_up_data and _is_set_by_a_line_that_never_ran(trace, sources):
        # The small set ended before the first evaluation, which would have set it.
        periodic = {test for wait in waits([(sources, trace.lines)]) if wait.is_periodic for test in wait.tests}
        yield Guess(now.changed(hurried=tuple(sorted({*now.hurried, *periodic}))), False)
    if now.samples and trace.ending.error == "StopIteration" and _knows_true_sizes(trace):
        yield Harmless(now.changed(samples=None), True)  # it counts on them
    if _has_had_no_batch(trace) and (classed := shapes.with_many_classes(now, given)) != now:
        cap = min(trace.batch, shapes.CLASSES_TO_SAMPLE // 2)
        yield Guess(sized(classed.changed(batch=cap), cap), False, always)
    if _has_had_no_batch(trace) and has_sample_files(now):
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


def _is_set_by_a_line_that_never_ran(trace: Trace, sources: Sources) -> bool:
    name = re.search(r"'(\w+)'", trace.ending.message) if trace.ending.error in _OF_AN_UNSET_NAME else None
    return name is not None and any(
        number not in trace.lines.get(span.path, ()) and re.match(rf"[\w\s,]*\b{name[1]}\b[\w\s,]*=(?!=)", line)
        for span in trace.ended_at
        for number, line in enumerate(sources.lines(span.path), 1)
    )


def has_sample_files(now: StandIns) -> bool:
    return any(data.kind not in ("folder", "weights") for data in now.data)


def _has_had_no_batch(trace: Trace) -> bool:
    """What follows an empty epoch divides by its length, or reads a variable that it would have set."""
    return bool(trace.batch) and not (trace.losses or trace.side) and trace.ending.error in _AFTER_AN_EMPTY_EPOCH


def _knows_true_sizes(trace: Trace) -> bool:
    return trace.stand_in_kinds & {"data", "dataset"} == {"dataset"}


def needs_cuda(trace: Trace) -> bool:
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
        yield from (now.changed(**{kind: False}) for kind in ("narrow", "shallow", "clips") if kind in kinds)
    if "thin" in kinds and trace.ending.error == "RuntimeError":
        yield now.changed(thin=False)
    if "resize" in kinds:
        yield now.changed(resize=1)
    if "fewer" in kinds and trace.ending.error != "TypeError":  # with the true counts, a run may take all its time
        yield now.changed(fewer=False, needs_its_counts=True)
    if "epoch" in kinds and now.brief_evaluation:
        yield now.changed(brief_evaluation=False)
    elif "epoch" in kinds:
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
    if not trace.clock and mentions(runner, sources, rb"\b(import|from)\b[^#\n]*\bgym", trace.lines):
        yield now.changed(old_gym=True)
    if trace.asked_for_cuda and now.cuda in ("off", "mapped"):
        yield now.changed(cuda="claimed")
    has_files = has_sample_files(now)  # perhaps too few to read any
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


def mentions(runner: Runner, sources: Sources, pattern: bytes, also_in: Iterable[str] = ()) -> bool:
    """`runner.paths` lacks what is imported through a changed `sys.path`."""
    return any(re.search(pattern, (sources.read(path) or b"").lower()) for path in {*runner.paths, *also_in})
