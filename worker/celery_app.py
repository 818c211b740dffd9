"""The Celery side of the task: its settings, sending it, and the two kinds of worker that run it."""

from __future__ import annotations

import re
import threading
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cached_property
from typing import Any

from celery import Celery, signals
from kombu.exceptions import OperationalError
from redis import Redis, RedisError

from worker.acknowledgements import free_slots_without_the_broker
from worker.roster import SHARED, Roll, Roster
from worker.task import JobRunner

_TASK_NAME = "gradmend.run_job"
_TIMEOUTS: dict[str, Any] = {"socket_timeout": 3, "socket_connect_timeout": 3}


class BrokerUnavailable(Exception):
    """The broker cannot be reached, or its URL cannot be used."""


@contextmanager
def _asking_broker(*more_errors: type[Exception]) -> Iterator[None]:
    errors: tuple[type[Exception], ...] = (OperationalError, RedisError, *more_errors)
    try:
        yield
    except errors as error:
        raise BrokerUnavailable(str(error)) from error


class JobQueue:
    """The queue at `broker_url`, or without one a queue in this process's memory."""

    def __init__(self, broker_url: str | None) -> None:
        url = broker_url or "memory://localhost"
        self._url = url
        self._prefix = "" if broker_url else f"{uuid.uuid4().hex}-"  # memory queues are shared by the whole process
        self._roll_without_redis = Roll(slots=None) if broker_url else Roll()
        self._app = Celery("gradmend", set_as_current=False)
        self._app.conf.update(
            # Not `broker_url`, which another project's CELERY_BROKER_URL would override.
            broker_read_url=url,
            broker_write_url=url,
            broker_connection_retry_on_startup=True,
            broker_connection_max_retries=None,
            task_default_queue=self._prefix + SHARED,
            task_ignore_result=True,
            task_publish_retry=False,  # the service sends again from its database
            worker_enable_remote_control=False,
            worker_hijack_root_logger=False,
            worker_redirect_stdouts=False,
        )
        if broker_url:
            self._app.conf.update(
                # Together: a busy worker holds back no job that an idle one could run.
                task_acks_late=True,
                worker_prefetch_multiplier=1,
                worker_cancel_long_running_tasks_on_connection_loss=False,  # a running job needs no broker
                broker_transport_options={"max_retries": 0, **_TIMEOUTS},
            )
        else:
            self._app.conf.update(
                worker_prefetch_multiplier=0,  # no cap: under one, each job waits up to 2 s for the last one's ack
                broker_transport_options={"polling_interval": 0.04},
            )

    def send(self, job_id: str, token: str, queue: str) -> None:
        with _asking_broker():
            self._app.send_task(
                _TASK_NAME,
                (job_id, token),
                argsrepr=f"({job_id!r}, <token>)",
                queue=self._prefix + queue,
                ignore_result=True,
            )

    def call_roll(self) -> Roll:
        with _asking_broker():
            return self._roster.call() if self._roster else self._roll_without_redis

    def was_emptied(self) -> bool:
        with _asking_broker():
            return self._roster is not None and self._roster.was_emptied()

    def check(self, patience_seconds: int = 0) -> None:
        with _asking_broker(ImportError, KeyError, ValueError), self._app.connection_for_write() as connection:
            connection.ensure_connection(max_retries=patience_seconds, interval_start=1, interval_step=0)

    def close(self) -> None:
        self._app.close()
        if roster := self.__dict__.get("_roster"):
            roster.close()

    def work(self, runner: JobRunner, lease_seconds: float) -> int:
        """Runs jobs until SIGINT or SIGTERM, and returns the exit status."""
        self._register(runner)
        free_slots_without_the_broker()
        signals.worker_shutting_down.connect(lambda **_: runner.stopping.set(), weak=False)
        worker = self._app.Worker(**self._worker_options(runner), quiet=True)
        with self._listing(runner, lease_seconds):
            worker.start()
            was_asked_to_stop = runner.stopping.is_set()
        return 0 if was_asked_to_stop else int(worker.exitcode or 0)  # Celery counts Ctrl+C as a failure

    @contextmanager
    def embedded_worker(self, runner: JobRunner) -> Iterator[None]:
        """Runs jobs in threads of this process. Celery allows one such worker at a time."""
        self._register(runner)
        self._roll_without_redis = Roll(Counter({runner.queue: runner.slots}))
        ready = threading.Event()
        worker = self._app.WorkController(**self._worker_options(runner), ready_callback=lambda _: ready.set())
        thread = threading.Thread(target=worker.start, name="embedded-worker", daemon=True)
        thread.start()
        while not ready.wait(0.1):
            if not thread.is_alive():
                raise RuntimeError("The embedded worker did not start.")
        try:
            yield
        finally:
            runner.stopping.set()
            worker.stop()  # waits for the running jobs to go back to the queue

    def _register(self, runner: JobRunner) -> None:
        @self._app.task(name=_TASK_NAME, shared=False)
        def run_job(job_id: str, token: str) -> None:
            runner.run(job_id, token)

        self._app.set_default()  # pool threads look the task up in the default app

    def _worker_options(self, runner: JobRunner) -> dict[str, Any]:
        # Threads are enough: the work happens in the engine's own processes, under its own time limits.
        return {
            "pool": "threads",
            "concurrency": runner.slots,
            "queues": [self._prefix + queue for queue in (runner.queue, SHARED)],
            "without_heartbeat": True,
            "without_mingle": True,
            "without_gossip": True,
        }

    def _listing(self, runner: JobRunner, lease_seconds: float) -> AbstractContextManager[None]:
        if self._roster is None:
            return nullcontext()
        return self._roster.listing(runner.queue, runner.slots, lease_seconds, runner.stopping)

    @cached_property
    def _roster(self) -> Roster | None:
        is_redis = self._url.startswith(("redis://", "rediss://"))
        return (
            Roster(Redis.from_url(_without_celery_spelling(self._url), retry=None, **_TIMEOUTS)) if is_redis else None
        )


def _without_celery_spelling(url: str) -> str:
    """Celery takes ssl_cert_reqs=CERT_REQUIRED, where redis-py takes only `required`."""
    return re.sub(r"(?<=ssl_cert_reqs=)CERT_(\w+)", lambda match: match[1].lower(), url)
