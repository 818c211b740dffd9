"""Does a version of the project train like a reference?"""

from __future__ import annotations

from dataclasses import dataclass, replace

from rewriter.sources import Sources
from worker.checks import blind_spots, side_effects
from worker.checks.explain import explain
from worker.checks.gradients import FIRST_UPDATES, Comparison, Mismatch, compare
from worker.checks.runs import problem_of
from worker.engine.runner import Reference, Runner
from worker.report import CheckStatus
from worker.run_plan import Adjustment
from worker.trace import Trace

UPDATES_TO_SHOW_ORDER = 2  # draws that have changed places in the loop show within so many
UNREPEATABLE = (
    "Two runs of the original differ, so no patch can be compared with it. Give it a fixed seed, and switch off any "
    "thread that draws random numbers, such as a prefetcher."
)


@dataclass(frozen=True)
class Match:
    status: CheckStatus
    detail: str
    comparison: Comparison
    reference: Reference
    trace: Trace

    @property
    def never_drifted(self) -> bool:
        return self.comparison.horizon >= self.trace.clock - 1

    def stops_short_of(self, clock: int) -> bool:
        """Whether the runs had drifted too far apart to compare the update that follows."""
        return self.comparison.horizon <= clock < self.reference.trace.clock


def match(runner: Runner, reference: Reference, sources: Sources, updates: int | None = None) -> Match:
    """Over the reference's whole run, or its first `updates`."""
    wanted, trace = reference.trace, runner.follow(reference, sources, updates)
    comparison = compare(wanted, trace)

    def verdict(status: CheckStatus, detail: str) -> Match:
        return Match(status, detail, comparison, reference, trace)

    ended_sooner = not trace.ending.well and trace.ending.kind != "strayed" and trace.clock < wanted.clock
    new_error = trace.ending.kind == "error" and wanted.ending.well
    if not comparison.mismatch and (ended_sooner or new_error) and (problem := problem_of(trace, runner.limits)):
        own_fault = trace.ending.kind in ("error", "exit_error", "not_finite")
        return verdict("failed" if own_fault else "undecided", problem.cause or problem.reason)
    if comparison.status != "passed":
        return verdict(comparison.status, explain(comparison, wanted, trace))
    for look in (blind_spots.reads_older_weights, blind_spots.steps_otherwise, side_effects.dropped_state):
        if difference := look(wanted, trace):
            return verdict("failed", difference)
    looks = [blind_spots.mixes_draws, blind_spots.loses_safeguards]
    looks += [side_effects.vanished_state, side_effects.state_with_graph]
    if not reference.plan.cuts:  # a cut stops the gradient, and leaves the term in the reference's graph
        looks.append(blind_spots.loses_terms)
    for look in looks:
        if doubt := look(wanted, trace):
            return verdict("undecided", doubt)
    return verdict("passed", "")


def match_with_itself(runner: Runner, baseline: Reference) -> Match:
    return match(runner, baseline, baseline.sources, 2 * FIRST_UPDATES)


def match_in_any_order_of_draws(
    runner: Runner, baseline: Reference, adjustment: Adjustment, sources: Sources, updates: int | None = None
) -> Match:
    """A right patch may draw random numbers in another order, so a mismatch is tried again with draws pinned."""
    plan = replace(baseline.plan, updates=updates, patience=None) if updates else baseline.plan
    reference = runner.reference(baseline.sources, plan, adjustment) if adjustment else baseline
    plain = match(runner, reference, sources, updates)
    if plain.status == "passed" or (mismatch := plain.comparison.mismatch) is None:
        return plain
    if plain.status == "undecided" and reference.trace.rounding:  # near enough for half precision to explain it
        precise = runner.reference(baseline.sources, replace(plan, full_precision=True), adjustment)
        if (found := match(runner, precise, sources, updates)).status == "passed" or found.comparison.mismatch:
            return found
    if blind_spots.draws_alike(mismatch) and blind_spots.same_losses(reference.trace, plain.trace):
        return plain  # the draws are not the cause
    pinned_reference = runner.reference(baseline.sources, replace(plan, pinned=True), adjustment)
    if pinned_reference.trace.clock < min(reference.trace.clock, mismatch.update.clock):
        return plain if mismatch.dead else replace(plain, status="undecided")  # pinning derails this script
    pinned = match(runner, pinned_reference, sources, updates)
    if pinned.status == "passed" and (hidden := _hidden_by_pinning(mismatch, plain, pinned, sources)):
        detail = f"{plain.detail} Another order of random draws could explain that, but {hidden}."
        return replace(plain, status="undecided", detail=f"{detail} Keep the draws in the original's order.")
    if pinned.status != "failed" or (pinned.comparison.mismatch and pinned.comparison.mismatch.dead):
        return pinned
    if blind_spots.draws_elsewhere(reference.trace, plain.trace):
        detail = "The patch changes what is drawn from NumPy's or Python's generator, so the runs cannot be compared."
        return replace(plain, status="undecided", detail=detail)
    return plain


def _hidden_by_pinning(mismatch: Mismatch, plain: Match, pinned: Match, sources: Sources) -> str | None:
    """Why agreeing with pinned draws does not clear a patch of the mismatch that it had without."""
    if pinned.reference.trace.twins or pinned.trace.twins:
        return "one loss reads two random samples of the same thing, which cannot be checked in another order"
    if place := edit_missed(plain.reference.sources, sources, plain.trace, pinned.trace):
        return f"the edit at {place} does not run once the draws are pinned"
    if mismatch.index >= UPDATES_TO_SHOW_ORDER and blind_spots.draws_alike(mismatch):
        return "nothing shows that the order has changed"
    return None


def edit_missed(original: Sources, edited: Sources, whole: Trace, part: Trace) -> str | None:
    """The first edited line that ran in one trace of `edited`, and not in the other."""
    for path, ran in whole.lines.items():
        only_there = ran - part.lines.get(path, set())
        for stretch in edited.new_lines(path, original) if only_there and path in edited.changed else ():
            if lines := only_there.intersection(stretch or (stretch.start - 1, stretch.start)):  # or a deletion
                return f"{path}:{min(lines)}"
    return None
