"""Runs the clean-ups, one after another, at the start and then now and again."""

from __future__ import annotations

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager

log = logging.getLogger(__name__)


class Sweeper:
    def __init__(self, pause_seconds: float) -> None:
        self._pause_seconds = pause_seconds
        self._sweeps: list[Callable[[], object]] = []
        self._stopping = threading.Event()

    def add(self, sweep: Callable[[], object]) -> None:
        """Every service runs it, so it must be safe to run twice at once."""
        self._sweeps.append(sweep)

    def sweep(self) -> None:
        for sweep in self._sweeps:
            try:
                sweep()
            except Exception:
                log.exception("A sweep failed; it runs again in %g seconds", self._pause_seconds)

    @contextmanager
    def running(self) -> Iterator[None]:
        thread = threading.Thread(target=self._run, name="sweeper", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            thread.join()

    def _run(self) -> None:
        self.sweep()
        while not self._stopping.wait(self._pause_seconds):
            self.sweep()
