"""Saved tensors that a backward pass has used. The tracer retains every graph, and can afford only so many of them."""

from __future__ import annotations

import weakref
from typing import TYPE_CHECKING

import torch

if TYPE_CHECKING:
    from .saved import Saved

LARGE = 1 << 14  # values; smaller tensors are all kept
BYTES_KEPT = 256 << 20
BYTES_KEPT_ON_REQUEST = 2 << 30  # the host runs the script again with this once a released tensor is missed


class SpentTensors:
    def __init__(self, keeps_graphs: bool) -> None:
        self.was_missed = False
        self.retaining = False  # the script itself keeps the graph of the running pass
        self._keeps_graphs = keeps_graphs
        self._room = BYTES_KEPT_ON_REQUEST if keeps_graphs else BYTES_KEPT
        self._sizes: dict[weakref.ref[Saved], int] = {}  # the longest unused first
        self._retained: dict[weakref.ref[Saved], int] = {}

    def add(self, saved: Saved) -> None:
        if (tensor := saved.tensor) is None or tensor.numel() < LARGE or tensor.layout != torch.strided:
            return
        size = tensor.nbytes
        if self.retaining:
            self._forget(reference := weakref.ref(saved))
            self._retained[reference] = size
        else:
            self._spend(saved, size)

    def after_update(self) -> None:
        """What the script retained is spent too, until it has once come back to it. Plain torch holds as much."""
        retained, self._retained = self._retained, {}
        for reference, size in () if self._keeps_graphs else retained.items():
            if saved := reference():
                self._spend(saved, size)

    def _spend(self, saved: Saved, size: int) -> None:
        self._forget(reference := weakref.ref(saved, self._forget))
        self._sizes[reference] = size
        self._room -= size
        while self._room < 0 and len(self._sizes) > 1:
            self._forget(oldest := next(iter(self._sizes)))
            if released := oldest():
                released.tensor = released.copy = None

    def _forget(self, reference: weakref.ref[Saved]) -> None:
        size = self._sizes.pop(reference, 0)
        self._room += size
