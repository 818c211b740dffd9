"""Keeps a job's lease alive, and carries its progress to the service, beside the engine's thread."""

from __future__ import annotations

import logging
import threading
import time
from collections import deque

from worker.protocol import MAX_PROGRESS_PER_HEARTBEAT, Heartbeat
from worker.service_client import JobClient, LeaseLost, RequestRefused, ServiceUnavailable
from worker.task_spec import Progress

log = logging.getLogger(__name__)

_LONGEST_SILENCE_SECONDS = 1.0  # a heartbeat is also how a worker hears of a cancel
_PROGRESS_DELAY_SECONDS = 0.5  # each heartbeat takes CPU time from the job


class LeaseKeeper:
    def __init__(self, client: JobClient, lease_seconds: float) -> None:
        self.lost = threading.Event()
        self._client = client
        self._interval = min(_LONGEST_SILENCE_SECONDS, lease_seconds / 4)
        self._unsent: deque[Progress] = deque(maxlen=MAX_PROGRESS_PER_HEARTBEAT)
        self._reachable = True
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep, name=f"lease-{client.job_id}", daemon=True)

    def __enter__(self) -> LeaseKeeper:
        self._thread.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._finished.set()
        self._thread.join()

    def add_progress(self, progress: Progress) -> None:
        self._unsent.append(progress)

    def _keep(self) -> None:
        last_beat = time.monotonic()
        while not self.lost.is_set():
            finished = self._finished.wait(min(_PROGRESS_DELAY_SECONDS, self._interval))
            if self._unsent or time.monotonic() - last_beat >= self._interval:
                last_beat = time.monotonic()
                self._beat()
            if finished:
                return

    def _beat(self) -> None:
        progress = [self._unsent.popleft() for _ in range(len(self._unsent))]
        try:
            self._client.heartbeat(Heartbeat(progress=progress))
        except LeaseLost:
            self.lost.set()
        except (ServiceUnavailable, RequestRefused, ValueError) as error:  # ValueError: text that JSON cannot hold
            # The run goes on, without this progress: the service may only be restarting.
            if self._reachable:
                log.warning("job %s: no heartbeat got through: %s", self._client.job_id, error)
            self._reachable = False
        else:
            self._reachable = True
