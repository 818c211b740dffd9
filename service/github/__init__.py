"""The GitHub App."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from fastapi import FastAPI

from service.backend import Backend
from service.github.settings import read_settings
from service.github.threads import Threads
from service.github.webhook import Inbox, webhook_router


@contextmanager
def attached(app: FastAPI, backend: Backend) -> Iterator[None]:
    """Adds the App's route, and does its work until the block ends. Raises StartupError on half-given settings."""
    settings = read_settings()
    if (credentials := settings.credentials()) is None:
        app.include_router(webhook_router(None))
        yield
        return

    # githubkit takes most of a second to import, which a service without an App is spared.
    from service.github.client import App
    from service.github.pump import Pump

    threads = Threads(backend.database, backend.settings.lease_seconds)
    pump = Pump(backend, settings, App(credentials, str(settings.github_api_url)), threads)
    app.include_router(webhook_router(Inbox(settings, credentials.webhook_secret, threads, pump.wake)))
    backend.sweeper.add(threads.forget_idle)
    with pump.running():
        yield
