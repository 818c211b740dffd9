"""Arithmetic on masks. Comparisons gave uint8 up to torch 1.1, and give bool since."""

from __future__ import annotations

from collections.abc import Callable
from types import FrameType
from typing import Any

import torch

from ..patching import wrap
from ..watcher import Operation, Watcher
from .ledger import Ledger, is_integral


def install(ledger: Ledger, watcher: Watcher) -> None:
    def on_sum(operation: Operation) -> None:
        left, right = operation.args[:2]
        if _is_bool(left) and _is_bool(right) and bool((left & right).any()):
            ledger.note("overlapping-masks")

    def on_difference(operation: Operation) -> None:
        operands = operation.args[:2][::-1] if operation.kind.name == "rsub" else operation.args[:2]
        for side, operand in zip(("left", "right"), operands, strict=False):
            if _is_bool(operand):
                ledger.note("subtracted-mask", side)

    def on_inversion(operation: Operation) -> None:
        tensor = operation.args[0]
        if is_integral(tensor) and not _is_bool(tensor):
            is_mask = bool(((tensor == 0) | (tensor == 1)).all())
            ledger.note("inverted-integers", "mask" if is_mask else "numbers")

    def note_number(tensor: object, value: object) -> None:
        if _is_bool(tensor) and type(value) in (int, float) and value not in (0, 1):
            ledger.note("number-in-mask")

    def set_item(original: Callable[..., None], tensor: torch.Tensor, index: Any, value: Any) -> None:
        note_number(tensor, value)  # it is a bool by the time that it is dispatched
        original(tensor, index, value)

    wrap(torch.Tensor, "__setitem__", set_item)
    watcher.observe(("masked_fill", "masked_fill_", "fill_"), lambda each: note_number(each.args[0], each.args[-1]))
    watcher.observe(("add", "add_"), on_sum)
    watcher.observe(("sub", "sub_", "rsub", "neg"), on_difference)
    watcher.observe(("bitwise_not",), on_inversion)


def note_byte_variables(ledger: Ledger, frame: FrameType, site: int) -> None:
    """The error does not say which part of an index is the mask."""
    variables = {**frame.f_globals, **frame.f_locals}
    attributes = {f"self.{name}": value for name, value in getattr(variables.get("self"), "__dict__", {}).items()}
    for name, value in (variables | attributes).items():
        if isinstance(value, torch.Tensor) and value.dtype == torch.uint8:
            ledger.note("byte-variable", name, site)


def _is_bool(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.dtype == torch.bool
