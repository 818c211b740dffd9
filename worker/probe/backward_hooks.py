"""Notices hooks that run the script's code during a backward pass. Such a pass has to be watched."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch

from .patching import wrap


class BackwardHooks:
    def __init__(self) -> None:
        self.exist = False

    def install(self) -> None:
        wrap(torch.Tensor, "register_hook", self._register)
        wrap(torch.Tensor, "register_post_accumulate_grad_hook", self._register)
        wrap(torch.autograd.Function, "_register_hook", self._register)  # every node's hooks go through this

    def _register(self, register: Callable[..., Any], owner: object, /, hook: Callable[..., Any]) -> Any:
        self.exist |= not str(getattr(hook, "__module__", "")).startswith(f"{__package__}.")
        return register(owner, hook)
