"""What the tracer can see of a script, and why it may have missed something."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ..parameters import Parameters
from ..patching import after, wrap
from ..saved import SavedTensors
from ..sites import Sites
from . import broadcasts
from .checkpointing import OWN_HOOKS, Checkpoints

REFUSALS_BETWEEN_PASSES = 10  # past that the script trains by torch.func alone, and there is nothing to trace
_autograd: Any = torch._C._autograd


class Sight:
    def __init__(self, sites: Sites, saved: SavedTensors, parameters: Parameters) -> None:
        self.blind: str | None = None  # completes "The script ..."
        self._sites, self._saved, self._parameters = sites, saved, parameters
        self._refusals = 0
        self._refused = False

    def install(self) -> None:
        """Call once the tracer's own hooks are in place."""
        broadcasts.install(self._sites, self._saved)
        Checkpoints(self._saved, self._go_blind).install()
        after(torch.autograd.graph.saved_tensors_hooks, "__enter__", self._on_hooks)
        wrap(torch.autograd.graph, "disable_saved_tensors_hooks", self._without_hooks)

    def on_pass(self) -> None:
        self._refusals = 0
        if threading.current_thread() is not threading.main_thread():
            self._go_blind("trains in a thread of its own")

    def on_inner_pass(self, roots: list[torch.Tensor]) -> None:
        """A pass that a custom Function or a hook runs during another."""
        seen, pending = set(), [] if self.blind else [root.grad_fn for root in roots]
        while pending:
            if (node := pending.pop()) is not None and node not in seen:
                seen.add(node)
                pending += [read for read, _ in node.next_functions]
                leaf = self._parameters.find(node.variable) if hasattr(node, "variable") else None
                if leaf and self._parameters.is_trained(leaf):
                    self._go_blind("runs one backward pass inside another, as a checkpoint of its own making does")
                    return

    def _go_blind(self, reason: str) -> None:
        self.blind = self.blind or reason

    def _on_hooks(self, hooks: object) -> None:
        if not isinstance(hooks, OWN_HOOKS):
            self._go_blind("installs saved-tensor hooks of its own")

    @contextlib.contextmanager
    def _without_hooks(self, disable: Callable[[str], Any], /, error_message: str) -> Iterator[None]:
        """Give way to `torch.func`, so that faults elsewhere are still found."""
        self._refusals += not self._refused
        with contextlib.ExitStack() as stack:
            if not self._refused and self._refusals <= REFUSALS_BETWEEN_PASSES:
                self._go_blind("takes gradients with `torch.func`, which refuses the tracer's hooks")
                _autograd._pop_saved_tensors_default_hooks()
                self._refused = True
                stack.callback(self._restore_hooks)
            stack.enter_context(disable(error_message))
            yield

    def _restore_hooks(self) -> None:
        self._refused = False
        _autograd._push_saved_tensors_default_hooks(self._saved.pack, self._saved.unpack)
