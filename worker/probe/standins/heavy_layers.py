"""Foresees a convolution that would take the CPU too long to be timed."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch.nn import functional

from ..patching import wrap

MOST_PRODUCTS = 1e11
PRODUCTS_IN_A_SECOND = 5e10  # roughly, on two cores
PASSES = 3  # forward, and backward to the input and to the weights


def watch(on_too_slow: Callable[[float], None]) -> None:
    """`on_too_slow` gets the seconds that an update would spend in the layer."""

    def convolve(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        match args:  # as the layers call it
            case (torch.Tensor() as images, torch.Tensor() as weight, _, tuple(strides), *_) if images.is_cpu:
                places = images.shape[0] * images.shape[2:].numel() / max(math.prod(strides), 1)
                if images.dim() == weight.dim() and (products := places * weight.numel()) > MOST_PRODUCTS:
                    on_too_slow(PASSES * products / PRODUCTS_IN_A_SECOND)
        return original(*args, **kwargs)

    for name in ("conv2d", "conv3d"):
        wrap(functional, name, convolve)
