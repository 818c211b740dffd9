"""Layers that count on the true size of an image take a smaller one.

They use a view of a part of their weight, so a write to the weight or the input is the fault that it would have been.
"""

from __future__ import annotations

from collections.abc import Callable, Collection
from typing import Any

import torch
from torch.nn import functional

from ..patching import wrap
from .hooks import Note


class SmallInputs:
    def __init__(self, is_on: bool, whole_widths: Collection[int], note: Note) -> None:
        """A linear layer is cut only if its width is among `whole_widths`: else the script itself may be at fault."""
        self.widths_run: set[int] = set()
        self._is_on, self._whole_widths, self._note = is_on, whole_widths, note

    def install(self) -> None:
        wrap(functional, "linear", self._multiply)
        if self._is_on:
            wrap(functional, "conv2d", self._convolve)
            for name in ("avg_pool2d", "max_pool2d"):
                wrap(functional, name, self._pool)

    def cuts(self, whole: int, given: int) -> bool:
        """Whether a linear layer for `whole` features is to take the `given` number."""
        if given == whole:
            self.widths_run.add(whole)
        elif self._is_on and 0 < given < whole and whole in self._whole_widths:
            self._note(f"resize:linear={whole}", f"A linear layer with {whole} inputs was cut to the smaller images.")
            return True
        return False

    def _multiply(self, multiply: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        match args:
            case (torch.Tensor(ndim=2) as rows, torch.Tensor(ndim=2) as weight, *rest) if not rows.is_nested:
                if type(rows.shape[1]) is int and self.cuts(weight.shape[1], rows.shape[1]):  # not under jit.trace
                    args = (rows, weight[:, : rows.shape[1]], *rest)
        return multiply(*args, **kwargs)

    def _convolve(self, convolve: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        match args:  # as the layers call it
            case (torch.Tensor() as images, torch.Tensor() as weight, _, _, (int(), int()) as padding, (1, 1), _):
                rows, columns = (side + 2 * pad for side, pad in zip(images.shape[-2:], padding, strict=False))
                if rows < weight.size(-2) or columns < weight.size(-1):
                    size = weight.size(-1)
                    self._note(f"resize:kernel={size}", f"A kernel of {size} was cut to the smaller images.")
                    args = (images, weight[..., :rows, :columns], *args[2:])
        return convolve(*args, **kwargs)

    def _pool(self, pool: Callable[..., Any], input: Any, kernel_size: Any, *args: Any, **kwargs: Any) -> Any:
        """Old networks end in a window that is as large as their last feature map."""
        window, sides = _pair(kernel_size), list(input.shape[-2:])
        padding = _pair(args[1] if len(args) > 1 else kwargs.get("padding", 0))
        if all(each > side + 2 * pad for each, side, pad in zip(window, sides, padding, strict=False)):
            self._note(f"resize:pool={window}", f"A pooling window of {window[0]} was cut to the smaller images.")
            kernel_size = [side + 2 * pad for side, pad in zip(sides, padding, strict=False)]
        return pool(input, kernel_size, *args, **kwargs)


def _pair(size: Any) -> list[int]:
    return (list(size) * 2)[:2] if isinstance(size, tuple | list) else [size] * 2
