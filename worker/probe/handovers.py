"""What training hands on: checkpoints, and the metric that a schedule is given. No gradient of a short run shows it."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterator
from typing import Any

import torch
from torch.optim.lr_scheduler import ReduceLROnPlateau

from .patching import wrap
from .sites import Sites
from .tensors import Unwatched

KEPT_OF_EACH_KIND = 20
TENSORS_MEASURED = 64  # of one checkpoint
DEEPEST = 4


class Handovers:
    def __init__(self, sites: Sites, clock: Callable[[], int]) -> None:
        self.records: list[dict[str, Any]] = []
        self._sites, self._clock = sites, clock

    def install(self) -> None:
        wrap(torch, "save", self._save)
        wrap(ReduceLROnPlateau, "step", self._step)

    def _save(self, save: Callable[..., Any], /, obj: Any, *args: Any, **kwargs: Any) -> Any:
        tensors = itertools.islice(_tensors_in(obj, DEEPEST), TENSORS_MEASURED)
        self._note("checkpoint", (float(each.float().norm()) for each in tensors))
        return save(obj, *args, **kwargs)

    def _step(self, step: Callable[..., Any], /, schedule: Any, metrics: Any, *args: Any, **kwargs: Any) -> Any:
        result = step(schedule, metrics, *args, **kwargs)
        self._note("metric", map(float, [metrics]))
        return result

    def _note(self, kind: str, numbers: Iterator[float]) -> None:
        if (clock := self._clock()) and sum(each["kind"] == kind for each in self.records) < KEPT_OF_EACH_KIND:
            with Unwatched(), torch.no_grad():
                self.records.append({"kind": kind, "clock": clock, "site": self._sites.here(), "values": [*numbers]})


def _tensors_in(value: Any, depth: int) -> Iterator[torch.Tensor]:
    """Without batch statistics, which one more forward pass moves harmlessly."""
    if isinstance(value, torch.nn.Module):
        value = dict(torch.nn.Module.named_parameters(value))
    if type(value) in (torch.Tensor, torch.nn.Parameter):
        if value.is_floating_point() and value.layout is torch.strided and value.numel() > 1 and not value.is_meta:
            yield value
    elif depth and isinstance(value, dict | list | tuple):
        items = value.items() if isinstance(value, dict) else enumerate(value)
        for key, each in itertools.islice(items, 4 * TENSORS_MEASURED):
            if not str(key).endswith(("running_mean", "running_var")):
                yield from _tensors_in(each, depth - 1)
