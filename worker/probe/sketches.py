"""Count sketches. They are linear and keep norms, so the distance of two estimates that of their tensors."""

from __future__ import annotations

import array
import base64
import functools
from collections.abc import Sequence

import torch

from .tensors import flat, joined

SKETCH_SIZE = 32
SMALL = 1 << 13  # values; for such a tensor the calls cost more than the arithmetic
_PIECE = SKETCH_SIZE << 13  # so many values stay in the processor's cache between the product and the sum


def sketch(tensor: torch.Tensor) -> list[float]:
    values = flat(tensor)
    if (count := values.numel()) <= SKETCH_SIZE:
        return values.tolist()
    total = torch.zeros(SKETCH_SIZE, dtype=torch.float32, device="cpu")
    for piece, signs in zip(values.split(_PIECE), _signs(count).split(_PIECE), strict=True):
        piece = piece * signs
        if spare := -piece.numel() % SKETCH_SIZE:
            piece = torch.nn.functional.pad(piece, (0, spare))
        total += piece.view(-1, SKETCH_SIZE).sum(0)
    return total.tolist()


def packed_sketch(tensor: torch.Tensor | None) -> str | None:
    return None if tensor is None else _packed(array.array("f", sketch(tensor)))


def packed_sketches(tensors: Sequence[torch.Tensor | None]) -> list[str | None]:
    """The same as one by one, but for rounding. The small tensors are done in one go."""
    small = {at: each for at, each in enumerate(tensors) if each is not None and _is_small(each)}
    packed = [None if at in small else packed_sketch(each) for at, each in enumerate(tensors)]
    if small:
        signs, buckets, ends = _layout(tuple(each.numel() for each in small.values()))
        values = joined(list(small.values()))
        sums = array.array("f", values.new_zeros(ends[-1]).scatter_add_(0, buckets, values * signs).tolist())
        for at, start, end in zip(small, ends, ends[1:], strict=False):
            packed[at] = _packed(sums[start:end])
    return packed


def _is_small(tensor: torch.Tensor) -> bool:
    return tensor.layout == torch.strided and tensor.dtype == torch.float32 and tensor.numel() <= SMALL


def _packed(numbers: array.array[float]) -> str:
    return base64.b64encode(numbers).decode()


@functools.cache
def _signs(count: int) -> torch.Tensor:
    if count <= SKETCH_SIZE:
        return torch.ones(count, dtype=torch.int8, device="cpu")
    generator = torch.Generator().manual_seed(count)
    return torch.randint(0, 2, (count,), generator=generator, dtype=torch.int8, device="cpu") * 2 - 1


@functools.lru_cache(maxsize=32)
def _layout(counts: tuple[int, ...]) -> tuple[torch.Tensor, torch.Tensor, list[int]]:
    """For tensors laid end to end: each value's sign and bucket, and where each tensor's buckets end."""
    ends, buckets = [0], []
    for count in counts:
        buckets.append(torch.arange(count, dtype=torch.int64, device="cpu") % SKETCH_SIZE + ends[-1])
        ends.append(ends[-1] + min(count, SKETCH_SIZE))
    return torch.cat([_signs(count) for count in counts]).float(), torch.cat(buckets), ends
