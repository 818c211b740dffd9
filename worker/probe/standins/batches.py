"""The batch size that the script asks for, a cap on it, and smaller images where that is not enough."""

from __future__ import annotations

import argparse
import inspect
import re
from collections.abc import Callable
from typing import Any

import torch
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from ..patching import wrap
from .hooks import Note

_SMALLEST_IMAGE = 16
# An option is lowered along with the loaders, since scripts also size their labels and noise by it.
_BATCH_OPTION = re.compile(r"batch_?(size|sz)|(^|_)(bs|bsz|batch)$", re.IGNORECASE)
_SIZE_OPTION = re.compile(
    r"^size$|(im(a?ge?)?|load|fine|input|patch|pic)_?(size|[hw]$)|crop|height|resol|^scale$", re.I
)


class Batches:
    def __init__(self, cap: int | None, shrink: int, note: Note) -> None:
        self.side = 0  # the shorter one of the images that loaders give
        self.sizes: list[int] = []  # options that may be the side of an image
        self._cap, self._shrink, self._note = cap, shrink, note
        self._of_loaders: list[tuple[bool, int]] = []
        self._of_options: list[int] = []
        self._signature = inspect.signature(DataLoader.__init__)

    @property
    def largest(self) -> int:
        """Of the loaders that shuffle, if there are any: the others usually evaluate."""
        return max(self._of_loaders)[1] if self._of_loaders else max(self._of_options, default=0)

    def install(self) -> None:
        wrap(DataLoader, "__init__", self._build_loader)
        wrap(_BaseDataLoaderIter, "__next__", lambda fetch, batches: self._shrunk(fetch(batches)))
        wrap(argparse.ArgumentParser, "parse_known_args", self._parse)

    def _capped(self, size: int) -> int:
        if self._cap is None or size <= self._cap:
            return size
        self._note(f"batch:{size}", f"The batch size was lowered from {size} to {self._cap}.")
        return self._cap

    def _shrunk(self, batch: Any) -> Any:
        if type(batch) in (list, tuple):
            return type(batch)(map(self._shrunk, batch))
        if type(batch) is dict:
            return {key: self._shrunk(value) for key, value in batch.items()}
        if not isinstance(batch, torch.Tensor) or batch.dim() < 3 or (side := min(batch.shape[-2:])) < _SMALLEST_IMAGE:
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
            size = given.arguments["batch_size"] = self._capped(size)
            self._of_loaders.append((bool(given.arguments.get("shuffle")), size))
        build(*given.args, **given.kwargs)

    def _parse(self, parse: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        options, rest = parse(*args, **kwargs)
        for name, value in list(getattr(options, "__dict__", {}).items()):
            if type(value) is int and _BATCH_OPTION.search(name):
                setattr(options, name, self._capped(value))
                self._of_options.append(self._capped(value))
            elif type(value) is int and _SIZE_OPTION.search(name) and 16 <= value <= 1024 and len(self.sizes) < 20:
                self.sizes.append(value)
        return options, rest
