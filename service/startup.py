"""What `gradmend serve` and `gradmend worker` check and set up before they take a job."""

from __future__ import annotations

import logging
import signal
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path

import httpx

from service.logs import configure_logging
from service.settings import Settings, StartupError, read_settings
from worker.celery_app import BrokerUnavailable, JobQueue
from worker.engine.warm import warm_engine
from worker.gpus import GpusUnusable, find_gpus
from worker.limits import Limits
from worker.sandbox import sandbox_problem
from worker.scratch import own_temporary_folder
from worker.service_client import connect
from worker.task import JobRunner
from worker.task_spec import InputRefused

log = logging.getLogger(__name__)


def run_service(host: str, port: int, data_dir: Path | None, *, sandboxed: bool) -> None:
    """Serves until SIGINT or SIGTERM."""
    from service.server import running_service  # a worker has no use for FastAPI or the database

    settings, limits = read_settings(data_dir)
    configure_logging(settings.log_format)
    if settings.broker_url:
        _check_broker(settings.broker_url)

    stop = _stop_on_signal()
    with (
        own_temporary_folder(),
        nullcontext() if settings.broker_url else _runner_factory(settings, limits, sandboxed) as make_runner,
        running_service(host, port, settings, limits, make_runner) as url,
    ):
        log.info("gradmend is serving at %s (API docs at /docs; Ctrl+C stops it)", url)
        if settings.broker_url:
            log.info("Jobs go to the broker. Run them with `gradmend worker` and GRADMEND_SERVICE_URL=%s", url)
        while not stop.wait(0.2):  # a signal that another thread received does not end an endless wait
            pass
        log.info("Stopping. Unfinished jobs go on at the next start.")


def run_worker(*, sandboxed: bool) -> int:
    """Runs jobs until SIGINT or SIGTERM, and returns the exit status."""
    settings, limits = read_settings()
    configure_logging(settings.log_format)
    if not settings.broker_url or not settings.service_url:
        needed = {
            "GRADMEND_BROKER_URL (the service's broker, such as redis://127.0.0.1:6379/0)": settings.broker_url,
            "GRADMEND_SERVICE_URL (such as http://127.0.0.1:8000)": settings.service_url,
        }
        missing = " and ".join(name for name, value in needed.items() if not value)
        raise StartupError(f"A worker needs {missing}. Without a broker, `gradmend serve` runs the jobs itself.")
    service_url = str(settings.service_url)
    _check_broker(settings.broker_url)
    with (
        own_temporary_folder(),
        _runner_factory(settings, limits, sandboxed) as make_runner,
        closing(make_runner(service_url)) as runner,
    ):
        _warn_if_unreachable(service_url)
        log.info("Waiting for jobs on the %s queue, to run %d at a time", runner.queue, runner.slots)
        return JobQueue(settings.broker_url).work(runner, settings.lease_seconds)


@contextmanager
def _runner_factory(settings: Settings, limits: Limits, sandboxed: bool) -> Iterator[Callable[[str], JobRunner]]:
    if not sandboxed:
        log.warning("No sandbox: uploaded code runs with all the rights of this user.")
    elif problem := sandbox_problem():
        raise StartupError(f"{problem}\nTo run code that you trust without a sandbox, pass --no-sandbox.")
    gpus = _gpus()
    with ExitStack() as stack:
        try:
            engine = stack.enter_context(warm_engine(limits, sandboxed, gpus or [None] * settings.concurrency))
        except InputRefused as refusal:
            raise StartupError(str(refusal)) from refusal
        yield partial(JobRunner, engine=engine, limits=limits, gpus=gpus, concurrency=settings.concurrency)


def _gpus() -> list[str]:
    try:
        gpus = find_gpus()
    except GpusUnusable as error:
        log.warning("Jobs will run on the CPU, since %s", error)
        return []
    for gpu in gpus:
        log.info("Using %s at /dev/nvidia%s", gpu.name, gpu.minor)
    return [gpu.minor for gpu in gpus]


def _check_broker(broker_url: str) -> None:
    try:
        with closing(JobQueue(broker_url)) as queue:
            queue.check(patience_seconds=10)  # it may be starting too
    except BrokerUnavailable as error:
        raise StartupError(f"Cannot use the broker at GRADMEND_BROKER_URL: {error}") from error


def _warn_if_unreachable(service_url: str) -> None:
    try:
        with connect(service_url) as http:
            http.get("/healthz").raise_for_status()
    except httpx.HTTPError as error:
        log.warning("The service at GRADMEND_SERVICE_URL does not answer yet: %s", error)


def _stop_on_signal() -> threading.Event:
    stop = threading.Event()

    def request_stop(number: int, _frame: object) -> None:
        signal.signal(number, signal.SIG_DFL)  # a second one ends the process at once
        threading.Thread(target=stop.set).start()  # the interrupted thread may hold the event's lock

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, request_stop)
    return stop
