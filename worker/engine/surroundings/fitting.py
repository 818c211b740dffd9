"""Gets a script past what it lacks here."""

from __future__ import annotations

import itertools
import math
import re
from collections.abc import Iterable

from rewriter.sources import Sources
from worker.checks.runs import WANTED_UPDATES
from worker.engine.runner import Runner
from worker.engine.surroundings import missing_files, shapes
from worker.engine.surroundings.pacing import MOST_SAMPLES, SMALLEST_BATCH, fit_to_time, sized
from worker.stand_ins import StandIns
from worker.trace import Trace

BATCH_AFTER_A_KILL = 4
GUESSES_FOR_ONE_ERROR = 24
GUESSING_ENDS_AT = 0.5  # of the job's time
GUESSING_FOR_ONE_ERROR = 0.15
LONG_RUN = 0.2  # of a run's time limit

_NEEDS_CUDA = re.compile(r"NVIDIA|CUDA|torch\.cuda|cuda_\w+|cuDNN")
_CAN_BE_MENDED = ("error", "exit_error", "exit", "finished")


def meet_plain_need(runner: Runner, sources: Sources, trace: Trace) -> bool:
    """Changes `runner.stand_ins` where the run leaves no doubt. Returns whether to run again."""
    ending, now = trace.ending, runner.stand_ins
    if ending.kind == "paused":
        fit_to_time(runner, sources, trace)
    elif trace.out_of_memory or ending.kind == "memory" or (ending.kind == "timeout" and trace.batch):
        cap = max(trace.batch // 8, SMALLEST_BATCH) if trace.batch else BATCH_AFTER_A_KILL
        # A killed run sends no findings, so then the source has to say whether a cap could help.
        can_help = trace.batch > cap if trace.batch else _mentions(runner, sources, b"batch_size")
        if not can_help or (now.batch and now.batch <= cap):
            return False
        runner.stand_ins = sized(now.changed(batch=cap), cap)
    elif ending.kind == "error" and now.cuda == "off" and _NEEDS_CUDA.search(ending.message):
        runner.stand_ins = now.changed(cuda="mapped")
    elif ending.by_itself and trace.has_made_up_data and now.samples and 0 < trace.clock < WANTED_UPDATES:
        if now.samples >= MOST_SAMPLES or now in runner.discarded:
            return False
        # Its few epochs are over too soon. More data is tried once.
        runner.stand_ins = now.changed(samples=now.samples * math.ceil(1.5 * WANTED_UPDATES / trace.clock))
        runner.discarded.add(runner.stand_ins)
    elif ending.unimportable == "gym" and not now.old_gym:  # Gymnasium may be there
        runner.stand_ins = now.changed(old_gym=True)
    elif ending.unimportable and ending.unimportable not in now.absent and not _is_own(sources, ending.unimportable):
        runner.stand_ins = now.changed(absent=(*now.absent, ending.unimportable))
    else:
        return False
    return True


def guess_at_need(runner: Runner, sources: Sources, trace: Trace) -> bool:
    """For a run that failed: tries other stand-ins, and keeps the first with which the script gets further."""
    if trace.ending.kind not in _CAN_BE_MENDED or (trace.ending.by_itself and trace.clock):
        return False
    now, given = runner.stand_ins, runner.setup.settings.data
    files = list(missing_files.guesses(now, given, trace, sources))
    aimed = list(shapes.from_the_error(now, given, trace))
    blind = [*_other_settings(runner, sources, trace), *shapes.others(now, given, trace)]
    if trace.clock and trace.seconds > LONG_RUN * runner.limits.run_seconds:  # the data has served so far
        blind = []
    blind[:0] = _uncapped(runner, trace)
    candidates = dict.fromkeys([*files, *aimed, *blind])
    # Where the error names the cause, another error on the same line is progress too.
    aimed += files[:3] if any(miss.path in trace.ending.message for miss in trace.misses) else []
    is_about_a_file = _is_about_a_file(trace, sources)
    ends_at = min(GUESSING_ENDS_AT, runner.time_spent + GUESSING_FOR_ONE_ERROR)
    untried = (guess for guess in candidates if guess != now and guess not in runner.discarded)
    for guess in itertools.islice(untried, GUESSES_FOR_ONE_ERROR):
        if runner.time_spent > ends_at:
            break
        runner.announce("trace", "Trying stand-ins for what the script lacks")
        after = runner.trial(sources, guess, trace.clock + 4)
        # Data is often loaded and sent to the GPU on one line.
        is_telling = guess in aimed or (guess in files and bool(_NEEDS_CUDA.search(after.ending.message)))
        goes_on = _reach(after) >= _reach(trace) if is_telling else _reach(after) > _reach(trace)
        # A longer epoch only puts an error off, and a file that the script can do without leads round it.
        may_evade = not is_about_a_file if guess in files else bool(trace.clock)
        if may_evade and not _ran_the_failing_line(after, trace):
            continue
        if goes_on and _how_it_ended(after) != _how_it_ended(trace):
            runner.discarded.add(now)
            runner.stand_ins = guess
            if after.ending.kind == "paused":
                fit_to_time(runner, sources, after)
            return True
    return False


def _uncapped(runner: Runner, trace: Trace) -> Iterable[StandIns]:
    """For a script that takes smaller batches in training, and not in what comes later."""
    now, kinds = runner.stand_ins, {key.partition(":")[0] for key in trace.stand_ins}
    if "shrink" in kinds:
        yield now.changed(shrink=1)
    if "batch" in kinds and trace.ending.error in ("RuntimeError", "ValueError", "IndexError"):
        yield now.changed(batch=runner.setup.settings.budget.batch_size)


def _other_settings(runner: Runner, sources: Sources, trace: Trace) -> Iterable[StandIns]:
    now = runner.stand_ins
    if not trace.clock and _mentions(runner, sources, b"import gym"):
        yield now.changed(old_gym=True)
    if trace.asked_for_cuda and now.cuda != "claimed":
        yield now.changed(cuda="claimed")
    if trace.has_made_up_data and not trace.clock:
        yield sized(now, trace.batch)
        yield now.changed(samples=None)  # it may count on the true size


def _is_about_a_file(trace: Trace, sources: Sources) -> bool:
    """Whether the run ended as scripts do on purpose when a file is missing, so that this line need not run again."""
    ending = trace.ending
    lines = (sources.line(span.path, span.line) for span in trace.stack(ending.site)[-1:])
    on_purpose = ending.kind != "error" or any(line.lstrip().startswith(("raise", "assert")) for line in lines)
    return on_purpose or any(miss.path in ending.message for miss in trace.misses)


def _ran_the_failing_line(after: Trace, before: Trace) -> bool:
    stack = before.stack(before.ending.site)
    return bool(stack) and all(span.line in after.lines.get(span.path, ()) for span in stack)


def _reach(trace: Trace) -> tuple[int, int]:
    return trace.clock, sum(map(len, trace.lines.values()))


def _how_it_ended(trace: Trace) -> object:
    return trace.ending.kind, trace.ending.message, trace.stack(trace.ending.site), trace.clock


def _is_own(sources: Sources, name: str) -> bool:
    """A module of the project's that cannot be found is the project's fault."""
    stem = re.split(r"[.:]", name)[0]
    return stem.isidentifier() and any(any(sources.root.rglob(each)) for each in (f"{stem}.py", f"{stem}/__init__.py"))


def _mentions(runner: Runner, sources: Sources, text: bytes) -> bool:
    return any(text in (sources.read(path) or b"").lower() for path in runner.paths)
