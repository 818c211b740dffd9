"""What data loaders give: smaller batches, smaller images where that is not enough, and shorter epochs."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from ..patching import wrap
from .hooks import Note
from .sizes import SMALLEST_SIDE, NamedSizes


class Batches:
    def __init__(self, named: NamedSizes, shrink: int, most_samples: int | None, note: Note) -> None:
        self.side = 0  # the shorter one of the images that loaders give
        self._named, self._shrink, self._most_samples, self._note = named, shrink, most_samples, note
        self._of_loaders: list[tuple[bool, int]] = []
        self._signature = inspect.signature(DataLoader.__init__)

    @property
    def largest(self) -> int:
        """Of the loaders that shuffle, if there are any: the others usually evaluate."""
        return max(self._of_loaders)[1] if self._of_loaders else self._named.batch

    def install(self) -> None:
        wrap(DataLoader, "__init__", self._build_loader)
        wrap(_BaseDataLoaderIter, "__next__", lambda fetch, batches: self._shrunk(fetch(batches)))

    def _shrunk(self, batch: Any) -> Any:
        if type(batch) in (list, tuple):
            return type(batch)(map(self._shrunk, batch))
        if type(batch) is dict:
            return {key: self._shrunk(value) for key, value in batch.items()}
        if not isinstance(batch, torch.Tensor) or batch.dim() < 3 or (side := min(batch.shape[-2:])) < SMALLEST_SIDE:
            return batch
        self.side = self.side or side
        if self._shrink == 1:
            return batch
        self._note("shrink", f"The images of each batch were shrunk to 1/{self._shrink} of their height and width.")
        return batch[..., :: self._shrink, :: self._shrink].contiguous()

    def _build_loader(self, build: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        given = self._signature.bind(*args, **kwargs)
        size = given.arguments.get("batch_size", 1)
        if type(size) is int and given.arguments.get("batch_sampler") is None:
            size = given.arguments["batch_size"] = self._named.capped(size)
            is_shuffled = bool(given.arguments.get("shuffle")) or given.arguments.get("sampler") is not None
            self._of_loaders.append((is_shuffled, size))
            if self._most_samples:
                self._shorten(given.arguments["dataset"], max(self._most_samples // (1 if is_shuffled else 4), size))
        build(*given.args, **given.kwargs)

    def _shorten(self, dataset: Any, most: int) -> None:
        """By its own length, so that whatever the script works out from that agrees with the loader."""
        if not hasattr(type(dataset), "__len__") or len(dataset) <= 2 * most:
            return
        self._note("epoch", "Each epoch was cut short: its loader gave only the first samples.")
        wrap(type(dataset), "__len__", lambda length, each: most if each is dataset else length(each))
