"""Smaller steps, since a rate that suits the script's own batch can diverge on a few samples.

A rate is lowered only while a step lasts, so the script and the checks see the one that the script set.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch.optim.optimizer import register_optimizer_step_post_hook, register_optimizer_step_pre_hook

from .hooks import Note

SAFE_RATE = 0.005  # of SGD, at any batch size


def install(share: float, batch_share: Callable[[], float], note: Note) -> None:
    own_rates: list[tuple[object, dict[str, Any], float]] = []

    def lower(optimizer: torch.optim.Optimizer, args: tuple[object, ...], kwargs: dict[str, object]) -> None:
        # A wrapper calls the real optimizer. A closure is the script's own code, and would see the lowered rate.
        if own_rates or any(map(callable, [*args[1:], *kwargs.values()])):
            return
        for group in optimizer.param_groups:
            if not isinstance(rate := group.get("lr"), float | int):
                continue
            # SGD's step grows with the noise of its batch. The adaptive optimizers' does not.
            is_plain = isinstance(optimizer, torch.optim.SGD)
            lowered = share * (max(rate * batch_share(), min(rate, SAFE_RATE)) if is_plain else rate)
            if lowered < rate:
                note("rate", "Learning rates were lowered to suit the smaller batch.")
                own_rates.append((optimizer, group, rate))
                group["lr"] = lowered

    def restore(optimizer: torch.optim.Optimizer, *_: object) -> None:
        while own_rates and own_rates[-1][0] is optimizer:
            group, rate = own_rates.pop()[1:]
            group["lr"] = rate

    register_optimizer_step_pre_hook(lower)
    register_optimizer_step_post_hook(restore)
