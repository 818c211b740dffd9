"""Applies the legacy rules that the script needs: what the source decides first, then what each run shows."""

from __future__ import annotations

import itertools
import re
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

from rewriter.document import read_ahead
from rewriter.rulekit import Finding
from rewriter.rulekit.applying import MOST_PASSES, apply_edits
from rewriter.rulekit.rule import Evidence
from rewriter.rules import all_rules
from rewriter.sources import Sources
from worker.engine import dead_logging
from worker.engine.era import Era, era_of, files_of, lines_run
from worker.engine.outcome import Outcome, Step
from worker.engine.runner import Reference, Runner
from worker.engine.surroundings import fitting, rare_branches, starving
from worker.engine.surroundings.libraries import slow_imports
from worker.run_plan import RunPlan
from worker.stand_ins import Data
from worker.trace import Trace

MOST_RUNS = 80
SAME_ERROR_AT_MOST = 8  # one line may hold the same fault several times
CURES_TRIED = 8
FILES_READ_AHEAD = 3

# Other data would at best lead round such a line.
_OF_A_QUOTIENT = re.compile(
    r"slice indices must be integers|'(numpy\.)?float(64)?' object cannot be interpreted as an int"
    r"|narrow\(\) received an invalid combination of arguments - got \([^)]*float"
)


def modernised_reference(
    runner: Runner, outcome: Outcome, plan: RunPlan, foresee: Callable[[Reference], None] | None = None
) -> Reference:
    """Edits `outcome.sources` until no rule has more to do, and returns their trace."""

    def look_ahead(glimpse: Reference) -> None:
        due = _due(runner, outcome, glimpse.trace) if runner.old_code else []
        if (sources := edited(glimpse.sources, _first_of(due) or due)) is not glimpse.sources:
            runner.expect([(sources, runner.taped(sources, glimpse.plan))])
        elif foresee:
            foresee(glimpse)

    if outcome.era is None:
        outcome.era = era_of(outcome.sources, runner.spec)
        runner.paths = outcome.era.paths
        runner.tracing.imports = slow_imports(files_of(outcome.sources, runner.paths))
        _apply_what_the_source_decides(outcome)
        # This process would only wait while the first run lasts.
        threading.Thread(
            target=read_ahead, args=(outcome.sources, runner.paths[:FILES_READ_AHEAD]), daemon=True
        ).start()
    errors: Counter[object] = Counter()
    for runs in itertools.count(1):
        runner.old_code |= outcome.era.is_old
        reference = runner.first_look(outcome.sources, replace(plan, enough=runner.plan().enough), look_ahead)
        trace = outcome.trace = reference.trace
        if _has_run_a_removed_call(outcome, trace):
            outcome.era = outcome.era.having_run_a_removed_call()
        runner.is_fitted |= runs >= MOST_RUNS
        if (runs <= MOST_RUNS or trace.ending.kind == "paused") and fitting.meet_plain_need(
            runner, outcome.sources, trace
        ):
            continue
        if trace.ending.kind == "error":
            outcome.errors_met.append(trace.ending)
            if not runner.old_code:  # the rules for errors need facts too
                runner.old_code = True
                continue
            errors[error := (trace.ending.message, trace.where(trace.ending.site))] += 1
            if errors[error] > SAME_ERROR_AT_MOST:
                break
        if runs >= MOST_RUNS:
            break
        if not _get_further(runner, outcome, reference) and not _mend_rare_branches(runner, outcome, trace):
            break
        runner.announce("trace", f"Tracing after edit {len(outcome.steps)}" if outcome.steps else "Tracing the script")
    runner.is_fitted |= bool(trace.clock)
    return reference


def _has_run_a_removed_call(outcome: Outcome, trace: Trace) -> bool:
    telling = {rule.id for rule in all_rules() if rule.is_gone_by_2_0}
    return any(step.has_run(outcome.sources, trace.lines) for step in outcome.steps if step.proposal.rule in telling)


def steps_for(sources: Sources, findings: Iterable[Finding]) -> Iterator[tuple[Step, Finding]]:
    """Each finding's edit. Those of one file are made together, and the last step's result holds them all."""
    edits = [finding for finding in findings if finding.edit]
    for file in files_of(sources, dict.fromkeys(finding.span.path for finding in edits)):
        applied = apply_edits(file, [finding for finding in edits if finding.span.path == file.path])
        if applied.data != file.data:
            for proposal, finding in zip(applied.proposals(), applied.made, strict=True):
                yield Step(proposal, sources, is_legacy=True), finding
            sources = sources.with_files({file.path: applied.data})


def edited(sources: Sources, findings: Iterable[Finding]) -> Sources:
    return [sources, *(step.after for step, _ in steps_for(sources, findings))][-1]


def _apply(outcome: Outcome, findings: Iterable[Finding]) -> bool:
    assert outcome.era is not None
    before = outcome.sources
    for step, finding in steps_for(before, findings):
        outcome.apply(step)
        outcome.era = outcome.era.after(finding.rule)
    return outcome.sources is not before


def _apply_what_the_source_decides(outcome: Outcome) -> None:
    for _ in range(MOST_PASSES):
        assert outcome.era is not None
        findings = outcome.era.findings(outcome.sources, outcome.era.context(None))
        if not _apply(outcome, [finding for finding in findings if not _is_silent_and_needs_run(finding)]):
            return


def _get_further(runner: Runner, outcome: Outcome, reference: Reference) -> bool:
    """Applies the rules that the run calls for, or else changes its stand-ins. Returns whether to run again."""
    era, trace = outcome.era, reference.trace
    assert era is not None
    findings = _due(runner, outcome, trace)
    if _apply(outcome, _first_of(findings)):
        return True
    if trace.ending.kind != "error":
        return _apply(outcome, findings) or fitting.guess_at_need(runner, outcome.sources, trace)
    # A run that stopped early saw only some of the values at each place, so silent changes wait if they can.
    raised_at = trace.ended_at
    sure = [each for each in findings if not _is_silent_and_needs_run(each) or each.span in raised_at]
    sure = [each for each in sure if each.rule.turn != "last"]
    return (
        _apply(outcome, sure)
        or _mend_logging(runner, outcome, trace)
        or (bool(_OF_A_QUOTIENT.search(trace.ending.message)) and _apply(outcome, _cure(runner, era, reference)))
        or fitting.guess_at_need(runner, outcome.sources, trace)
        or _apply(outcome, [finding for finding in findings if finding.reached])
        or _apply(outcome, _cure(runner, era, reference))
    )


def _due(runner: Runner, outcome: Outcome, trace: Trace) -> list[Finding]:
    assert outcome.era is not None
    findings = outcome.era.findings(outcome.sources, outcome.era.context(trace))
    guessed = _guessed_evidence(runner, trace)
    return [finding for finding in findings if guessed.isdisjoint(finding.relies_on)]


def _first_of(findings: list[Finding]) -> list[Finding]:
    return [finding for finding in findings if finding.rule.turn == "first"]


def _mend_rare_branches(runner: Runner, outcome: Outcome, trace: Trace) -> bool:
    """Once in a job. Returns whether it made an edit."""
    before = outcome.sources
    if trace.ending.kind == "budget" and not outcome.was_hurried:
        outcome.was_hurried = True
        for _ in range(SAME_ERROR_AT_MOST):
            if not (late := late_error(runner, outcome, trace)) or not _apply(outcome, late[1]):
                break
    return outcome.sources is not before


def late_error(runner: Runner, outcome: Outcome, trace: Trace) -> tuple[Trace, list[Finding]] | None:
    """In code that waits for a later step, or for the last: a run that fails, and the edits that would mend it."""
    if not (trace.clock and trace.ending.kind == "budget"):
        return None
    waiting = rare_branches.still_waiting(runner, [(outcome.sources, trace.lines)]) if runner.old_code else []
    early = (hurried for _, hurried in rare_branches.hurried_runs(runner, outcome.sources, trace, waiting))
    for hurried in itertools.chain(early, rare_branches.run_to_the_end(runner, outcome.sources, trace)):
        if findings := _edits_for_its_error(runner, outcome, hurried):
            return hurried, findings
    return None


def has_a_legacy_edit(runner: Runner, outcome: Outcome, hurried: Trace) -> bool:
    """For the error that the run ends in."""
    return bool(outcome.era and _edits_for_its_error(runner, outcome, hurried))


def _edits_for_its_error(runner: Runner, outcome: Outcome, hurried: Trace) -> list[Finding]:
    due = _due(runner, outcome, hurried) if hurried.ending.kind == "error" else []
    return [
        each for each in due if each.edit and each.rule.effect == "error" and each.rule.turn != "last" and each.reached
    ]


def _guessed_evidence(runner: Runner, trace: Trace) -> set[Evidence]:
    guessed = [data for data in runner.stand_ins.data if data not in runner.setup.settings.data]
    found = {each for data in guessed if not starving.is_unused(data, trace) for each in _left_open(data)}
    has_true_greys = any(re.fullmatch(r"dataset:(\w*MNIST|USPS|Omniglot)", key) for key in trace.stand_ins)
    return found | {"channels"} if "values" in found and not has_true_greys else found


def _left_open(data: Data) -> Iterator[Evidence]:
    has_numbers = (
        data.kind in ("array", "labels", "masks", "records") or "{other}" in data.line or "{pixel}" in data.line
    )
    if has_numbers or data.shape[:1] == (1,):
        yield "values"
    if data.kind in ("labels", "records") or data.dtype in ("uint8", "int64") or data.line.startswith('{"'):
        yield "dtypes"
    if data.dtype == "uint8":
        yield "bytes"
    if data.kind in ("array", "labels", "records"):
        yield "ranks"
    if data.kind == "images":
        yield "pixels"  # the real ones may be 0 and 1


def _mend_logging(runner: Runner, outcome: Outcome, trace: Trace) -> bool:
    """Not in the reference for a given patch, which would then be rejected for leaving it."""
    step = dead_logging.repair(runner, outcome.sources, trace) if runner.spec.patch is None else None
    if step:
        outcome.apply(step)
    return step is not None


def _is_silent_and_needs_run(finding: Finding) -> bool:
    return finding.rule.effect == "silent" and finding.rule.fix == "needs-fact"


def _cure(runner: Runner, era: Era, reference: Reference) -> list[Finding]:
    """With the version unknown, an old behaviour is restored only on a line where the script cannot run without it."""
    trace, guessed = reference.trace, _guessed_evidence(runner, reference.trace)
    by_line: dict[object, dict[object, Finding]] = {}
    for context in replace(era, may_be_python2=era.torch.at_most(1, 4) is not False).guesses(trace):
        for finding in era.findings(reference.sources, context):
            is_trusted = guessed.isdisjoint(finding.relies_on)
            if finding.edit and finding.reached and _is_silent_and_needs_run(finding) and is_trusted:
                by_line.setdefault((finding.rule.id, *finding.span[:2]), {}).setdefault(finding.span, finding)
    # Facts come in the order in which the run first met them, and the cause is seldom far behind the error.
    order = {trace.stack(fact.site)[-1][:2]: at for at, fact in enumerate(trace.facts) if trace.stack(fact.site)}
    groups = [list(group.values()) for group in by_line.values()]
    groups.sort(key=lambda group: -order.get(group[0].span[:2], -1))
    plan = replace(reference.plan, updates=trace.clock + 2, patience=None, record=None)
    for group in groups[:CURES_TRIED]:
        if _gets_further(trace, runner.run(edited(reference.sources, group), plan)):
            return group
    return []


def _gets_further(before: Trace, after: Trace) -> bool:
    if after.ending.well or after.clock > before.clock:
        return True
    earlier, later = (sum(map(len, lines_run(each).values())) for each in (before, after))
    return after.ending.kind == "error" and later > earlier
