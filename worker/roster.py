"""Which workers are alive. It is kept in Redis, the one place that services and workers can all reach."""

from __future__ import annotations

import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import cast

from redis import Redis, RedisError

from worker.task_spec import Device

CPU, GPU = "cpu", "gpu"
SHARED = "gradmend"  # every worker takes from it too

_WORKERS = "gradmend:workers"
_NOT_EMPTIED = "gradmend:not-emptied"


@dataclass(frozen=True)
class Roll:
    slots: Counter[str] | None = field(default_factory=Counter)  # jobs at a time, by queue; None if it cannot be known

    def queue_for(self, device: Device) -> str:
        """Only a job that must have a GPU goes to a queue from which no live worker takes."""
        slots = self.slots or Counter()
        if device == "cuda" or (device == "auto" and slots[GPU]):
            return GPU
        return CPU if slots[CPU] else SHARED

    @property
    def lacks_gpu(self) -> bool:
        return self.slots is not None and not self.slots[GPU]


class Roster:
    def __init__(self, redis: Redis) -> None:
        self._redis = redis

    def call(self) -> Roll:
        slots: Counter[str] = Counter()
        for entry in cast(list[bytes], self._redis.zrangebyscore(_WORKERS, self._now(), "+inf")):
            queue, count, _ = entry.decode().split()
            slots[queue] += int(count)
        return Roll(slots)

    def was_emptied(self) -> bool:
        """Whether Redis has lost its data since anyone last asked."""
        return bool(self._redis.set(_NOT_EMPTIED, 1, nx=True))

    @contextmanager
    def listing(self, queue: str, slots: int, lease_seconds: float, leaving: threading.Event) -> Iterator[None]:
        """Lists a worker until `leaving` is set or the block ends. If it is killed, that lapses within a lease."""
        entry = f"{queue} {slots} {uuid.uuid4().hex}"

        def keep_listed() -> None:
            while not leaving.is_set():
                with suppress(RedisError):  # Celery logs an outage
                    moment = self._now()
                    self._redis.zadd(_WORKERS, {entry: moment + lease_seconds})
                    self._redis.zremrangebyscore(_WORKERS, "-inf", moment)
                leaving.wait(min(2, lease_seconds / 4))
            with suppress(RedisError):
                self._redis.zrem(_WORKERS, entry)

        thread = threading.Thread(target=keep_listed, name="roster", daemon=True)
        thread.start()
        try:
            yield
        finally:
            leaving.set()
            thread.join()

    def close(self) -> None:
        self._redis.close()

    def _now(self) -> float:
        """By Redis's clock, so that the machines' clocks need not agree."""
        seconds, microseconds = self._redis.time()
        return seconds + microseconds / 1e6
