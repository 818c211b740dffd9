"""`gradmend fix`: repair one fault after another until a trace finds none, then run the checks."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Iterable
from functools import partial

from rewriter.diffs import make_diff
from rewriter.repairs import split_lines
from rewriter.sources import Sources
from worker.checks.runs import OUT_OF_ROOM, Problem, problem_of
from worker.engine import foresight, late_faults, notes, retains, smoke
from worker.engine.bundles import Bundler
from worker.engine.fault import Fault
from worker.engine.matching import UNREPEATABLE, match_with_itself
from worker.engine.modernise import modernised_reference
from worker.engine.outcome import Outcome, Step
from worker.engine.runner import Reference, Runner
from worker.engine.search import Search
from worker.engine.tracing import OutOfTime
from worker.report import Alternative, ReasonCode
from worker.run_plan import RunPlan
from worker.task_spec import Choice
from worker.trace import Trace

MOST_EDITS = 40
TIME_FOR_ALTERNATIVES = 0.1  # of the job's: past it, nobody should wait as long again for a second patch
TIME_FOR_A_BETTER_PATCH = 0.5  # past it, a second repair would not finish
_REORDERINGS = ("defer-step", "take-gradients-early")  # exact repairs that recomputing could replace


def fix(runner: Runner, original: Sources) -> Outcome:
    repair = _Repair(runner, original, runner.spec.choose)
    outcome = repair.run()
    with contextlib.suppress(OutOfTime):
        if not runner.spec.choose and (direct := _without_a_vain_reordering(runner, original, outcome)):
            return direct
        for choice in repair.other_choices():
            runner.heading = f"With --choose {choice}: "
            other = _Repair(runner, original, choice).run()
            meanings = dict.fromkeys(step.meaning for step in other.steps if step.meaning)
            if other.verdict == "verified" and meanings and other.sources != outcome.sources:
                patch = make_diff(other.sources).decode(errors="replace")
                said = " ".join([*meanings, *(notes.idle_parameters(other.trace) if other.trace else ())])
                outcome.alternatives.append(Alternative(choose=choice, explanation=said, verified=True, patch=patch))
            elif repair.open_question:
                meaning = next(each.meaning for each in repair.open_question.approaches if each.choice == choice)
                outcome.alternatives.append(Alternative(choose=choice, explanation=meaning, verified=False, patch=""))
        if repair.open_question and outcome.problem and not any(each.verified for each in outcome.alternatives):
            advice = "No choice passed the checks: mend it by hand, and check your patch with `gradmend verify`."
            reason = f"{repair.open_question.question} {advice}"
            outcome.problem = outcome.problem._replace(reason=reason)
    return outcome


def _without_a_vain_reordering(runner: Runner, original: Sources, outcome: Outcome) -> Outcome | None:
    """A reordering can trade one hazard for another. If that is recomputed or has no repair, the order stays."""
    rules = [step.proposal.rule for step in outcome.steps if step.kind == "step-order"]
    is_suspect = "recompute" in itertools.dropwhile(lambda rule: rule not in _REORDERINGS, rules)
    is_stuck = outcome.problem and outcome.problem.code == ReasonCode.NO_REPAIR and set(rules) & set(_REORDERINGS)
    if not (is_stuck or (is_suspect and outcome.verdict == "verified")) or runner.time_spent > TIME_FOR_A_BETTER_PATCH:
        return None
    runner.heading = "In the original order: "
    direct = _Repair(runner, original, "recompute").run()
    changes = [sum(step.fidelity == "intended" for step in each.steps) for each in (direct, outcome)]
    return direct if direct.verdict == "verified" and (is_stuck or changes[0] <= changes[1]) else None


def _flags(choices: Iterable[Choice]) -> str:
    return " or ".join(f"`--choose {choice}`" for choice in choices)


class _Repair:
    def __init__(self, runner: Runner, original: Sources, choose: Choice | None) -> None:
        self.open_question: Fault | None = None
        self._runner, self._choose = runner, choose
        self._outcome = Outcome(original)
        self._bundler = Bundler(choose)

    def run(self) -> Outcome:
        outcome, plan = self._outcome, self._runner.plan()
        try:
            while (problem := self._repair_all(plan)) is None:
                if again := smoke.plan_that_shows_more(self._runner, outcome, plan):
                    plan = again
                elif not late_faults.bring_forward(self._runner, outcome):
                    return smoke.conclude(self._runner, outcome)
        except OutOfTime:
            problem = smoke.out_of_time(self._runner)
        outcome.fall_short(problem)
        if problem.code in (ReasonCode.CHOICE_NEEDED, ReasonCode.NOT_TRACEABLE):
            outcome.verdict = "unverified"
        return outcome

    def other_choices(self) -> list[Choice]:
        if self.open_question:
            return list(dict.fromkeys(each.choice for each in self.open_question.approaches if each.choice))
        exact_reorder = any(step.proposal.rule in _REORDERINGS for step in self._outcome.steps)
        is_worth_it = self._outcome.verdict == "verified" and self._runner.time_spent < TIME_FOR_ALTERNATIVES
        return ["recompute"] if exact_reorder and is_worth_it and not self._choose else []

    def _repair_all(self, plan: RunPlan) -> Problem | None:
        outcome = self._outcome
        baseline: Reference | None = None
        while sum(not step.is_legacy for step in outcome.steps) < MOST_EDITS:
            if baseline is None:
                self._runner.announce(
                    "trace", f"Tracing after edit {len(outcome.steps)}" if outcome.steps else "Tracing the script"
                )
                foresee = partial(foresight.from_glimpse, self._runner, self._bundler)
                baseline = modernised_reference(self._runner, outcome, plan, foresee)
                outcome.trace, outcome.plain, outcome.seed = baseline.trace, None, plan.seed
                outcome.sightings.append((outcome.sources, baseline.trace))
            trace = outcome.trace
            assert trace is not None
            if not (faults := self._bundler.faults(outcome.sources, trace)) or not trace.clock:
                if not self._drop_needless_retains(trace):
                    return problem_of(trace, self._runner.limits)
                baseline = None
                continue
            if faults[0].question:
                self.open_question = faults[0]
                choices = _flags(self.other_choices())
                return Problem(ReasonCode.CHOICE_NEEDED, f"{faults[0].question} Run again with {choices}.")
            if faults[0].doubt and not faults[0].approaches:
                return Problem(ReasonCode.NO_REPAIR, faults[0].doubt)
            step = self._edit(faults, baseline, trace)
            if step is None and not self._make_room(faults[0], trace):
                return OUT_OF_ROOM if trace.released else self._no_repair(faults[0], baseline)
            if step and step.match and step.fidelity == "exact" and baseline.trace.ending.well:
                outcome.trace = step.match.trace  # still the same training, so the reference stands
                continue
            baseline = None
        return Problem(ReasonCode.NO_REPAIR, f"Faults remain after {MOST_EDITS} edits. Apply these and run again.")

    def _edit(self, faults: list[Fault], baseline: Reference, trace: Trace) -> Step | None:
        """For the first fault, or else the next of its kind: one edit may have to come before another."""
        for fault in [each for each in faults if each.kind == faults[0].kind and not each.question][:3]:
            search = Search(self._runner, self._outcome, fault, baseline, trace)
            for approach, promising in search.screened():
                bundle = self._bundler.around(search, approach, promising)
                foresight.from_screening(self._runner, bundle, baseline)
                if steps := self._bundler.confirmed(search, bundle):
                    self._outcome.doubts += filter(
                        None, [fault.doubt, *(each.doubt for each in bundle.steps[: len(steps)])]
                    )
                    if fault.kind == "stale-graph":
                        self._bundler.stale.append((self._outcome.sources, trace))
                    for step in steps:
                        self._outcome.apply(step)
                    return steps[0]
                self._runner.tracing.expect_nothing()
        return None

    def _make_room(self, fault: Fault, trace: Trace) -> bool:
        """Split lines that hold several statements, where those take part in the fault."""
        sites = [
            site for hazard in trace.hazards for site in (hazard.needed, hazard.writer.site if hazard.writer else 0)
        ]
        sites += [refusal.written for refusal in trace.refusals]
        if fault.kind == "stale-graph":
            sites += [site for crossing in trace.crossings for site in (*crossing.consumers, crossing.producer)]
        spans = [span for site in dict.fromkeys(sites) for span in trace.innermost(site)]
        if proposal := split_lines.propose(self._outcome.sources, spans):
            self._outcome.apply(Step(proposal, self._outcome.sources))
        return proposal is not None

    def _drop_needless_retains(self, trace: Trace) -> bool:
        for step in (steps := retains.dropping_needless(self._outcome.sources, trace, self._bundler.stale)):
            self._outcome.apply(step)
        return bool(steps)

    def _no_repair(self, fault: Fault, baseline: Reference) -> Problem:
        if self._outcome.dropped and match_with_itself(self._runner, baseline).comparison.mismatch:
            return Problem(ReasonCode.GRADIENTS_UNDECIDED, f"gradmend found {fault.description}. {UNREPEATABLE}")
        tried = f" The last one tried: {self._outcome.dropped[-1][1]}" if self._outcome.dropped else ""
        other = f" Another reading may pass: try {_flags(fault.choices)}." if fault.choices else ""
        return Problem(
            ReasonCode.NO_REPAIR,
            f"gradmend found {fault.description}, but no edit for it that keeps the gradients right.{tried}{other} "
            f"{fault.advice}. Then check your patch with `gradmend verify`.",
        )
