"""Wakes the requests that wait for a job, when its report comes to this process."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager

import anyio


class Endings:
    """For the event loop's thread alone. A job that ends in any other way is noticed by asking the database."""

    def __init__(self) -> None:
        self._waiting: dict[str, list[anyio.Event]] = defaultdict(list)

    @contextmanager
    def of(self, job_id: str) -> Iterator[anyio.Event]:
        self._waiting[job_id].append(event := anyio.Event())
        try:
            yield event
        finally:
            self._waiting[job_id].remove(event)
            if not self._waiting[job_id]:
                del self._waiting[job_id]

    def announce(self, job_id: str) -> None:
        for event in self._waiting.get(job_id, ()):
            event.set()
