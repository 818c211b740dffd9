"""Makes two traced runs on a GPU comparable. The plain run keeps the script's own settings."""

from __future__ import annotations

import os
from collections.abc import Callable

import torch

from .patching import wrap


def install() -> None:
    if not torch.cuda.is_available():
        return
    # Each thread numbers its graph nodes by itself, and only this one has the script's frames.
    torch.autograd.set_multithreading_enabled(False)
    os.environ["NVIDIA_TF32_OVERRIDE"] = "0"  # TF32 rounds at the checks' tolerance
    # Where a model is too large for the tape, nothing else stops a kernel's noise from building up.
    torch.use_deterministic_algorithms(True, warn_only=True)
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]
    for name, value in {"benchmark": False, "deterministic": True}.items():  # a timed choice differs between runs
        setattr(torch.backends.cudnn, name, value)
        setattr(type(torch.backends.cudnn), name, _fixed(value))
    for owner in (torch._VF, torch):
        wrap(owner, "dropout", _unfused_dropout)
        torch.jit._builtins._register_builtin(owner.dropout, "aten::dropout")  # or TorchScript compiles the wrapper


def have_failed() -> bool:
    """After one failed assertion in a kernel, every call of CUDA fails."""
    try:
        if torch.cuda.is_initialized():
            torch.cuda.synchronize()
    except RuntimeError:
        return True
    return False


def _fixed(value: bool) -> property:
    return property(lambda _: value, lambda *_: None)


def _unfused_dropout(dropout: Callable[..., torch.Tensor], input: torch.Tensor, p: float, train: bool) -> torch.Tensor:
    """CUDA's fused kernel draws another mask than dropout in place does."""
    if not (input.is_cuda and train and 0 < p < 1) or input.is_nested:
        return dropout(input, p, train)
    return input * torch.empty_like(input).bernoulli_(1 - p).div_(1 - p)
