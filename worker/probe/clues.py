"""What repairs need to know beyond the hazards, and side effects that a repair must leave as they were."""

from __future__ import annotations

import sys
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any

import torch

from . import names
from .coverage import Uncovered
from .parameters import Learner, Parameters, weights_of
from .patching import after, wrap
from .sites import Sites
from .sketches import sketch
from .tensors import storage_of
from .updates import Updates
from .watcher import Done, Operation

READINGS_KEPT = 300
STATE_NOTED_AT = (1, 8)


class Touches:
    """Places that use a learner outside any graph: clipping, averaging, schedules. They belong with its step."""

    def __init__(self, sites: Sites, parameters: Parameters, updates: Updates) -> None:
        self._sites, self._parameters, self._updates = sites, parameters, updates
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
        with Uncovered():
            self._calls[key := (self._sites.here(), id(owner))] += 1
            if self._calls[key].bit_count() == 1:  # ever more rarely, since its weights seldom change
                self._note(self._parameters.mask_of(weights_of(owner)))

    def _note(self, mask: int) -> None:
        self._masks[self._sites.here()] |= mask


class SideEffects:
    """Values that no gradient depends on: numbers that the script reads out, and state such as a moving average."""

    def __init__(self, sites: Sites, parameters: Parameters) -> None:
        self.readings: list[float] = []
        self.state: dict[str, list[float]] = defaultdict(list)
        self._sites, self._parameters = sites, parameters
        self._noted: set[int] = set()

    def on_reading(self, operation: Operation) -> Done | None:
        if len(self.readings) < READINGS_KEPT and operation.args[0].is_floating_point():
            return self.readings.append
        return None

    def on_update(self, learner: Learner) -> None:
        if learner.count not in STATE_NOTED_AT or learner.count in self._noted:
            return
        self._noted.add(learner.count)
        found: dict[str, torch.Tensor] = {}
        for frame in self._sites.frames():
            for expression, value in names.reachable(frame, self._sites):
                if isinstance(value, torch.Tensor) and not expression.isidentifier() and self._is_state(value):
                    found.setdefault(expression, value)
        for expression, value in found.items():
            self.state[expression].append(sum(number * number for number in sketch(value)) ** 0.5)

    def _is_state(self, tensor: Any) -> bool:
        leaf = self._parameters.find(tensor)
        plain = not torch.nn.parameter.is_lazy(tensor) and tensor.is_floating_point() and tensor.numel() < 1 << 22
        return plain and not (leaf and leaf.in_optimizer)


def mark_loose_parameters(sites: Sites) -> None:
    """`self.w = nn.Parameter(x).exp()` registers nothing, so `model.parameters()` misses a weight meant to learn."""

    def build(new: Callable[..., torch.Tensor], cls: type, /, *args: Any, **kwargs: Any) -> torch.Tensor:
        parameter = new(cls, *args, **kwargs)
        if sites.path_of(sys._getframe(2).f_code.co_filename):
            vars(parameter)["gradmend_loose_at"] = sites.here()
        return parameter

    def register(_module: object, _name: str, parameter: torch.Tensor) -> None:
        vars(parameter).pop("gradmend_loose_at", None)

    wrap(torch.nn.Parameter, "__new__", build)
    torch.nn.modules.module.register_module_parameter_registration_hook(register)


class GradientReads:
    """Notices when the gradient of a leaf outside any optimizer is used: a later write to it is then a descent."""

    def __init__(self) -> None:
        self.unread: dict[int, Any] = {}

    def on_operation(self, operation: Operation) -> None:
        if self.unread and operation.kind.name not in ("zero_", "detach"):
            for tensor in operation.inputs:
                if entry := self.unread.pop(storage_of(tensor), None):
                    entry[0].gradient_read = True
