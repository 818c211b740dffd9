"""Whether it matters that a `reshape` copied: one of the two is written to, and the other is read after that."""

from __future__ import annotations

import weakref
from collections.abc import Callable
from typing import Any

import torch

from ..patching import wrap
from ..sites import Sites
from ..tensors import memory_of, storage_of
from ..watcher import Operation, Watcher
from .ledger import Ledger


class ReshapedCopies:
    def __init__(self, ledger: Ledger, sites: Sites, watcher: Watcher) -> None:
        self._ledger, self._sites, self._watcher = ledger, sites, watcher
        self._pairs: dict[tuple[int, int], int] = {}  # the site of the copy, by both storages, while both live
        self._outdated: dict[int, int] = {}  # that site, by the storage that missed a write

    def install(self) -> None:
        for name in ("reshape", "reshape_as"):
            wrap(torch.Tensor, name, self._reshape)

    def _reshape(self, reshape: Callable[..., Any], tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        result = reshape(tensor, *args, **kwargs)
        if type(result) is torch.Tensor and not result._is_view():
            pair = storage_of(tensor), storage_of(result)
            if self._on_operation not in self._watcher.observers:
                self._watcher.observers.append(self._on_operation)
            self._pairs[pair] = self._sites.here()
            for each in (tensor, result):
                weakref.finalize(memory_of(each), self._forget, pair, storage_of(each))
        return result

    def _forget(self, pair: tuple[int, int], storage: int) -> None:
        """The one that lives on stays outdated."""
        self._pairs.pop(pair, None)
        self._outdated.pop(storage, None)

    def _on_operation(self, operation: Operation) -> None:
        if self._outdated:
            for storage in map(storage_of, operation.inputs):
                if outdated := self._outdated.get(storage):
                    self._ledger.note("reshaped-copy-differs", site=outdated)
        if self._pairs and operation.kind.writes:
            for written in map(storage_of, operation.targets):
                for pair, site in list(self._pairs.items()):
                    if written in pair:
                        self._outdated[pair[written == pair[0]]] = site
        elif not (self._pairs or self._outdated):  # an observer of every operation costs time
            self._watcher.observers.remove(self._on_operation)
