"""Small helpers on tensors, for looking at them without being seen by the tracer."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable, Iterator
from typing import Any

import torch

next_sequence_number = torch._C._autograd._get_sequence_nr
count_modes = torch._C._len_torch_dispatch_stack


class Unwatched:
    """Takes the tracer's dispatch mode off the stack for a while."""

    __slots__ = ("_mode",)

    def __enter__(self) -> Unwatched:
        self._mode = None
        if (count := count_modes()) and getattr(torch._C._get_dispatch_stack_at(count - 1), "is_tracer", False):
            self._mode = torch._C._pop_torch_dispatch_stack(None)
        return self

    def __exit__(self, *_: object) -> None:
        if self._mode is not None:
            torch._C._push_on_torch_dispatch_stack(self._mode)

    @contextlib.contextmanager
    def lifted(self) -> Iterator[None]:
        self.__exit__()
        try:
            yield
        finally:
            self.__enter__()


def storage_of(tensor: torch.Tensor) -> int:
    """The same number for all views and aliases of one block of memory."""
    try:
        return int(tensor.untyped_storage()._cdata)
    except (RuntimeError, NotImplementedError, ValueError):  # sparse, wrapped and lazy tensors have none
        return id(tensor)


def memory_of(tensor: torch.Tensor) -> Any:
    """The storage itself, not its address, which a tensor made out of sight may get next."""
    return tensor if storage_of(tensor) == id(tensor) else tensor.untyped_storage()


def tensors_in(values: Iterable[Any]) -> list[torch.Tensor]:
    found = []
    for value in values:
        if isinstance(value, torch.Tensor):
            found.append(value)
        elif isinstance(value, list | tuple):
            found += [item for item in value if isinstance(item, torch.Tensor)]
    return found


def same_values(a: torch.Tensor, b: torch.Tensor) -> bool:
    return a.shape == b.shape and a.dtype == b.dtype and bool(((a == b) | ((a != a) & (b != b))).all())


def flat(tensor: torch.Tensor) -> torch.Tensor:
    return _on_cpu(flat_where_it_lies(tensor))


def flat_where_it_lies(tensor: torch.Tensor) -> torch.Tensor:
    tensor = tensor.detach()
    if tensor.layout != torch.strided:
        tensor = tensor.to_dense()
    if tensor.is_complex():
        tensor = torch.view_as_real(tensor.resolve_conj())
    return tensor.reshape(-1).float()


def joined(tensors: list[torch.Tensor]) -> torch.Tensor:
    """A copy of the values end to end, on the CPU."""
    if tensors[0].is_cuda and len({(each.device, each.dtype) for each in tensors}) == 1:  # each copy waits for the GPU
        return torch.cat([each.detach().reshape(-1) for each in tensors]).cpu()
    tensors = [each if each.is_cpu and not each.requires_grad else _on_cpu(each.detach()) for each in tensors]
    values: torch.Tensor = torch._C._nn.flatten_dense_tensors(tensors)
    return values.clone() if len(tensors) == 1 else values


def _on_cpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor if tensor.is_cpu else tensor.cpu()  # the stand-in for CUDA makes `.cpu()` a copy
