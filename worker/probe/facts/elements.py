"""Elements of tensors that are used as if they were still the Python numbers that they were up to torch 0.3."""

from __future__ import annotations

import random
import sys
from collections.abc import Callable
from typing import Any

import torch

from ..patching import wrap
from ..sites import Sites
from ..watcher import Operation, Watcher
from .ledger import Ledger, is_integral


def install(ledger: Ledger, watcher: Watcher) -> None:
    def on_write(operation: Operation) -> None:
        target = operation.args[0]
        if not target.dim() and not target.requires_grad and operation.node is None:
            is_an_element = target.untyped_storage().nbytes() > target.element_size()
            ledger.note("scalar-write", "element" if is_an_element else "own")

    def shuffle(original: Callable[..., None], /, x: Any) -> None:
        if isinstance(x, torch.Tensor) and x.dim() == 1:
            ledger.note("shuffled-tensor")
        original(x)

    watcher.observe(("add_", "sub_", "mul_", "div_"), on_write)
    wrap(random, "shuffle", shuffle)


def note_keys(ledger: Ledger, sites: Sites) -> None:
    """Not through `wrap`: optimizers hash every weight at every step."""

    def by_identity(tensor: torch.Tensor) -> int:
        caller = sys._getframe(1)
        is_the_scripts = sites.path_of(caller.f_code.co_filename) or caller.f_globals.get("__name__") == "collections"
        if is_the_scripts and not tensor.dim() and not tensor.requires_grad:
            ledger.note("hashed-element", "int" if is_integral(tensor) else "float")
        return id(tensor)

    torch.Tensor.__hash__ = by_identity  # type: ignore[method-assign]
