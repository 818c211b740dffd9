"""Other stand-ins to try for a run that failed, each with the rule by which its trial is judged."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

from worker.stand_ins import StandIns
from worker.trace import Trace

LINES_OF_A_TEST = 2


class Guess(NamedTuple):
    stand_ins: StandIns
    # A longer epoch only puts an error off, and a file that the script can do without leads round it.
    may_evade: bool
    # Whether the way that the trial ends is progress, even on the line that failed before.
    is_telling: Callable[[Trace], bool] = lambda _: False
    lookahead: int = 4  # updates that the trial makes beyond the failure

    def helped(self, before: Trace, after: Trace) -> bool:
        got_to_train = after.worker and after.ending.kind == "paused"  # in another process, whose lines go unseen
        if got_to_train or (after.launches and not before.launches) or _ran_through_without_data(before, after):
            return True
        if _has_its_first_batch(before, after):
            return True
        if self.may_evade and not _ran_the_failing_line(after, before):
            return False
        if _reach(after) >= _reach(before) and _looks_for_the_next_file(before, after):
            return True
        goes_on = _reach(after) > _reach(before) or (_reach(after) == _reach(before) and self.is_telling(after))
        return goes_on and _how_it_ended(after) != _how_it_ended(before)


class Harmless(Guess):
    """It costs nothing to keep, so a trial that pauses to be fitted before it has shown anything counts for it."""

    def helped(self, before: Trace, after: Trace) -> bool:
        return after.ending.kind == "paused" or super().helped(before, after)


class OfAVariable(Guess):
    """With it set, the lines that handled its lack no longer run, so fewer lines may be progress."""

    def helped(self, before: Trace, after: Trace) -> bool:
        is_past_it = before.ending.error == "NameError" != after.ending.error and _ran_the_failing_line(after, before)
        return is_past_it or super().helped(before, after)


def always(_: Trace) -> bool:
    """For a guess that the error itself points to: any other ending is progress."""
    return True


def _ran_the_failing_line(after: Trace, before: Trace) -> bool:
    stack = before.stack(before.ending.site)
    return bool(stack) and all(span.line in after.lines.get(span.path, ()) for span in stack)


def _ran_through_without_data(before: Trace, after: Trace) -> bool:
    """Its epochs were empty, so it got to an error that lies beyond all its training."""
    listed = {miss.path for miss in before.misses if miss.how in ("list", "glob")}
    if before.clock or not listed - {miss.path for miss in after.misses}:
        return False
    if not after.clock:  # it may have paused at its first batch, or want a file that goes with each of these
        wants_more = any(miss.how == "read" and miss.path in after.ending.message for miss in after.misses)
        is_further = wants_more and not (before.ending.kind == "error" and _ran_the_failing_line(before, after))
        return (after.ending.kind == "paused" or is_further) and not before.side
    if before.ending.kind == "timeout":
        return True
    # The line where the two runs' stacks part: the error must come after the training, and not in its place.
    training = after.stack(after.losses[0][0]) if after.losses else ()
    pairs = zip(training, before.stack(before.ending.site), strict=False)
    trained, failed = next((pair for pair in pairs if pair[0][:2] != pair[1][:2]), (None, None))
    return bool(trained and failed and trained.path == failed.path and trained.line < failed.line)


def _has_its_first_batch(before: Trace, after: Trace) -> bool:
    """With a file that it lacked. It pauses there, on the line that failed, so it may have run no new one."""
    lacked, lacks = ({miss.path for miss in trace.misses if miss.how == "read"} for trace in (before, after))
    return after.has_huge_batch and not (before.side or before.losses) and bool(lacked - lacks)


def _looks_for_the_next_file(before: Trace, after: Trace) -> bool:
    """As in `exists(a) and exists(b)`, where making `a` changes nothing else."""
    was, now = ({miss.path: trace.innermost(miss.site) for miss in trace.misses} for trace in (before, after))
    found = [span for path in was.keys() - now.keys() for span in was[path]]
    missed = [span for path in now.keys() - was.keys() for span in now[path]]
    return any(a.path == b.path and 0 <= b.line - a.line <= LINES_OF_A_TEST for a in found for b in missed)


def _reach(trace: Trace) -> tuple[int, int]:
    return trace.clock, sum(map(len, trace.lines.values()))


def _how_it_ended(trace: Trace) -> object:
    return trace.ending.kind, trace.ending.message, trace.stack(trace.ending.site), trace.clock
