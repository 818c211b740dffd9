"""What the host asks of one run. `worker.run_plan.RunPlan` documents the fields."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Options:
    entry: str
    args: list[str]
    module: str | None  # set for `python -m`
    directory: str
    variables: dict[str, str]
    stand_ins: dict[str, Any]  # as `worker.stand_ins.StandIns`
    slowest_pace: float | None  # seconds an update; the run pauses if it is slower, or has made-up data to size
    glimpses: bool  # send what the trace shows so far, so that the host can look ahead
    sandboxed: bool
    weights_folder: str | None
    enough: int
    seed: int
    updates: int
    seconds: float
    patience: float | None
    traced: bool
    lenient: bool
    old_code: bool
    pinned: bool
    keeps_graphs: bool
    full_precision: bool
    steady_kernels: bool
    without_gpu: bool
    slopes: bool
    one_batch: bool
    one_item: bool
    freeze: list[str]
    perturb: bool
    cuts: list[dict[str, Any]]
    rewinds: list[dict[str, Any]]
    spares: list[dict[str, Any]]
    drops: list[Any]
    write_backs: list[Any]
    unshared: list[Any]
    record: str | None
    follow: str | None

    @property
    def is_adjusted(self) -> bool:
        return any((self.cuts, self.rewinds, self.spares, self.drops, self.write_backs, self.unshared, self.perturb))
