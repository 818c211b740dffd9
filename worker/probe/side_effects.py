"""Values that no gradient depends on: numbers that the script reads out, and state such as a moving average."""

from __future__ import annotations

import math
import re
import weakref
from typing import Any

import torch

from . import names
from .parameters import Learner, Parameters
from .sites import Sites
from .sketches import sketch
from .tensors import memory_of, storage_of
from .watcher import Done, Operation

READINGS_KEPT = 300
STATE_NOTED_AT = (1, 7, 8, 9, 40, 160)  # three in a row allow for a lag; an average may be taken only now and then
GRAPHS_MEASURED_AT = (7, 8, 9, 40)
MOST_NODES = 20_000
ALLOCATIONS = ("empty", "empty_like", "empty_strided", "new_empty")


class SideEffects:
    def __init__(self, sites: Sites, parameters: Parameters) -> None:
        self.readings: list[float] = []
        self.states: dict[int, dict[str, float]] = {}
        self.registered: dict[str, bool] = {}
        self._sites, self._parameters = sites, parameters
        self._graph_sizes: dict[str, list[int]] = {}
        self._never_written: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()  # by storage

    @property
    def growing(self) -> list[str]:
        """The state whose graph was larger each time."""
        measured = (each for each in self._graph_sizes.items() if len(each[1]) == len(GRAPHS_MEASURED_AT))
        return [name for name, sizes in measured if _grows(sizes, name.isidentifier())]

    def on_reading(self, operation: Operation) -> Done | None:
        if len(self.readings) < READINGS_KEPT and operation.args[0].is_floating_point():
            return self.readings.append
        return None

    def on_allocation(self, _: Operation) -> Done:
        return lambda tensor: self._never_written.update({storage_of(tensor): memory_of(tensor)})

    def on_write(self, target: torch.Tensor) -> None:
        if self._never_written:
            self._never_written.pop(storage_of(target), None)

    def on_update(self, learner: Learner) -> None:
        if learner.count not in STATE_NOTED_AT or learner.count in self.states:
            return
        values = [each for frame in self._sites.frames() for each in names.reachable(frame, self._sites)]
        registered = _registered(values)
        found = dict(registered.values())
        for name, tensor in found.items():
            if self._is_state(tensor):
                self.registered[name] = self.registered.get(name, False) or not tensor.is_leaf
        for expression, value in values:
            if isinstance(value, torch.Tensor) and not expression.isidentifier() and id(value) not in registered:
                found.setdefault(expression, value)
        state = {name: each for name, each in found.items() if self._is_state(each)}
        self.states[learner.count] = {name: self._size(each) for name, each in state.items()}
        seen: set[object] = set()
        buffers = {name: each for name, each in values if name.isidentifier() and _is_a_filled_buffer(each)}
        for name, tensor in (state | buffers).items() if learner.count in GRAPHS_MEASURED_AT else ():
            if tensor.requires_grad and not tensor._is_view():
                self._graph_sizes.setdefault(name, []).append(_nodes_behind(tensor, seen))

    def _size(self, tensor: torch.Tensor) -> float:
        """Memory that was never written holds other leftovers in each run."""
        return math.nan if storage_of(tensor) in self._never_written else math.hypot(*sketch(tensor))

    def _is_state(self, tensor: Any) -> bool:
        leaf = self._parameters.find(tensor)
        plain = not torch.nn.parameter.is_lazy(tensor) and tensor.is_floating_point() and tensor.numel() < 1 << 22
        return plain and not (tensor.is_meta or tensor.is_nested) and not (leaf and leaf.in_optimizer)


def _is_a_filled_buffer(value: Any) -> bool:
    return isinstance(value, torch.Tensor) and not value._is_view() and type(value.grad_fn).__name__ == "CopySlices"


def _grows(sizes: list[int], is_a_buffer: bool) -> bool:
    """One filling of a buffer may serve several updates."""
    return sizes == sorted(sizes) and sizes[-1] > 2 * sizes[0] if is_a_buffer else sizes == sorted(set(sizes))


def _registered(values: list[tuple[str, Any]]) -> dict[int, tuple[str, torch.Tensor]]:
    """The buffers and parameters of these modules, however deep, each under one name."""
    found: dict[int, tuple[str, torch.Tensor]] = {}
    seen: set[torch.nn.Module] = set()
    for expression, value in values:
        if isinstance(value, torch.nn.Module):
            for path, module in torch.nn.Module.named_modules(value, seen, expression):
                for name, tensor in {**module._buffers, **module._parameters}.items():
                    if tensor is not None:
                        found.setdefault(id(tensor), (re.sub(r"\.(\d+)\b", r"[\1]", f"{path}.{name}"), tensor))
    return found


def _nodes_behind(tensor: torch.Tensor, seen: set[object]) -> int:
    """Those that are not in `seen` yet."""
    before, pending = len(seen), [tensor.grad_fn]
    while pending and len(seen) < MOST_NODES:
        if (node := pending.pop()) is not None and node not in seen:
            seen.add(node)
            pending += [read for read, _ in node.next_functions]
    return len(seen) - before
