"""Keeps the queues in step with the database. Every message is sent from here, after its job is committed."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from sqlalchemy.exc import OperationalError

from service.store.leases import Leases
from service.store.tables import JobRow, JobState
from worker.celery_app import BrokerUnavailable, JobQueue
from worker.roster import Roll
from worker.task_spec import Progress

log = logging.getLogger(__name__)

_LONGEST_PAUSE_SECONDS = 2.0
_NO_GPU_WORKER = "No GPU worker is running. The job waits for one; with the device `auto` it would run on a CPU."


class Dispatcher:
    def __init__(self, leases: Leases, queue: JobQueue, lease_seconds: float) -> None:
        self.roll = Roll(slots=None)  # the workers, when the broker last answered
        self.broker_answers = True
        self._leases = leases
        self._queue = queue
        self._lease_seconds = lease_seconds
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def wake(self) -> None:
        self._woken.set()

    def notice(self, job: JobRow) -> str | None:
        """Why a queued job cannot start, if there is more to it than its turn."""
        is_stuck = job.state == JobState.QUEUED and job.device == "cuda" and self.roll.lacks_gpu
        return _NO_GPU_WORKER if is_stuck else None

    @contextmanager
    def running(self) -> Iterator[None]:
        with suppress(BrokerUnavailable):
            self.roll = self._queue.call_roll()  # before the first request
        thread = threading.Thread(target=self._run, name="dispatcher", daemon=True)
        thread.start()
        try:
            yield
        finally:
            self._stopping.set()
            self.wake()
            thread.join()

    def send_due(self) -> None:
        try:
            self.roll = self._queue.call_roll()
            if self._queue.was_emptied():
                self._leases.forget_messages()
            for job, queue, token in self._leases.messages_due(self.roll.queue_for):
                self._send(job, queue, token)
        except BrokerUnavailable as error:
            if self.broker_answers:
                log.warning("Jobs wait for the broker: %s", error)
            self.broker_answers = False
        else:
            self.broker_answers = True

    def _run(self) -> None:
        # While the service or its database was down no worker could renew its lease, so each gets time to do so.
        grace_ends = time.monotonic() + self._lease_seconds
        while not self._stopping.is_set():
            self._woken.clear()
            try:
                if time.monotonic() >= grace_ends:
                    self._leases.expire()
                self.send_due()
            except OperationalError as error:
                log.warning("Jobs wait for the database: %s", error.orig)
                grace_ends = time.monotonic() + self._lease_seconds
            except Exception:
                log.exception("Cannot dispatch jobs; trying again")
            if not self._stopping.is_set():
                self._woken.wait(min(_LONGEST_PAUSE_SECONDS, self._lease_seconds / 4))

    def _send(self, job: JobRow, queue: str, token: str) -> None:
        if notice := self.notice(job):
            self._leases.tell_queued(job.id, Progress(stage="start", message=notice))
        try:
            self._queue.send(job.id, token, queue)
        except BrokerUnavailable:
            self._leases.forget_messages(job.id)
            raise
