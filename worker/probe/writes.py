"""What a write means: which saved tensors it overwrites, and whether it is a hand-written update."""

from __future__ import annotations

import contextlib
import itertools
from collections.abc import Callable
from typing import Any

import torch

from .parameters import Leaf, Learner, Parameters
from .patching import after, wrap
from .saved import SavedTensors, Writer
from .sites import Sites, all_frames
from .tensors import Unwatched, storage_of
from .trials import Trials
from .updates import Updates
from .watcher import Done

LIBRARY_FRAMES = 12


class Writes:
    def __init__(
        self, sites: Sites, saved: SavedTensors, parameters: Parameters, updates: Updates, trials: Trials
    ) -> None:
        self._trials = trials
        self.listener: Callable[[int], None] | None = None
        self._sites, self._saved, self._parameters, self._updates = sites, saved, parameters, updates

    def install(self) -> None:
        data: Any = torch._C.TensorBase.data
        rebind = property(data.__get__, lambda tensor, new: self._rebind(data, tensor, new))
        torch.Tensor.data = rebind  # type: ignore[assignment]
        wrap(torch.Tensor, "numpy", self._share)
        after(torch.nn.Module, "__init__", self._note_module)
        wrap(torch.optim.Optimizer, "zero_grad", _clear_gradients)

    def before_write(self, target: torch.Tensor, operation: str) -> Done | None:
        storage = storage_of(target)
        if self.listener:
            self.listener(storage)
        weights = [(leaf, tensor) for leaf, tensor in self._parameters.stored_in(storage) if leaf.reached]
        if self._saved.holds(storage):
            self._saved.before_write(storage, self._writer(operation, weights[0][0] if weights else None))
        if not weights:
            return None
        site, befores = self._sites.here(), [tensor.detach().clone() for _, tensor in weights]

        def note_updates(_: object) -> None:
            for (leaf, tensor), before in zip(weights, befores, strict=True):
                self._by_hand(leaf, tensor, before, site)

        return note_updates

    def before_step(self, learner: Learner, site: int) -> None:
        """An optimizer runs unwatched, for speed: it counts as one write to each of its weights."""
        writer = Writer(site, "step", learner.name)
        self._trials.on_step(learner.leaves)
        for leaf in learner.leaves:
            if (tensor := leaf.tensor()) is not None:
                self._saved.before_write(storage_of(tensor), writer)

    def _rebind(self, data: Any, tensor: torch.Tensor, new: torch.Tensor) -> None:
        # `x.data += y` assigns back what it has just written to.
        if not isinstance(new, torch.Tensor) or self._updates.stepping or _same_memory(tensor, new):
            data.__set__(tensor, new)
            self._parameters.moved(tensor)
            return
        leaf = self._parameters.find(tensor)
        leaf = leaf if leaf and leaf.reached else None
        with Unwatched():
            self._saved.before_rebind(tensor, new, self._writer("data", leaf))
            before = tensor.detach() if leaf else tensor  # a lazy layer's weight cannot be read yet
            data.__set__(tensor, new)
            self._parameters.moved(tensor)
            if leaf:
                self._by_hand(leaf, tensor, before, self._sites.here())

    def _by_hand(self, leaf: Leaf, tensor: torch.Tensor, before: torch.Tensor, site: int) -> None:
        self._updates.by_hand(leaf, tensor, before, site)
        self._trials.on_write(leaf, tensor, before, Writer(site, "trial", self._parameters.learner_by_hand(leaf).name))

    def _share(self, numpy: Callable[..., Any], tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        with Unwatched():
            self._saved.before_write(storage_of(tensor), None)  # NumPy may write to it unseen
        return numpy(tensor, *args, **kwargs)

    def _note_module(self, module: torch.nn.Module) -> None:
        if "inplace" in getattr(type(module), "__constants__", ()):
            vars(module)["gradmend_built_at"] = self._sites.here()

    def _writer(self, operation: str, leaf: Leaf | None) -> Writer:
        learner = self._parameters.learner_by_hand(leaf).name if leaf else None
        return Writer(self._sites.here(), operation, learner, self.inplace_module())

    def inplace_module(self) -> int | None:
        """Where the library module that is writing was built, if it has inplace=True."""
        for frame in itertools.islice(all_frames(), LIBRARY_FRAMES):
            if self._sites.path_of(frame.f_code.co_filename):
                break
            if frame.f_code.co_name == "forward" and getattr(module := frame.f_locals.get("self"), "inplace", False):
                return getattr(module, "gradmend_built_at", None)
        return None


def _clear_gradients(zero_grad: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
    only_drops = kwargs.get("set_to_none", args[1] if len(args) > 1 else True)  # and so writes to nothing
    with Unwatched() if only_drops else contextlib.nullcontext():
        zero_grad(*args, **kwargs)


def _same_memory(a: torch.Tensor, b: torch.Tensor) -> bool:
    return storage_of(a) == storage_of(b) and bool(a.storage_offset() == b.storage_offset())
