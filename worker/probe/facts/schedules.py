"""Whether a learning-rate schedule is stepped before its optimizer is, and how often."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

from torch.optim.lr_scheduler import LRScheduler
from torch.optim.optimizer import register_optimizer_step_post_hook

from ..patching import after, wrap
from .ledger import Ledger


def install(ledger: Ledger) -> None:
    watched: set[type] = set()
    built: set[int] = set()  # not on the object, whose attributes go into checkpoints
    updates: Counter[int] = Counter()  # by optimizer
    updates_at_last_step: dict[int, int] = {}  # by schedule

    def step(owner: type, original: Callable[..., Any], schedule: Any, /, *args: Any, **kwargs: Any) -> Any:
        if id(schedule) in built and not args and not kwargs:
            is_early = not getattr(schedule.optimizer, "_opt_called", False)
            ledger.note("schedule-step", "early" if is_early else "late")
            if is_early and owner is not LRScheduler:
                ledger.note("schedule-step", "own")
            so_far = updates[id(schedule.optimizer)]
            if since := so_far - updates_at_last_step.get(id(schedule), so_far):
                ledger.note("schedule-pace", "each update" if since == 1 else "seldom")
            updates_at_last_step[id(schedule)] = so_far
        return original(schedule, *args, **kwargs)

    def on_built(schedule: object) -> None:
        built.add(id(schedule))
        if (owner := next(each for each in type(schedule).__mro__ if "step" in vars(each))) not in watched:
            watched.add(owner)
            wrap(owner, "step", lambda *args, **kwargs: step(owner, *args, **kwargs))

    register_optimizer_step_post_hook(lambda optimizer, *_: updates.update([id(optimizer)]))
    after(LRScheduler, "__init__", on_built)
