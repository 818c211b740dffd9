"""Puts the service together and takes it apart again: database, HTTP server, dispatcher, embedded worker."""

from __future__ import annotations

import re
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI

from service import github
from service.api.app import create_app
from service.api.guards import is_loopback
from service.backend import make_backend
from service.settings import Settings, StartupError
from service.store.database import open_database
from service.store.keys import Keys
from worker.celery_app import JobQueue
from worker.limits import Limits
from worker.task import JobRunner

_SHUTDOWN_SECONDS = 10


@contextmanager
def running_service(
    host: str, port: int, settings: Settings, limits: Limits, make_runner: Callable[[str], JobRunner] | None
) -> Iterator[str]:
    """Serves until the block ends, and gives its URL. `make_runner` takes that URL, for an embedded worker."""
    with ExitStack() as stack:
        database = open_database(settings)
        stack.callback(database.dispose)
        queue = stack.enter_context(closing(JobQueue(settings.broker_url)))
        backend = make_backend(settings, limits, database, queue)
        if settings.first_key_file:
            backend.keys.accept("first", _read_first_key(settings.first_key_file))
        listener = stack.enter_context(_listen(host, port, backend.keys))
        url = _url_of(listener)
        if not settings.broker_url:
            backend.leases.forget_messages()  # they were in the last process's memory

        # Stopped in reverse, so the worker can still hand its jobs back over HTTP.
        app = create_app(backend)
        stack.enter_context(github.attached(app, backend))
        stack.enter_context(_http_server(app, listener))
        stack.enter_context(backend.sweeper.running())
        stack.callback(backend.closing.set)
        if make_runner:
            runner = stack.enter_context(closing(make_runner(url)))
            stack.enter_context(queue.embedded_worker(runner))
        stack.enter_context(backend.dispatcher.running())
        yield url


def _read_first_key(file: Path) -> str:
    try:
        secret = file.read_text(errors="replace").strip()
    except OSError as error:
        raise StartupError(f"Cannot read GRADMEND_FIRST_KEY_FILE ({file}): {error.strerror}.") from error
    if not re.fullmatch(r"[!-~]{32,512}", secret):
        raise StartupError(
            f"GRADMEND_FIRST_KEY_FILE ({file}) must hold one random word of 32 to 512 ASCII characters. "
            "`openssl rand -hex 32` makes one."
        )
    return secret


def _listen(host: str, port: int, keys: Keys) -> socket.socket:
    if not is_loopback(host) and not keys.exist():
        raise StartupError(
            f"Cannot listen on {host!r}: the service runs uploaded code and has no API keys yet, so it answers on "
            "loopback only. Make a key with `gradmend keys create`, or name one in GRADMEND_FIRST_KEY_FILE."
        )
    address = "127.0.0.1" if host.lower() == "localhost" else host
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise StartupError(f"Cannot listen on {host} port {port}: {error.strerror}. Try another --port.") from error
    # asyncio sets this only on sockets that it made itself; without it each reply waits 40 ms for an ACK.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, True)
    return listener


def _url_of(listener: socket.socket) -> str:
    address, port = listener.getsockname()[:2]
    address = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


@contextmanager
def _http_server(app: FastAPI, listener: socket.socket) -> Iterator[None]:
    # In a thread, where uvicorn leaves the signals, and so the order of shutdown, to the caller.
    config = uvicorn.Config(
        app, log_config=None, access_log=False, proxy_headers=False, timeout_graceful_shutdown=_SHUTDOWN_SECONDS
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), name="http", daemon=True)
    thread.start()
    try:
        while not server.started:
            if not thread.is_alive():
                raise StartupError("The HTTP server did not start; the log above says why.")
            time.sleep(0.01)
        yield
    finally:
        server.should_exit = True
        thread.join()
