"""Weights that are changed for one backward pass and then put back, as in SAM, MAML and adversarial training."""

from __future__ import annotations

from collections import defaultdict, deque
from collections.abc import Iterator
from typing import TYPE_CHECKING, NamedTuple

import torch

from .parameters import Leaf
from .saved import Overwrite, Writer
from .tensors import flat_where_it_lies, next_sequence_number

if TYPE_CHECKING:
    from .passes import Pass

LEFT_OVER = 0.01  # of the change; subtracting it again leaves rounding
STEPS_REMEMBERED = 64


class _Change(NamedTuple):
    writer: Writer
    time: int  # autograd's sequence number
    passes: int  # how many came before it


class Trials:
    def __init__(self) -> None:
        self.passes = 0
        self._sites: set[int] = set()
        self._sums: dict[Leaf, deque[float]] = {}  # before the latest steps, of weights that are also written by hand
        self._changed: dict[int, set[Leaf]] = defaultdict(set)  # by the site of such a write
        self._taken_back: dict[int, set[Leaf]] = defaultdict(set)
        self._open: dict[Leaf, tuple[_Change, torch.Tensor]] = {}  # since the last step, with the value before
        self._undone: dict[int, list[tuple[Leaf, _Change]]] = {}  # by the number of a pass that ran meanwhile

    @property
    def sites(self) -> set[int]:
        """Of the writes that changed weights for a while, and that put them back. Clipping puts back only a few."""
        return self._sites | {site for site, leaves in self._taken_back.items() if leaves == self._changed[site]}

    def on_write(self, leaf: Leaf, tensor: torch.Tensor, before: torch.Tensor, writer: Writer) -> None:
        if not leaf.in_optimizer or before.shape != tensor.shape:
            return
        self._look_for_steps_taken_back(leaf, tensor, before, writer.site)
        change, start = self._open.setdefault(leaf, (_Change(writer, next_sequence_number(), self.passes), before))
        was_used = change.passes < self.passes or change.time < next_sequence_number()
        is_comparable = was_used and (start.shape, start.device) == (tensor.shape, tensor.device)
        if is_comparable and (tensor.detach() - start).norm() < LEFT_OVER * (before - start).norm():
            del self._open[leaf]
            self._sites |= {change.writer.site, writer.site}
            for number in range(change.passes, self.passes):
                self._undone.setdefault(number, []).append((leaf, change))

    def _look_for_steps_taken_back(self, leaf: Leaf, tensor: torch.Tensor, before: torch.Tensor, site: int) -> None:
        earlier = self._sums.setdefault(leaf, deque(maxlen=STEPS_REMEMBERED))
        if earlier and (now := _sum(tensor)) != _sum(before):
            self._changed[site].add(leaf)
            if now in earlier:
                self._taken_back[site].add(leaf)

    def on_step(self, leaves: list[Leaf]) -> None:
        for leaf in leaves if self._sums else ():
            self._open.pop(leaf, None)
            if leaf in self._sums and (tensor := leaf.tensor()) is not None:
                self._sums[leaf].append(_sum(tensor))

    def unread_by(self, done: Pass) -> Iterator[tuple[int, Overwrite]]:
        """Where a pass goes again through a forward pass from before the change, and through no later one."""
        graph, undone = done.graph, self._undone.pop(done.number, ())
        for leaf, change in undone if done.walked_before else ():  # a healthy pass is not searched once for each weight
            own = {node for node, number in enumerate(graph.sequence) if number < 0 and graph.reach[node] == leaf.bit}
            readers = [node for node, reads in enumerate(graph.reads) if not own.isdisjoint(reads)]
            if all(graph.sequence[node] < change.time and node in done.walked_before for node in readers):
                yield from ((node, Overwrite(change.writer, False, False, True)) for node in readers)


def _sum(tensor: torch.Tensor) -> float:
    """In double precision, so that the smallest step shows."""
    return float(flat_where_it_lies(tensor).sum(dtype=torch.float64))
