"""What may still compute something else than on the old torch, once the rules have edited what they can."""

from __future__ import annotations

import itertools
from collections.abc import Iterator

from rewriter.rulekit import Finding
from rewriter.sources import Sources
from rewriter.spans import Span
from worker.checks.blind_spots import same_losses
from worker.checks.gradients import compare
from worker.checks.runs import Problem
from worker.engine import misfires
from worker.engine.era import Era
from worker.engine.modernise import edited
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.report import ReasonCode
from worker.run_plan import RunPlan
from worker.trace import Trace

PLACES_LISTED = 6


def review(runner: Runner, outcome: Outcome, is_given: bool = False) -> Problem | None:
    """A silent change that alters the training and was not undone. Whatever else is left becomes a caveat."""
    era, trace, sources = outcome.era, outcome.trace, outcome.sources
    if era is None or trace is None:
        return None
    problem = misfires.problem(outcome, trace)
    trials = _Trials(runner, sources, runner.plan(outcome.seed, max(trace.clock, 1)))
    left = sorted(_left_over(era, sources, trace, {step.proposal.rule for step in outcome.steps}), key=_group_of)
    if is_given:  # a patch's own lines are written for current torch, and answer to the gradients alone
        saved = Sources(sources.root)
        left = [f for f in left if not any(f.span.line in new for new in sources.new_lines(f.span.path, saved))]
    for _, members in itertools.groupby(left, _group_of):
        first = (group := list(members))[0]
        said = f"{_places(group, sources)}: {first.message}"
        if not first.reached:
            _caveat(outcome, f"Not reached, and not edited: {said} {first.advice}")
        elif not era.is_old or first.rule.fails_only_on_a_gpu or (first.rule.fix == "report" and not first.edit):
            _caveat(outcome, f"{said} {first.advice}")
        elif not era.torch.at_most(1, 0) and all(_is_stepped_at_each_update(each, trace) for each in group):
            _caveat(outcome, f"{said} Here that is one update, and the code may be for a later torch, so it stays.")
        elif trials.is_ruled_out(era, group, left):
            continue
        elif first.edit and not trials.change_training([f for f in left if f.rule is first.rule and f.reached]):
            _caveat(
                outcome, f"{said} The losses and gradients of this run are the same either way, so it was not edited."
            )
        else:
            problem = problem or Problem(
                ReasonCode.OLD_TORCH_UNCHECKED, f"{said} {_next_step(era, first)}{_hint(era, outcome)}"
            )
    for text in misfires.caveats(outcome, trace):
        _caveat(outcome, text)
    if era.is_old:
        _caveat(outcome, "In code that the runs did not reach, silent changes were looked for in the source alone.")
    return problem


def plan_that_covers(runner: Runner, outcome: Outcome, plan: RunPlan) -> RunPlan | None:
    """Only a trace gathers facts, so in old code it has to reach every line that the longer plain run did."""
    trace, plain = outcome.trace, outcome.plain
    assert trace is not None and plain is not None
    if not (outcome.era and outcome.era.is_old and plan.updates <= trace.clock < plain.clock):
        return None
    is_covered = all(lines <= trace.lines.get(path, set()) for path, lines in plain.lines.items())
    return None if is_covered else runner.plan(plan.seed, plain.clock + 1)


def shows_more(outcome: Outcome, other: Trace) -> bool:
    """Whether a trace of the same sources gives some rule a finding that `outcome.trace` did not."""
    era, trace = outcome.era, outcome.trace
    if era is None or trace is None or not other.facts:
        return False
    known, found = (
        {
            (finding.rule.id, finding.span)
            for context in (era.guesses(each) if era.is_old else [era.context(each)])
            for finding in era.findings(outcome.sources, context)
            if finding.edit and finding.reached
        }
        for each in (trace, other)
    )
    return not found <= known


def notes(outcome: Outcome) -> Iterator[str]:
    """The version that was assumed, and advice on a legacy error that has no repair."""
    if (era := outcome.era) is None:
        return
    if era.torch.highest:
        yield f"The code is taken to be written for {era.torch.describe()}. `--from-torch` overrides that."
    elif era.is_old:
        sign = era.sign_of_age or "it is Python 2"
        yield f"The code may be old: {sign}. Taken as {era.torch.describe()}; `--from-torch` settles it."
        if era.torch.is_before_2_0:
            yield "It also runs a call that was removed by torch 2.0, so what changed in 2.0 or later is restored."
    if (trace := outcome.trace) and trace.ending.kind == "error":
        stops = {span[:2] for span in trace.ended_at}
        for finding in era.findings(outcome.sources, era.context(trace)):
            if finding.span[:2] in stops:
                yield f"{_places([finding], outcome.sources)}: {finding.message} {finding.advice}"
    elif trace and trace.ending.kind == "not_finite" and era.is_old:
        left = [each for each in _left_over(era, outcome.sources, trace, set()) if each.reached and each.edit]
        for _, members in itertools.groupby(sorted(left, key=_group_of), _group_of):
            first = (group := list(members))[0]
            yield (
                f"{_places(group, outcome.sources)}: {first.message} That may be why the loss is not finite. "
                f"Say with `--from-torch` which version the code was written for, or edit it: {first.advice}"
            )


def _left_over(era: Era, sources: Sources, trace: Trace, applied: set[str]) -> list[Finding]:
    found: dict[tuple[str, Span], Finding] = {}
    for finding in era.findings(sources, era.context(trace)):
        is_from_run = finding.reached and finding.rule.fix == "needs-fact"
        could_not_fail = not finding.reached or (finding.rule.fails_only_on_a_gpu and trace.device == "cpu")
        if could_not_fail if finding.rule.effect == "error" else (is_from_run and not era.is_old):
            found[finding.rule.id, finding.span] = finding
    for context in era.guesses(trace) if era.is_old else ():
        for finding in era.findings(sources, context._replace(facts={**context.facts, "trial": {}})):
            key = (finding.rule.id, finding.span)
            if finding.rule.needs_known_age and not era.torch.highest:
                continue
            if _may_be_silent(finding, era) and (key not in found or not found[key].edit):
                found[key] = finding
            elif finding.rule.effect == "error" and finding.rule.id in applied and not finding.reached:
                found.setdefault(key, finding)  # what failed in one place is likely to in another
    return list(found.values())


def _may_be_silent(finding: Finding, era: Era) -> bool:
    version = finding.rule.may_be_silent_up_to
    return finding.rule.effect == "silent" or bool(version and era.torch.at_most(*version) is not False)


def _is_stepped_at_each_update(finding: Finding, trace: Trace) -> bool:
    facts = (fact for fact in trace.facts if fact.name == "schedule-pace")
    paces = {fact.detail for fact in facts for span in trace.innermost(fact.site) if span[:2] == finding.span[:2]}
    return finding.rule.id == "scheduler-step-order" and paces == {"each update"}


def _group_of(finding: Finding) -> tuple[str, str, bool, bool]:
    return finding.rule.id, finding.message, bool(finding.reached), bool(finding.edit)


class _Trials:
    """Runs the script with an old behaviour restored, to see whether that changes its training."""

    def __init__(self, runner: Runner, sources: Sources, plan: RunPlan) -> None:
        self._runner, self._sources, self._plan = runner, sources, plan

    def change_training(self, findings: list[Finding]) -> bool:
        restored = edited(self._sources, findings)
        if restored is self._sources:  # the edit cannot be made, so nothing is known
            return True
        now, then = self._trace_of(self._sources), self._trace_of(restored)
        if len(now.losses) != len(then.losses) or not same_losses(now, then):
            return True
        return compare(now, then).status == "failed"  # a loss may hardly depend on a network that starts near zero

    def is_ruled_out(self, era: Era, group: list[Finding], left: list[Finding]) -> bool:
        """Whether no version can have rounded these quotients."""
        rule = group[0].rule.id
        if rule == "python2-division" and not era.is_python2:  # the script cannot even start so, on its real data
            restored = self._trace_of(
                edited(self._sources, [each for each in left if each.rule.id == rule and each.reached])
            )
            is_real = all(data.kind in ("folder", "weights") for data in self._runner.stand_ins.data)
            return is_real and restored.ending.kind == "error" and not (restored.clock or restored.has_made_up_data)
        fills = [each for each in left if each.rule.id == "integer-full" and each.reached and each.edit]
        if rule != "integer-division" or not fills:
            return False
        # While division rounded, `torch.full` gave floats.
        trace = self._trace_of(with_floats := edited(self._sources, fills))
        still = {
            each.span[:2]
            for each in _left_over(era, with_floats, trace, set())
            if each.rule.id == rule and each.reached
        }
        return trace.ending.well and still.isdisjoint(each.span[:2] for each in group)

    def _trace_of(self, sources: Sources) -> Trace:
        self._runner.announce("verify", "Trying what old torch computed")
        return self._runner.run(sources, self._plan)


def _next_step(era: Era, finding: Finding) -> str:
    effect = "That changes the training." if finding.edit else "gradmend cannot edit it here."
    if finding.rule.changed_in == "Python 3" and not era.is_python2:
        effect = "That changes the training, if the code ran on Python 2."
    if era.torch.highest and era.torch.lowest == era.torch.highest:
        return f"{effect} {finding.advice} Once the code says what you mean, pass `--from-torch` with today's version."
    return f"{effect} Say with `--from-torch` which version the code was written for, or edit it: {finding.advice}"


def _hint(era: Era, outcome: Outcome) -> str:
    """A modern author can step too early as well, so this is no bound."""
    steps_too_early = any(step.kind == "step-order" for step in outcome.steps)
    return (
        " If this code ever ran, that was on torch 1.4 or earlier." if steps_too_early and not era.torch.highest else ""
    )


def _caveat(outcome: Outcome, text: str) -> None:
    if text not in outcome.caveats:
        outcome.caveats.append(text)


def _places(findings: list[Finding], sources: Sources) -> str:
    places = list(dict.fromkeys(misfires.as_saved(finding.span, sources) for finding in findings))
    more = f" and {len(places) - PLACES_LISTED} more" if len(places) > PLACES_LISTED else ""
    return ", ".join(places[:PLACES_LISTED]) + more
