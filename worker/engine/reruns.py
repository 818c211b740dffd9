"""The extra runs by which the `losses` check judges a loss that does not plainly fall."""

from __future__ import annotations

from dataclasses import dataclass, replace

from rewriter.sources import Sources
from worker.checks import losses
from worker.engine.runner import Runner
from worker.run_plan import RunPlan
from worker.trace import Trace

RERUN_SHARE = 0.05  # of the job's time
LONGER_SHARE = 0.12
LONGER_LENGTH = 20  # times the traced budget, at most
LATE = 0.7  # so much of it is gone
FEWEST_RERUN_UPDATES = 24
STEADY_BATCH = 8


@dataclass(frozen=True)
class Reruns:
    runner: Runner
    sources: Sources
    seed: int
    trace: Trace
    plain: Trace | None  # None while the runs are only guessed at
    batch: int | None = None  # in place of the usual cap
    one_item: bool = False

    def __call__(
        self, frozen: tuple[str, ...], one_batch: bool = False, updates: int | None = None, step_share: float = 1
    ) -> Trace:
        stand_ins = self.runner.stand_ins.changed(step_share=step_share * self.runner.stand_ins.step_share)
        stand_ins = stand_ins.changed(batch=self.batch or stand_ins.batch)
        return self.runner.run(self.sources, self._plan(frozen, one_batch, updates), stand_ins)

    def with_a_larger_batch(self) -> Reruns | None:
        cap = self.runner.stand_ins.batch
        batch = min(STEADY_BATCH, self.runner.setup.settings.budget.batch_size or STEADY_BATCH)
        has_time = self.runner.time_spent <= LATE
        return replace(self, batch=batch) if cap and cap < batch and self.trace.lowered_batches and has_time else None

    def with_one_item(self) -> Reruns | None:
        return replace(self, one_item=True) if self.runner.time_spent <= LATE else None

    def longer(self, frozen: tuple[str, ...]) -> Trace:
        """Some losses fall only slowly. If there is no time for more, this is the usual run."""
        limits, plain = self.runner.limits, self.plain
        if not (plain and plain.pace) or self.runner.time_spent > LATE:
            return self(frozen)
        start_up = max(plain.seconds - plain.clock * plain.pace, 0)
        seconds = min(LONGER_SHARE * limits.job_seconds, 0.8 * limits.run_seconds) - start_up
        updates = min(int(seconds / plain.pace), LONGER_LENGTH * limits.run_updates)
        return self(frozen, updates=updates if updates > self._plan(frozen, one_batch=False).updates else None)

    def likely(self) -> list[tuple[Sources, RunPlan]]:
        """In a game, one for each player whose loss is not known to fall."""
        one_batch = bool(self.runner.stand_ins.data) or (self.plain or self.trace).has_made_up_data
        return [(self.sources, self._plan(frozen, one_batch)) for frozen in losses.rivals(self.trace, self.plain)]

    def _plan(self, frozen: tuple[str, ...], one_batch: bool, updates: int | None = None) -> RunPlan:
        limits, plain = self.runner.limits, self.plain
        affordable = int(RERUN_SHARE * limits.job_seconds / max(plain.pace if plain else 0, 1e-6))
        if one_batch:
            each = losses.updates_for_a_value(self.trace, frozen)
            usual = min(max(affordable, each * (losses.FEWEST_VALUES + 5)), each * FEWEST_RERUN_UPDATES)
            updates = updates and each * updates
        else:
            usual = min(max(self.trace.clock, limits.run_updates), max(affordable, FEWEST_RERUN_UPDATES))
            usual = min(usual, plain.clock) if plain and not plain.ending.by_itself else usual
        by_hand = any(name.startswith("tensor:") for name in frozen)
        plan = self.runner.plan(self.seed, updates or usual)
        plan = replace(plan, one_batch=one_batch, one_item=self.one_item)
        return replace(plan, freeze=frozen, traced=by_hand, slopes=not one_batch)
