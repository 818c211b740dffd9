"""`gradmend verify`: hold someone's patch against every reference that the original's faults allow."""

from __future__ import annotations

import itertools
import re
from collections import Counter
from functools import partial
from typing import NamedTuple

from rewriter.sources import Sources
from worker.checks import blind_spots
from worker.checks.gradients import FIRST_UPDATES
from worker.checks.runs import Problem, problem_of
from worker.engine import by_products, diagnosis, foresight, late_faults, old_torch, out_of_sight, smoke, variants
from worker.engine.fault import Approach, Fault
from worker.engine.hazards import hazards_of
from worker.engine.matching import UNREPEATABLE, Match, match_in_any_order_of_draws, match_with_itself
from worker.engine.modernise import late_error, modernised_reference
from worker.engine.outcome import Outcome
from worker.engine.runner import Reference, Runner
from worker.engine.tracing import OutOfTime
from worker.report import Check, ReasonCode
from worker.run_plan import Adjustment, RunPlan
from worker.stand_in_kinds import kind_of
from worker.trace import Trace

READINGS_TRIED = 8


class _Reading(NamedTuple):
    """One way to take the original: an approach to each of its faults."""

    approaches: tuple[Approach, ...]

    @property
    def adjustment(self) -> Adjustment:
        return sum((approach.adjustment for approach in self.approaches), Adjustment())


_SIZE_NAME = re.compile(rb"\w*(?:batch|size|bsz)\w*", re.IGNORECASE)


def judge(runner: Runner, original: Sources, patched: Sources) -> Outcome:
    outcome, modern = Outcome(patched), Outcome(original)
    plan = runner.plan()
    try:
        while True:
            baseline, doubt = _baseline(runner, outcome, modern, plan)
            if doubt:
                return outcome.fall_short(doubt)
            faults = diagnosis.faults(baseline.sources, baseline.trace, runner.spec.choose)
            if (found := _hold_against(runner, outcome, baseline, faults)) is None:
                return outcome
            if again := smoke.plan_that_shows_more(runner, outcome, plan):
                plan = again
            elif longer := out_of_sight.plan_that_compares_more(runner, outcome, found, plan):
                plan = longer
            elif not late_faults.bring_forward(runner, outcome, baseline):
                adjustment = found.reference.plan.adjustment
                if doubtful := variants.doubt(runner, baseline.sources, baseline.trace, patched, adjustment):
                    outcome.doubts.append(doubtful)
                outcome.caveats += out_of_sight.caveats(found, outcome.sources)
                return smoke.conclude(runner, outcome, [found])
    except OutOfTime:
        return outcome.fall_short(smoke.out_of_time(runner))


def _baseline(runner: Runner, outcome: Outcome, modern: Outcome, plan: RunPlan) -> tuple[Reference, Problem | None]:
    """The original, modernised; and any doubt that it then computes what it did on the old torch."""
    runner.announce("trace", "Tracing the original")
    baseline = modernised_reference(runner, modern, plan, partial(foresight.of_a_patch, runner, outcome.sources))
    outcome.modernised, outcome.era, modern.seed = bool(modern.steps), modern.era, plan.seed
    outcome.sightings.append((baseline.sources, baseline.trace))
    return baseline, old_torch.review(runner, modern) if baseline.trace.ending.well else None


def _hold_against(runner: Runner, outcome: Outcome, baseline: Reference, faults: list[Fault]) -> Match | None:
    """The match that bears the patch out; else None, with the verdict set."""
    runner.announce("verify", "Tracing the patched script")
    trace = outcome.trace = runner.reference(outcome.sources, baseline.plan).trace
    outcome.seed = baseline.plan.seed
    # A stale graph outgrows the tracer's room, and the reference for its repair does not.
    has_outgrown = baseline.trace.released and baseline.trace.clock and faults
    ended = None if has_outgrown else problem_of(baseline.trace, runner.limits)
    if ended and baseline.trace.clock < FIRST_UPDATES:
        outcome.fall_short(_no_reference(ended))
        return None

    runner.announce("verify", "Comparing gradients")
    reading, found = _best_match(runner, outcome, baseline, faults)
    outcome.match = found
    remaining = _remaining_hazard(outcome, trace, any(fault.kind == "stale-graph" for fault in faults))
    question = next((fault.question for fault in faults if fault.question), None)
    other_reading = next((fault.other_reading for fault in faults if fault.other_reading), None)
    outcome.meaning = " ".join(dict.fromkeys(approach.meaning for approach in reading.approaches if approach.meaning))
    if found.status != "passed":
        outcome.checks.append(Check(name="gradients", status=found.status, detail=found.detail))
    if remaining:
        outcome.checks.append(Check(name="runs", status="failed", detail=remaining))

    if doubt := next((fault.doubt for fault in faults if fault.doubt), None):
        outcome.fall_short(
            Problem(ReasonCode.NO_REFERENCE, f"The original is no sure guide for judging this patch. {doubt}")
        )
    elif found.status == "failed" and not remaining and _limits(baseline.trace) != _limits(trace):
        reason = "The patch rewords a limit that was drawn in for the run, so the two versions cannot be compared."
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, f"{reason} Leave the limit where it was."))
    elif found.status == "failed" and not remaining and other_reading:
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, f"{found.detail} {other_reading}"))
    elif found.status == "failed" and match_with_itself(runner, baseline).status == "passed":
        outcome.end(
            "rejected", Problem(ReasonCode.GRADIENTS_DIFFER, f"{found.detail} `gradmend fix` looks for a right patch.")
        )
    elif remaining:
        outcome.end(
            "rejected", Problem(ReasonCode.HAZARD_REMAINS, f"{remaining} `gradmend fix` looks for a whole patch.")
        )
    elif found.status != "passed":
        detail = found.detail if found.status == "undecided" else UNREPEATABLE
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, detail))
    elif problem := problem_of(trace, runner.limits) or (ended and _no_reference(ended)):
        outcome.fall_short(problem)
    elif found.reference.plan.pinned and (repeated := blind_spots.repeats_draws(baseline.trace, trace)):
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, repeated))
    elif unseen := next(out_of_sight.doubts(runner, found, outcome.sources, faults), None):
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, unseen))
    elif state := by_products.doubt(found):
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, state))
    elif changed := _hidden_by_stand_ins(baseline.trace, trace) or _other_size(baseline, outcome.sources):
        reason = f"The patch changes what a stand-in replaced, so equal gradients prove nothing. {changed}"
        outcome.fall_short(Problem(ReasonCode.GRADIENTS_UNDECIDED, f"{reason} Bring the real thing, or leave that be."))
    elif question:
        choice = next(approach.choice for approach in reading.approaches if approach.choice)
        reason = f"{question} This patch is a right `{choice}`: {outcome.meaning} "
        reason += f"If you meant that, add `--choose {choice}`."
        outcome.fall_short(Problem(ReasonCode.CHOICE_NEEDED, reason))
    elif (late := late_error(runner, outcome, trace)) and (problem := problem_of(late[0], runner.limits)):
        reason = f"In code that waits for a later step: {problem.cause} `gradmend fix` mends that too."
        outcome.fall_short(Problem(ReasonCode.SCRIPT_ERROR, reason))
    else:
        if effect := by_products.caveat(found):
            outcome.caveats.append(f"The gradients are right, but not every value is as it was. {effect}")
        return found
    return None


def _best_match(runner: Runner, outcome: Outcome, baseline: Reference, faults: list[Fault]) -> tuple[_Reading, Match]:
    ways = [
        list({approach.adjustment: approach for approach in fault.approaches}.values())
        for fault in faults
        if fault.approaches
    ]
    readings = [_Reading(each) for each in itertools.islice(itertools.product(*ways), READINGS_TRIED)]
    screening = max((fault.first_at for fault in faults), default=0) + FIRST_UPDATES
    tried = []
    for reading in readings:
        for updates in (screening, None):
            found = match_in_any_order_of_draws(runner, baseline, reading.adjustment, outcome.sources, updates)
            if found.status != "passed":
                break
        else:
            return reading, found
        tried.append((reading, found))
    return next((each for each in tried if each[1].status == "undecided"), tried[0])


def _remaining_hazard(outcome: Outcome, trace: Trace, was_stale: bool) -> str | None:
    if hazards := hazards_of(trace, outcome.sources, outcome.sources, with_quiet_crossings=was_stale):
        return f"A hazard remains in the patched script. {hazards[0].explanation}"
    return None


def _hidden_by_stand_ins(original: Trace, patched: Trace) -> str | None:
    """Two batch sizes get one cap, two datasets the same images, and any pretrained weights random ones."""
    before, after = (
        {key: text for key, text in trace.stand_ins.items() if kind_of(key).masks} for trace in (original, patched)
    )
    newly_needed = {key for key in patched.stand_ins.keys() - original.stand_ins.keys() if key.startswith("removed")}
    changed = sorted(newly_needed | (before.keys() ^ after.keys()))
    return next(({**original.stand_ins, **patched.stand_ins}[key] for key in changed), None)


def _limits(trace: Trace) -> set[str]:
    return {key for key in trace.stand_ins if key.startswith("limit:")}


def _other_size(original: Reference, patched: Sources) -> str | None:
    """Two sizes that were lowered alike can be swapped unseen."""
    lowered = [text for key, text in original.trace.stand_ins.items() if key.startswith(("batch", "resize"))]
    before, after = (
        Counter(name for path in patched.changed for name in _SIZE_NAME.findall(sources.read(path) or b""))
        for sources in (original.sources, patched)
    )
    return lowered[0] if lowered and before - after and after - before else None


def _no_reference(ended: Problem) -> Problem:
    cause = ended.cause or ended.reason
    return Problem(
        ReasonCode.NO_REFERENCE, f"The original does not train far enough to compare the patch with. {cause}"
    )
