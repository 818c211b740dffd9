"""Places that use a learner outside any graph: clipping, averaging, schedules. They belong with its step."""

from __future__ import annotations

from collections import Counter, defaultdict

import torch

from .parameters import Parameters, weights_of
from .patching import after
from .sites import Sites
from .tensors import storage_of
from .watcher import Operation


class Touches:
    def __init__(self, sites: Sites, parameters: Parameters) -> None:
        self._sites, self._parameters = sites, parameters
        self._masks: dict[int, int] = defaultdict(int)
        self._calls: Counter[tuple[int, int]] = Counter()

    def install(self) -> None:
        after(torch.optim.Optimizer, "zero_grad", self._called_on)
        after(torch.nn.Module, "zero_grad", self._called_on)
        for schedule in (torch.optim.lr_scheduler.LRScheduler, torch.optim.lr_scheduler.ReduceLROnPlateau):
            after(schedule, "step", lambda scheduler: self._called_on(scheduler.optimizer))

    def on_operation(self, operation: Operation) -> None:
        if operation.node is None and operation.kind.name not in ("t", "detach"):
            for tensor in operation.inputs:
                for leaf, _ in self._parameters.stored_in(storage_of(tensor)):
                    self._note(leaf.bit)

    def findings(self) -> dict[str, list[int]]:
        masks = {name: learner.mask for name, learner in self._parameters.learners.items()}
        return {name: [site for site, bits in self._masks.items() if bits & mask] for name, mask in masks.items()}

    def _called_on(self, owner: torch.optim.Optimizer | torch.nn.Module) -> None:
        self._calls[key := (self._sites.here(), id(owner))] += 1
        if self._calls[key].bit_count() == 1:  # ever more rarely, since its weights seldom change
            self._note(self._parameters.mask_of(weights_of(owner)))

    def _note(self, mask: int) -> None:
        self._masks[self._sites.here()] |= mask
