"""The last part of every job: train the final source on plain torch, and put the three checks together."""

from __future__ import annotations

from dataclasses import replace

from rewriter.sources import Sources
from worker.checks import errors, losses, runs
from worker.checks.gradients import compare
from worker.checks.runs import Problem, problem_of
from worker.engine import old_torch, reproduction, variants
from worker.engine.matching import Match
from worker.engine.outcome import Outcome
from worker.engine.reruns import Reruns
from worker.engine.runner import Runner
from worker.report import Check, ReasonCode
from worker.run_plan import RunPlan
from worker.trace import Trace

PLAIN_RUN_LENGTH = 2.5  # times the traced budget: a plain run is cheap, and meets late faults
LENGTH_WITH_TRACEBACK = 25
UPDATES_ON_OTHER_SEEDS = 40
UPDATES_ON_STEADY_KERNELS = 12  # a generator may step once in five or ten of its critic's


def plan_that_shows_more(runner: Runner, outcome: Outcome, plan: RunPlan) -> RunPlan | None:
    """Faults come late, or at random. Returns the plan of a trace that would show one that `plan` did not."""
    assert outcome.trace is not None
    unexplained = runner.spec.traceback is not None and not reproduction.reproduced(runner.spec.traceback, outcome)
    runner.announce("verify", "Training on plain torch")
    seeds = range(plan.seed + 1, 1 + (6 if unexplained else 1 if outcome.steps else 2))
    others = [_other_seed(runner, seed, outcome.trace.clock) for seed in seeds]
    longer = _plain(runner, plan, LENGTH_WITH_TRACEBACK if unexplained else PLAIN_RUN_LENGTH)
    runner.expect((outcome.sources, each) for each in [longer, *(others if outcome.trace.seed_matters else ())])
    plain = outcome.plain = runner.run(outcome.sources, longer)
    was_traced_that_far = plan.patience is None and plan.updates >= plain.clock + 10
    # A stand-in may be why its loss is not finite, and only a trace gets others.
    is_stood_in = runner.stand_ins.batch is not None or plain.has_made_up_data
    fails = plain.ending.kind == "error" or (plain.ending.kind == "not_finite" and is_stood_in)
    fails |= plain.met_a_refusal
    if fails and plain.clock >= outcome.trace.clock and not was_traced_that_far:
        return runner.plan(plan.seed, plain.clock + 10)
    if not plain.ending.well:
        return None
    if covering := old_torch.plan_that_covers(runner, outcome, plan):
        return covering

    for short in others if plain.seed_matters else ():
        runner.announce("verify", f"Tracing with seed {short.seed}")
        other = runner.run(outcome.sources, short)
        if other.faulty or old_torch.shows_more(outcome, other) or other.ending.kind == "error":
            return runner.plan(short.seed)
        outcome.trace.add_lines_of(other)
        if [value for _, value in other.losses] == [value for _, value in outcome.trace.losses[: len(other.losses)]]:
            break  # the script sets its own seed
    return None


def first_runs(runner: Runner, sources: Sources, plan: RunPlan, so_far: Trace) -> list[tuple[Sources, RunPlan]]:
    """What `plan_that_shows_more` will most likely ask for, going by the start of a trace."""
    plans = [_plain(runner, plan, PLAIN_RUN_LENGTH)]
    if so_far.seed_matters and plan.seed == 0:
        plans.append(_other_seed(runner, 1, plan.enough))
    return [(sources, each) for each in plans] + Reruns(runner, sources, plan.seed, so_far, None).likely()


def _plain(runner: Runner, plan: RunPlan, length: float) -> RunPlan:
    updates = max(plan.updates, int(length * runner.limits.run_updates))
    return replace(runner.plan(plan.seed), updates=updates, traced=False, enough=RunPlan.enough)


def _other_seed(runner: Runner, seed: int, traced_updates: int) -> RunPlan:
    return runner.plan(seed, min(UPDATES_ON_OTHER_SEEDS, traced_updates))


def conclude(runner: Runner, outcome: Outcome, matches: list[Match] | None = None) -> Outcome:
    """For sources whose trace is free of hazards, and whose gradients have matched."""
    trace, plain = outcome.trace, outcome.plain
    assert trace is not None and plain is not None
    if problem := problem_of(plain, runner.limits):
        name = "losses" if problem.code == ReasonCode.LOSS_NOT_FINITE else "runs"
        outcome.checks.append(Check(name=name, status="failed", detail=problem.reason))
        return outcome.fall_short(problem)
    outcome.checks.append(runs.passed(plain))
    outcome.caveats += runs.caveats(plain) + losses.caveats(trace, plain) + list(errors.caveats(plain))
    outcome.caveats += runs.unfinished_pause([plain, trace])

    runner.announce("verify", "Checking that the losses fall")
    reruns = Reruns(runner, outcome.sources, outcome.seed, trace, plain)
    runner.expect(reruns.likely())
    outcome.checks.append(falling := losses.check(trace, plain, reruns))
    runner.tracing.expect_nothing()
    if matches is None:
        matches = [step.match for step in outcome.steps if step.match]
    outcome.checks.append(_gradients_check(outcome, matches))

    if problem := _shortfall(runner, outcome, falling, matches):
        return outcome.end("unverified", problem)
    outcome.caveats += variants.caveats(runner, outcome)
    return outcome.end("verified" if outcome.sources.changed else "clean")


def out_of_time(runner: Runner) -> Problem:
    return Problem(
        ReasonCode.TIMED_OUT,
        f"The job ran past its {runner.limits.job_seconds:g} s. "
        "Give the script arguments that make a step cheaper, or raise GRADMEND_JOB_SECONDS.",
    )


def _shortfall(runner: Runner, outcome: Outcome, falling: Check, matches: list[Match]) -> Problem | None:
    assert outcome.trace is not None and outcome.plain is not None
    traces = [outcome.trace, *(each.reference.trace for each in matches)]
    if blind := next((trace.blind for trace in traces if trace.blind), None):
        return Problem(
            ReasonCode.NOT_TRACEABLE,
            f"The script {blind}, so the tracer may have missed a fault. Switch that off for this check.",
        )
    if any(trace.released for trace in traces):  # it ended there, and so did the runs that followed it
        return runs.OUT_OF_ROOM
    if caught := next(errors.doubts(outcome.plain), None):
        return Problem(ReasonCode.SCRIPT_ERROR, caught)
    if outcome.doubts:
        return Problem(ReasonCode.GRADIENTS_UNDECIDED, outcome.doubts[0])
    if not _tracer_changes_nothing(runner, outcome):
        return Problem(
            ReasonCode.GRADIENTS_UNDECIDED,
            "Two runs of the same script, with and without the tracer, give other gradients, so comparing them proves "
            "nothing. If the script seeds itself from the clock or the system, give it a fixed seed.",
        )
    if falling.status != "passed":
        return Problem(ReasonCode.LOSS_UNDECIDED, f"{falling.detail} {_way_to_a_trend(runner, outcome.plain)}")
    if problem := old_torch.review(runner, outcome, is_given=runner.spec.patch is not None):
        return problem
    return _left_to_adapters(runner, outcome) or reproduction.shortfall(runner.spec.traceback, outcome)


def _way_to_a_trend(runner: Runner, plain: Trace) -> str:
    """A higher cap on the updates helps only a run that met it."""
    if plain.clock >= min(runs.WANTED_UPDATES, runner.limits.run_updates):
        return "Give the script arguments with which it learns sooner, or raise GRADMEND_RUN_UPDATES."
    if plain.ending.by_itself:
        return "The script ends there. Give it arguments with which it trains for longer."
    return (
        "Time ran out. Give the script arguments that make a step cheaper, "
        "or raise GRADMEND_RUN_SECONDS and GRADMEND_JOB_SECONDS."
    )


def _left_to_adapters(runner: Runner, outcome: Outcome) -> Problem | None:
    """A script that stops without them is not `clean`. One that only looks whether an old name is there does not."""
    assert outcome.plain is not None
    if outcome.sources.changed or "removed" not in outcome.plain.stand_in_kinds:
        return None
    plan = replace(runner.plan(outcome.seed, outcome.plain.clock), traced=False)
    bare = runner.run(outcome.sources, plan, runner.stand_ins.changed(adapters=False))
    if bare.ending.kind != "error" or not (problem := problem_of(bare, runner.limits)):
        return None
    return Problem(
        ReasonCode.MISSING_PACKAGE,
        f"{problem.cause} Another library than torch has changed. With an adapter for it the script trains, and needs "
        "no other edit. Use the new interface, or name an environment with the old version (`--python`).",
    )


def _tracer_changes_nothing(runner: Runner, outcome: Outcome) -> bool:
    assert outcome.trace is not None and outcome.plain is not None
    if _starts_alike(outcome.trace, outcome.plain):
        return True
    if outcome.trace.device != "cuda":
        return False
    # The plain run has the script's own kernels, with TF32's rounding and other dropout masks.
    plan = replace(runner.plan(outcome.seed, UPDATES_ON_STEADY_KERNELS), traced=False, steady_kernels=True)
    steady = runner.run(outcome.sources, plan)
    return steady.ending.well and bool(steady.clock) and _starts_alike(outcome.trace, steady)


def _starts_alike(trace: Trace, plain: Trace) -> bool:
    noted = [update for update in plain.updates if update.gradients]
    if not noted:  # updates by hand are seen only by the tracer
        return all(
            abs(a - b) <= 1e-3 * abs(a) + 1e-6 for (_, a), (_, b) in zip(trace.losses[:3], plain.losses, strict=False)
        )
    return compare(trace, plain.model_copy(update={"updates": noted})).mismatch is None


def _gradients_check(outcome: Outcome, matches: list[Match]) -> Check:
    if not matches:
        detail = "No backward pass reads an overwritten tensor, so the gradients are those of the forward pass."
        return Check(name="gradients", status="passed", detail=detail)
    updates = min(each.comparison.updates for each in matches)
    worst = max(each.comparison.worst for each in matches)
    plans = [each.reference.plan for each in matches]
    changes = {
        "updates undone in both runs": any(plan.freeze for plan in plans),
        "an edge cut or a batch skipped": any(plan.cuts for plan in plans),
        "a pass kept out of an optimizer's gradients": any(plan.spares for plan in plans),
        "the repeated backward pass left out": any(plan.drops for plan in plans),
        "the carried state rewound": any(plan.rewinds or plan.unshared for plan in plans),
        "the new value copied into the weight": any(plan.write_backs for plan in plans),
        "autocast off in both runs": any(plan.full_precision for plan in plans),
        "random draws pinned": any(plan.pinned for plan in plans),
    }
    how = ", ".join(change for change, made in changes.items() if made)
    agreement = f"largest relative error {worst:.1e}" if worst else "identical"
    horizon = min(each.comparison.horizon for each in matches)
    if outcome.trace and horizon < outcome.trace.clock - 1:
        outcome.caveats.append(
            f"Gradients were compared over the first {horizon} rounds of updates; later ones were only run. "
            "A comparison ends with the reference's run, or once rounding has carried the two runs apart."
        )
    detail = (
        f"{updates} updates consume the same gradients as the reference{f' with {how}' if how else ''} ({agreement})."
    )
    return Check(name="gradients", status="passed", detail=detail)
