"""Tries an edit with other options than the job's, and in later phases. A patch serves all of a script's uses."""

from __future__ import annotations

import contextlib
import shlex
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from rewriter import switches
from rewriter.sources import Sources
from worker.checks.runs import problem_of
from worker.engine.era import files_of
from worker.engine.matching import match_in_any_order_of_draws
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.engine.surroundings.waiting import waits
from worker.run_plan import Adjustment, RunPlan
from worker.stand_ins import StandIns
from worker.trace import Trace

OPTIONS_TRIED, PHASES_TRIED = 6, 2
UPDATES = 8
LONGEST_RUN = 0.05  # of a run's time limit
TRYING_ENDS_AT = 0.4  # of the job's time


class Variant(NamedTuple):
    label: str
    stand_ins: StandIns


def doubt(runner: Runner, before: Sources, trace: Trace, after: Sources, adjustment: Adjustment) -> str | None:
    """`trace` is of `before`, and `after` has matched it with this adjustment."""
    for variant in (*_with_options(runner, before, trace, after), *_in_later_phases(runner, before, trace, after)):
        if _may_run(runner, trace) and (difference := _difference(runner, variant, before, trace, after, adjustment)):
            return (
                f"The edit is right for this run, but not {variant.label}. {difference} "
                "Mend it by hand so that it serves both, or remove the code that you do not use."
            )
    return None


def caveats(runner: Runner, outcome: Outcome) -> Iterator[str]:
    trace, after, before = outcome.trace, outcome.sources, outcome.before_repairs(runner.spec.patch is not None)
    assert trace is not None
    untried, faulty = [], []
    for variant in _with_options(runner, before, trace, after, lines_of=after):
        if not _may_run(runner, trace):
            untried.append(variant.label)
        elif runner.run(after, _plan(runner), variant.stand_ins).faulty:
            faulty.append(variant.label)
    if faulty:
        yield f"A hazard remains {' and '.join(faulty)}. Run gradmend that way too."
    if untried:
        yield f"The patch was not tried {', '.join(untried)}, which may switch on code near its edits."


def _with_options(
    runner: Runner, before: Sources, trace: Trace, after: Sources, lines_of: Sources | None = None
) -> list[Variant]:
    changed = (
        new.line(path, line)
        for path in after.changed
        for old, new in ((before, after), (after, before))
        for stretch in new.new_lines(path, old)
        for line in stretch
    )
    if not (words := switches.words_of("\n".join(changed))):
        return []
    given = {each.partition("=")[0] for each in runner.setup.command.args}
    found = switches.near(files_of(lines_of or before, trace.lines), trace.lines, words)
    return [
        Variant(f"with `{shlex.join(each)}`", runner.stand_ins.changed(arguments=each))
        for each in [each for each in found if each[0] not in given][:OPTIONS_TRIED]
    ]


def _in_later_phases(runner: Runner, before: Sources, trace: Trace, after: Sources) -> list[Variant]:
    now = runner.stand_ins
    bounds = [wait for wait in waits([(before, trace.lines)]) if not (wait.is_periodic or wait.only_prints)]
    edited = {path for path in after.changed if after.read(path) != before.read(path)}
    return [
        Variant(f"once `{min(wait.tests)[1]}` changes", now.changed(hurried=tuple(sorted({*now.hurried, *wait.tests}))))
        for wait in [each for each in bounds if each.tests and min(each.tests)[0] in edited][:PHASES_TRIED]
    ]


def _plan(runner: Runner) -> RunPlan:
    return replace(runner.plan(updates=UPDATES), seconds=2 * LONGEST_RUN * runner.limits.run_seconds)


def _may_run(runner: Runner, trace: Trace) -> bool:
    """Another option may delete or upload, which only a sandbox contains."""
    seconds = max(trace.seconds - trace.clock * trace.pace, 0) + UPDATES * trace.pace
    is_quick = seconds <= LONGEST_RUN * runner.limits.run_seconds
    return runner.is_sandboxed and is_quick and runner.time_spent < TRYING_ENDS_AT


def _difference(
    runner: Runner, variant: Variant, before: Sources, trace: Trace, after: Sources, adjustment: Adjustment
) -> str | None:
    with _running(runner, variant.stand_ins):
        old = runner.reference(before, _plan(runner))
        if old.trace.clock < UPDATES:  # it lacks something that this variant needs, or is too slow
            return None
        if old.trace.leaks and not trace.leaks and any(each.cause == "freed" for each in old.trace.hazards):
            return _leak(runner.run(after, _plan(runner)))  # the reference keeps the graph, and so leaks too
        if not (old.trace.faulty or old.trace.crossings):  # there it works as it stands
            adjustment = Adjustment()
        if adjustment == Adjustment(freeze=adjustment.freeze):
            found = match_in_any_order_of_draws(runner, old, adjustment, after)
            return found.detail if found.status == "failed" else None
        # Other code may carry the graph there, so the reference's cuts are no guide.
        new = runner.run(after, _plan(runner))
        problem = problem_of(new, runner.limits) if new.ending.kind == "error" else None
        return (problem.cause or problem.reason) if problem else None


def _leak(trace: Trace) -> str | None:
    return next(
        (f"The loss at {trace.where(site)} also trains {trace.label(name)}." for site, name in trace.leaks), None
    )


@contextlib.contextmanager
def _running(runner: Runner, stand_ins: StandIns) -> Iterator[None]:
    usual, runner.stand_ins = runner.stand_ins, stand_ins
    try:
        yield
    finally:
        runner.stand_ins = usual
