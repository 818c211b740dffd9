"""What data loaders give: smaller batches, smaller images where that is not enough, and shorter epochs."""

from __future__ import annotations

import copy
import inspect
import math
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data import BatchSampler, SubsetRandomSampler
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from ..patching import wrap
from .hooks import Note
from .sizes import SMALLEST_SIDE, NamedSizes

DEEPEST_STRIDE = LEAST_SHRUNK_SIDE = 32
SHORT_EPOCH = 16  # batches; half as many where a loader does not shuffle
BRIEF_EVALUATION = 2  # batches
HUGE_BATCH = 1 << 19  # pixels

_CHANNELS = (1, 3)
_CUT_SHORT = "Each epoch was cut short: its loader gave only the first samples."


class Batches:
    def __init__(self, named: NamedSizes, shrink: int, short_epochs: bool, is_brief: bool, note: Note) -> None:
        self.given = 0
        self.side = 0  # the shorter one of the images that loaders give
        self.on_huge_batch: Callable[[], None] = lambda: None
        self._named, self._shrink, self._short_epochs, self._note = named, shrink, short_epochs, note
        self._unshuffled_epoch = BRIEF_EVALUATION if is_brief else SHORT_EPOCH // 2
        self._of_loaders: list[tuple[bool, int]] = []
        self._signature = inspect.signature(DataLoader.__init__)

    @property
    def largest(self) -> int:
        """Of the loaders that shuffle, if there are any: the others usually evaluate."""
        return max(self._of_loaders)[1] if self._of_loaders else self._named.batch

    def install(self) -> None:
        wrap(DataLoader, "__init__", self._build_loader)
        wrap(_BaseDataLoaderIter, "__next__", self._fetch)

    def _fetch(self, fetch: Callable[[Any], Any], batches: Any) -> Any:
        """A sampler of episodes has a length of its own. Only in an evaluation is that sure to be no count of steps."""
        has_episodes = batches._auto_collation and type(batches._index_sampler) is not BatchSampler
        is_evaluating = self._short_epochs and has_episodes and not torch.is_grad_enabled()
        if is_evaluating and batches._num_yielded >= self._unshuffled_epoch:
            self._note("epoch", _CUT_SHORT)
            raise StopIteration
        return self._shrunk(fetch(batches))

    def _shrunk(self, batch: Any) -> Any:
        self.given += 1
        shapes: list[torch.Size] = []

        def measure(images: torch.Tensor) -> torch.Tensor:
            shapes.append(images.shape)
            return images

        _map_images(batch, measure)
        sizes = [shape[-2:] for shape in shapes]
        self.side = self.side or min(sizes[0] if sizes else [0])
        if shapes and shapes[0][0] * sizes[0].numel() > HUGE_BATCH:
            self.on_huge_batch()
        while self._shrink > 1 and 0 < self.side < self._shrink * LEAST_SHRUNK_SIDE:  # asked for blindly
            self._shrink //= 2
        if self._shrink == 1 or not sizes:
            return batch
        self._note("shrink", f"The images of each batch were shrunk to 1/{self._shrink} of their height and width.")
        # Images of several sizes must keep their ratio.
        rows, columns = map(self._kept, sizes[0]) if len(set(sizes)) == 1 else (None, None)
        return _map_images(
            batch, lambda images: images[..., : rows : self._shrink, : columns : self._shrink].contiguous()
        )

    def _kept(self, side: int) -> int:
        """So much of a side that it can be halved as often as before: a decoder must get back to the same size."""
        unit = math.gcd(side, DEEPEST_STRIDE) * self._shrink
        return side // unit * unit or side

    def _build_loader(self, build: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        given = self._signature.bind(*args, **kwargs)
        size = given.arguments.get("batch_size", 1)
        if type(size) is int and given.arguments.get("batch_sampler") is None:
            if not (setting := self._named.setting_behind(size)):
                size = given.arguments["batch_size"] = self._named.capped(size)
            sampler = given.arguments.get("sampler")
            is_shuffled = bool(given.arguments.get("shuffle")) or sampler is not None
            self._of_loaders.append((is_shuffled, setting or size))
            most = size * (SHORT_EPOCH if is_shuffled else self._unshuffled_epoch)
            if self._short_epochs and type(sampler) is SubsetRandomSampler:
                self._shorten_subset(sampler, most)
            elif self._short_epochs:
                self._shorten(given.arguments["dataset"], most)
        build(*given.args, **given.kwargs)

    def _shorten(self, dataset: Any, most: int) -> None:
        """By its own length, so that whatever the script works out from that agrees with the loader."""
        if not inspect.isfunction(getattr(type(dataset), "__len__", None)) or len(dataset) <= 2 * most:
            return
        self._note("epoch", _CUT_SHORT)
        wrap(type(dataset), "__len__", lambda length, each: most if each is dataset else length(each))

    def _shorten_subset(self, sampler: SubsetRandomSampler, most: int) -> None:
        if len(sampler.indices) > 2 * most:
            self._note("epoch", _CUT_SHORT)
            sampler.indices = sampler.indices[:most]


def _map_images(batch: Any, change: Callable[[torch.Tensor], torch.Tensor]) -> Any:
    if type(batch) in (list, tuple):
        return type(batch)(_map_images(part, change) for part in batch)
    if type(batch) is dict:
        return {key: _map_images(value, change) for key, value in batch.items()}
    if _is_a_holder(batch):
        vars(twin := copy.copy(batch)).update(_map_images(vars(batch), change))
        return twin
    if not isinstance(batch, torch.Tensor) or batch.dim() < 3:
        return batch
    if batch.dim() > 3 and batch.shape[-1] in _CHANNELS and min(batch.shape[-3:-1]) >= SMALLEST_SIDE:
        return change(batch.movedim(-1, -3)).movedim(-3, -1).contiguous()  # as OpenCV and NumPy keep them
    return change(batch) if min(batch.shape[-2:]) >= SMALLEST_SIDE else batch


def _is_a_holder(batch: object) -> bool:
    """A plain object of nothing but tensors, such as padded images with their mask."""
    parts = list(getattr(batch, "__dict__", {}).values()) if type(batch).__bases__ == (object,) else []
    return bool(parts) and all(each is None or isinstance(each, torch.Tensor) for each in parts)
