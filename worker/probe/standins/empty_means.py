"""The mean of an empty selection is 0, not NaN. No gradient changes: there is none either way.

Made-up data and random weights often leave a selection empty, such as that of the confident predictions.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from ..patching import wrap
from .hooks import Note

_LOSSES = (
    "binary_cross_entropy",
    "binary_cross_entropy_with_logits",
    "cross_entropy",
    "kl_div",
    "l1_loss",
    "mse_loss",
    "nll_loss",
    "smooth_l1_loss",
)


def install(note: Note) -> None:
    def mean(take: Callable[..., Any], input: torch.Tensor, *args: Any, **kwargs: Any) -> Any:
        result = take(input, *args, **kwargs)
        if input.numel() or not result.numel():
            return result
        note("empty", "The mean of an empty selection counted as 0, where it is NaN.")
        return result.nan_to_num()

    wrap(torch, "mean", mean)
    wrap(torch.Tensor, "mean", mean)
    for name in _LOSSES:
        wrap(functional, name, mean)
