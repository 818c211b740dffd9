"""Activation checkpointing. The tracer saves what the checkpoint drops, and holds the recomputed values against it.

Backward gets the forward pass's values, as everywhere. Where the recomputed ones differ, torch would have been wrong.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch.utils import checkpoint

from ..patching import after, wrap
from ..saved import Saved, SavedTensors
from ..tensors import Unwatched, same_values

OWN_HOOKS = (checkpoint._checkpoint_hook, checkpoint._recomputation_hook)


class Checkpoints:
    def __init__(self, saved: SavedTensors, go_blind: Callable[[str], None]) -> None:
        self._saved, self._go_blind = saved, go_blind
        self._reentrant = False

    def install(self) -> None:
        after(checkpoint._checkpoint_hook, "__init__", self._save_too)
        wrap(checkpoint.CheckpointFunction, "apply", self._in_one_graph)

    def _in_one_graph(self, apply: Callable[..., Any], function: Any, preserve: bool, /, *args: Any) -> Any:
        """The reentrant kind hides its weights in a graph of its own, so the other kind stands in for it."""
        if not (torch.is_grad_enabled() and any(map(_needs_gradient, args))):
            return apply(function, preserve, *args)  # nothing in it gets a gradient
        outer, self._reentrant = self._reentrant, True
        try:
            with checkpoint.set_checkpoint_early_stop(False):
                result = checkpoint.checkpoint(function, *args, use_reentrant=False, preserve_rng_state=preserve)
        finally:
            self._reentrant = outer
        parts = result if isinstance(result, tuple) else (result,)
        if any(map(_needs_gradient, torch.utils._pytree.tree_leaves([x for x in parts if not torch.is_tensor(x)]))):
            self._go_blind("returns tensors in a container from a reentrant checkpoint, which cuts their gradients")
        return result

    def _save_too(self, hooks: Any) -> None:
        drop, recompute, reentrant = hooks.pack_hook, hooks.unpack_hook, self._reentrant

        @functools.wraps(drop)
        def pack(tensor: torch.Tensor) -> tuple[Saved, Any]:
            return self._saved.pack(tensor), drop(tensor)

        def unpack(packed: tuple[Saved, Any]) -> torch.Tensor:
            if reentrant and not torch.autograd._is_checkpoint_valid():
                raise RuntimeError("With use_reentrant=True, a checkpoint allows neither `inputs=` nor `.grad()`.")
            return self._judge(packed[0], recompute(packed[1]), reentrant)

        hooks.pack_hook, hooks.unpack_hook = pack, unpack

    def _judge(self, saved: Saved, recomputed: torch.Tensor, checks_versions: bool) -> torch.Tensor:
        if saved.tensor is None:
            return self._saved.unpack(saved)  # which says that it was released
        with Unwatched():
            original = saved.original()
            differs = original is None or not same_values(original, recomputed)
        if not (differs or self._saved.was_undone(saved) or (checks_versions and recomputed._version != saved.version)):
            self._saved.spent.add(saved)
            return recomputed  # a write after the checkpoint does no harm
        if differs and not saved.writers:
            self._go_blind("has a checkpoint that gives other values when backward runs it again")
        return self._saved.unpack(saved)


def _needs_gradient(value: object) -> bool:
    return isinstance(value, torch.Tensor) and value.requires_grad
