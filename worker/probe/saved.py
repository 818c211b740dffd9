"""Tensors that autograd saved. Each is copied just before it is overwritten, so a faulty script runs on."""

from __future__ import annotations

import weakref
from collections import defaultdict
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from .patching import wrap
from .spent import SpentTensors
from .tensors import Unwatched, count_modes, same_values, storage_of

SAVED_BETWEEN_SWEEPS = 512
WRITERS_KEPT = 8
_HALF_PRECISION = {kind: torch.finfo(kind).eps for kind in (torch.float16, torch.bfloat16)}


class Writer(NamedTuple):
    site: int
    operation: str = ""
    learner: str | None = None  # set when the write updates weights
    module: int | None = None  # where the module with inplace=True was built, or the DDP wrapper
    other_buffers: bool = False  # that wrapper broadcasts more than running statistics


class Overwrite(NamedTuple):
    writer: Writer | None
    silent: bool
    is_result: bool
    restored: bool  # False if the write was missed, so that backward got the new values


class GraphReleased(BaseException):
    """A backward pass needs a graph that the tracer could not afford to keep."""


class Saved:
    __slots__ = ("__weakref__", "copy", "identity", "is_result", "tensor", "version", "writers")

    def __init__(self, tensor: torch.Tensor, is_result: bool) -> None:
        self.tensor: torch.Tensor | None = tensor.detach()  # shares the version counter, and makes no cycle
        self.identity = id(tensor)
        self.version = tensor._version
        self.is_result = is_result
        self.copy: torch.Tensor | None = None
        self.writers: tuple[Writer, ...] = ()

    def original(self) -> torch.Tensor | None:
        """The values as they were saved, if they are still to be had."""
        if self.copy is not None or self.tensor is None:
            return self.copy
        return self.tensor if self.tensor._version == self.version else None


class SavedTensors:
    def __init__(self, is_result: Callable[[torch.Tensor], bool], frozen: set[str], spent: SpentTensors) -> None:
        self.spent = spent
        self.rounding = 0.0
        self.on_overwrite: Callable[[Overwrite], None] = lambda _: None
        self._is_result = is_result
        self._frozen = frozen
        self._by_storage: dict[int, list[weakref.ref[Saved]]] = defaultdict(list)
        self._early: dict[int, tuple[Saved, weakref.ref[torch.Tensor], object]] = {}
        self._unswept = 0

    def install(self) -> None:
        wrap(torch.autograd.function.FunctionCtx, "save_for_backward", self._save_early)

    def _save_early(self, save: Callable[..., None], context: Any, /, *tensors: Any) -> None:
        """Torch saves for a custom Function only after `forward`, which may have written to an input by then."""
        self._early = {}
        inputs = [tensor for tensor in tensors if isinstance(tensor, torch.Tensor) and tensor.requires_grad]
        self._early = {id(tensor): (self.pack(tensor), weakref.ref(tensor), tensor.grad_fn) for tensor in inputs}
        save(context, *tensors)

    def pack(self, tensor: torch.Tensor) -> Saved:
        # `mark_dirty` gives the tensor a new node, and says that the write is meant.
        if self._early and (early := self._early.pop(id(tensor), None)):
            saved, reference, node = early
            if reference() is tensor and tensor.grad_fn is node:
                saved.version, saved.is_result = tensor._version, False
                return saved
        if not count_modes():
            return self._save(tensor)
        with Unwatched():
            return self._save(tensor)

    def _save(self, tensor: torch.Tensor) -> Saved:
        saved = Saved(tensor, self._is_result(tensor))
        try:
            storage = tensor.untyped_storage()
            key, is_numpys = storage._cdata, not storage.resizable()
        except (RuntimeError, NotImplementedError):
            key, is_numpys = storage_of(tensor), False
        self._by_storage[key].append(weakref.ref(saved))
        self._unswept += 1
        if tensor.dtype in _HALF_PRECISION:
            self.rounding = max(self.rounding, _HALF_PRECISION[tensor.dtype])
        if is_numpys:  # NumPy's writes bypass the dispatcher
            saved.copy = tensor.detach().clone()
        return saved

    def unpack(self, saved: Saved) -> torch.Tensor:
        tensor, copy = saved.tensor, saved.copy
        if tensor is None:
            self.spent.was_missed = True
            raise GraphReleased
        self.spent.add(saved)
        loud = tensor._version != saved.version
        if copy is None and not loud:
            return tensor  # the real one, so that a write made inside backward is seen
        with Unwatched():
            if loud or self._changed_silently(saved, tensor):
                for writer in saved.writers or (None,):
                    self.on_overwrite(Overwrite(writer, not loud, saved.is_result, copy is not None))
                return tensor if copy is None else copy.clone()
        return tensor

    def was_undone(self, saved: Saved) -> bool:
        """Whether an update wrote to it, and was then undone on purpose."""
        return any(writer.learner in self._frozen for writer in saved.writers)

    def holds(self, storage: int) -> bool:
        return any(reference() for reference in self._by_storage.get(storage, ()))

    def before_write(self, storage: int, writer: Writer | None) -> None:
        copies: dict[object, torch.Tensor] = {}  # a recurrent net saves one weight hundreds of times
        for saved in self._alive(storage):
            if saved.copy is None and (tensor := saved.tensor) is not None:
                strided = tensor.layout == torch.strided
                view = (tensor.storage_offset(), tensor.shape, tensor.stride(), tensor.dtype) if strided else None
                if view not in copies:
                    copies[view] = tensor.clone()
                saved.copy = copies[view]
            if writer and writer not in saved.writers and len(saved.writers) < WRITERS_KEPT:
                saved.writers += (writer,)

    def before_rebind(self, tensor: torch.Tensor, new: torch.Tensor, writer: Writer) -> None:
        """`tensor.data = new` reaches the nodes that saved this very tensor as an input, not its views."""
        for saved in self._alive(storage_of(tensor)):
            if saved.identity == id(tensor) and not saved.is_result and saved.tensor is not None:
                saved.copy = saved.tensor.clone() if saved.copy is None else saved.copy
                saved.writers += (writer,)
                if saved.tensor._version == saved.version:
                    saved.tensor = new.detach()
                    saved.version = saved.tensor._version

    def begin_pass(self, retains: bool) -> None:
        self.spent.retaining = retains
        if self._unswept >= SAVED_BETWEEN_SWEEPS:
            self._unswept = 0
            for storage in [storage for storage in self._by_storage if not self._alive(storage)]:
                del self._by_storage[storage]

    def _alive(self, storage: int) -> list[Saved]:
        if not (references := self._by_storage.get(storage)):
            return []
        alive = [saved for reference in references if (saved := reference()) is not None]
        if len(alive) < len(references):
            references[:] = map(weakref.ref, alive)
        return alive

    def _changed_silently(self, saved: Saved, tensor: torch.Tensor) -> bool:
        return self.was_undone(saved) or (saved.copy is not None and not same_values(saved.copy, tensor))
