"""Sandboxes that are started before their jobs come, so that torch is already imported."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import replace

from worker.limits import Limits
from worker.sandbox.equipment import Equipment
from worker.sandbox.lanes import Sandbox, cores


class Spares:
    """One for each slot, which is a GPU or None. A sandbox serves one job and is thrown away."""

    def __init__(self, limits: Limits, sandboxed: bool, usual: Equipment, slots: Sequence[str | None]) -> None:
        self._limits, self._sandboxed, self._usual, self._slots = limits, sandboxed, usual, slots
        self._ready: list[Sandbox] = []
        # One thread starts them all and guards the list: bubblewrap dies with the thread that started it.
        self._keeper = ThreadPoolExecutor(1, thread_name_prefix="spares")
        # With few cores, warming the next sandbox would slow the job that is running.
        self._has_cores_to_spare = cores() > 2 * len(slots) * limits.threads * limits.lanes
        for slot in slots:
            self._keeper.submit(self._replenish, slot)

    @contextmanager
    def sandbox(self, equipment: Equipment) -> Iterator[Sandbox]:
        """Several threads may ask at once. Unusual equipment gets a cold one."""
        try:
            with closing(self._keeper.submit(self._take, equipment).result()) as taken:
                if self._has_cores_to_spare:
                    self._keeper.submit(self._replenish, equipment.gpu)
                yield taken
        finally:
            self._keeper.submit(self._replenish, equipment.gpu)

    def close(self) -> None:
        self._keeper.submit(self._discard).result()
        self._keeper.shutdown()

    def _take(self, equipment: Equipment) -> Sandbox:
        if spare := next((each for each in self._ready if each.equipment == equipment), None):
            self._ready.remove(spare)
            return spare
        return self._start(equipment)

    def _replenish(self, slot: str | None) -> None:
        if sum(each.equipment.gpu == slot for each in self._ready) < self._slots.count(slot):
            self._ready.append(self._start(replace(self._usual, gpu=slot)))

    def _start(self, equipment: Equipment) -> Sandbox:
        return Sandbox(self._limits, self._sandboxed, equipment, jobs=max(len(self._slots), 1))

    def _discard(self) -> None:
        self._slots = []
        while self._ready:
            self._ready.pop().close()
