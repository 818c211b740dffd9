"""Clipping and schedules. In a short run they may change nothing yet, so it is noted that they are called."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from typing import Any

import torch
from torch.optim import lr_scheduler

from .parameters import Learner, Parameters
from .patching import after, wrap


class Safeguards:
    def __init__(self, parameters: Parameters) -> None:
        self._parameters = parameters
        self._clipped = 0  # the bits of the weights whose gradient has been clipped since their last update
        self._scheduled: Counter[int] = Counter()

    def install(self) -> None:
        for module in (torch.nn.utils, torch.nn.utils.clip_grad):
            for name in ("clip_grad_norm_", "clip_grad_value_"):
                wrap(module, name, self._clip)
        for schedule in (lr_scheduler.LRScheduler, lr_scheduler.ReduceLROnPlateau):
            after(schedule, "step", lambda scheduler: self._scheduled.update([id(scheduler.optimizer)]))

    def on_update(self, learner: Learner, record: dict[str, Any]) -> None:
        record["clipped"] = (self._clipped & learner.mask).bit_count()
        record["scheduled"] = self._scheduled[id(learner.optimizer)]
        self._clipped &= ~learner.mask

    def _clip(self, clip: Callable[..., Any], /, parameters: Any, *args: Any, **kwargs: Any) -> Any:
        weights = [parameters] if isinstance(parameters, torch.Tensor) else list(parameters)
        self._clipped |= self._parameters.mask_of(each for each in weights if each.grad is not None)
        return clip(weights, *args, **kwargs)
