"""Weights that no optimizer holds: were they meant to learn, and do they?"""

from __future__ import annotations

import sys
from collections.abc import Callable
from typing import Any

import torch

from .patching import wrap
from .sites import Sites
from .tensors import storage_of
from .watcher import Operation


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
