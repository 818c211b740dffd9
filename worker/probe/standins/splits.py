"""A split by counts or indices that are written out for the real dataset is fitted to the made-up one."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Sequence, Sized
from typing import Any

import torch
from torch.utils.data import DataLoader, Subset, SubsetRandomSampler

from ..patching import after, wrap
from .hooks import Note


class Splits:
    def __init__(self, note: Note) -> None:
        self._note = note

    def install(self) -> None:
        for module in (torch.utils.data, torch.utils.data.dataset):
            wrap(module, "random_split", self._split)
        after(Subset, "__init__", lambda subset: self._fit(subset, subset.dataset))
        after(DataLoader, "__init__", self._fit_sampler)

    def _split(self, split: Callable[..., Any], dataset: Sized, lengths: Sequence[Any], *args: Any, **kw: Any) -> Any:
        if min(lengths, default=0) >= 1 and len(lengths) <= len(dataset) < sum(lengths):
            spare = len(dataset) - len(lengths)  # each part keeps a sample
            lengths = [1 + spare * each // sum(lengths) for each in lengths]
            lengths[0] += len(dataset) - sum(lengths)
            self._say()
        return split(dataset, lengths, *args, **kw)

    def _fit_sampler(self, loader: DataLoader[Any]) -> None:
        if type(loader.sampler) is SubsetRandomSampler:
            self._fit(loader.sampler, loader.dataset)

    def _fit(self, part: Any, dataset: Any) -> None:
        """Only for a set of far more: an index that is one too large is the script's own mistake."""
        with contextlib.suppress(TypeError, ValueError, NotImplementedError):  # no length, or keys that are no numbers
            indices = part.indices.tolist() if isinstance(part.indices, torch.Tensor) else part.indices
            if 0 < 2 * (count := len(dataset)) <= max(indices[:]):
                part.indices = [int(each) % count for each in indices[:count]]
                self._say()

    def _say(self) -> None:
        self._note("split", "A split that counts on the real dataset's size was fitted to the made-up one.")
