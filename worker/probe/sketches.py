"""Count sketches. They are linear and keep norms, so the distance of two estimates that of their tensors."""

from __future__ import annotations

import array
import base64
import functools
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import torch

from .tensors import flat_where_it_lies, joined

SKETCH_SIZE = 32
SMALL = 1 << 13  # values; for such a tensor the calls cost more than the arithmetic
_PIECE = SKETCH_SIZE << 13  # so many values stay in the processor's cache between the product and the sum


def sketch(tensor: torch.Tensor) -> list[float]:
    values = flat_where_it_lies(tensor)
    if (count := values.numel()) <= SKETCH_SIZE:
        return values.tolist()
    total = torch.zeros(SKETCH_SIZE, dtype=torch.float32, device=values.device)
    for piece, signs in zip(values.split(_PIECE), _signs_on(values.device, count).split(_PIECE), strict=True):
        piece = piece * signs
        if spare := -piece.numel() % SKETCH_SIZE:
            piece = torch.nn.functional.pad(piece, (0, spare))
        total += piece.view(-1, SKETCH_SIZE).sum(0)
    return total.tolist()


def packed_sketch(tensor: torch.Tensor | None) -> str | None:
    return None if tensor is None else _packed(array.array("f", sketch(tensor)))


class Sketcher:
    """Sketches the gradients of updates. The small ones wait, and are done for many updates in one go."""

    def __init__(self) -> None:
        self._waiting: dict[tuple[int, ...], list[_Waiting]] = defaultdict(list)
        self._values_waiting = 0

    def packed(self, tensors: Sequence[torch.Tensor | None]) -> list[str | None]:
        """The list is complete after `finish`."""
        packed: list[str | None] = [None] * len(tensors)
        places, small, counts = [], [], []
        for at, each in enumerate(tensors):
            if each is None:
                continue
            if (count := each.numel()) <= SMALL and each.dtype is torch.float32 and each.layout is torch.strided:
                places.append(at)
                small.append(each)
                counts.append(count)
            else:
                packed[at] = packed_sketch(each)
        if small:
            self._waiting[tuple(counts)].append(_Waiting(joined(small), packed, places))
            self._values_waiting += sum(counts)
            if self._values_waiting >= _PIECE:
                self.finish()
        return packed

    def finish(self) -> None:
        for counts, updates in self._waiting.items():
            signs, buckets, ends = _layout(counts)
            values = torch.stack([each.values for each in updates]).mul_(signs)
            rows = values.new_zeros(len(updates), ends[-1]).scatter_add_(1, buckets.expand_as(values), values)
            for (_, packed, places), row in zip(updates, rows.tolist(), strict=True):
                sums = array.array("f", row)
                for at, start, end in zip(places, ends, ends[1:], strict=False):
                    packed[at] = _packed(sums[start:end])
        self._waiting.clear()
        self._values_waiting = 0


class _Waiting(NamedTuple):
    values: torch.Tensor
    packed: list[str | None]
    places: list[int]


def _packed(numbers: array.array[float]) -> str:
    return base64.b64encode(numbers).decode()


@functools.cache
def _signs(count: int) -> torch.Tensor:
    if count <= SKETCH_SIZE:
        return torch.ones(count, dtype=torch.int8, device="cpu")
    generator = torch.Generator().manual_seed(count)
    return torch.randint(0, 2, (count,), generator=generator, dtype=torch.int8, device="cpu") * 2 - 1


@functools.cache
def _signs_on(device: torch.device, count: int) -> torch.Tensor:
    return _signs(count).to(device)


@functools.lru_cache(maxsize=32)
def _layout(counts: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
    """For tensors laid end to end: each value's sign and bucket, and where each tensor's buckets end."""
    ends, buckets = [0], []
    for count in counts:
        buckets.append(torch.arange(count, dtype=torch.int64, device="cpu") % SKETCH_SIZE + ends[-1])
        ends.append(ends[-1] + min(count, SKETCH_SIZE))
    return torch.cat([_signs(count) for count in counts]).float(), torch.cat(buckets), ends
