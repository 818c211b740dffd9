"""Accelerate finds the CPU by itself, but would leave out float16 autocast and DDP there, and both bear on faults."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch

from ..patching import wrap
from .notes import Note


def install(module: Any, note: Note) -> None:
    def build(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        if kwargs.get("mixed_precision") == "fp16":
            note("accelerate", "Accelerate used bfloat16 in place of float16, which is for GPUs.")
            kwargs["mixed_precision"] = "bf16"
        if "LOCAL_RANK" in os.environ:  # started by a launcher
            kwargs["cpu"] = True
        original(*args, **kwargs)

    if not torch.cuda.is_available():
        wrap(module.Accelerator, "__init__", build)
