"""The service with its App, pointed at the stand-in."""

from contextlib import contextmanager

import pytest
from sqlalchemy import func, or_, select

from service.github.tables import ThreadRow
from service.store.tables import JobRow
from tests.service import harness
from tests.service.github.scripted import scripted_engine

PUBLIC_URL = "https://gradmend.example"


@contextmanager
def app_service(hub, data_dir, variables=None, **settings):
    """In this process, with the scripted engine. It gives the service's stores."""
    with pytest.MonkeyPatch.context() as patch:
        for name, value in (hub.variables | (variables or {})).items():
            patch.setenv(name, value)
        patch.setattr(harness, "scripted_engine", scripted_engine)
        with (
            harness.scripted_service(data_dir, public_url=PUBLIC_URL, **settings) as api,
            harness.open_backend(data_dir=data_dir, **settings) as backend,
            receiving(hub, api),
        ):
            yield backend


@contextmanager
def receiving(hub, api):
    hub.service_url = str(api.base_url).rstrip("/")
    try:
        yield
    finally:
        hub.service_url = None


def settle(backend):
    """Waits until the App has nothing left to do."""
    is_busy = or_(ThreadRow.due_at.is_not(None), ThreadRow.holder.is_not(None))
    harness.eventually(lambda: not count(backend, is_busy))


def job_count(backend, repo, *conditions):
    return count(backend, JobRow.owner == f"github:{repo.installation}", *conditions)


def once(name, action):
    """A hook for the stand-in, which acts at the first call of that operation."""
    pending = [action]
    return lambda call: pending.pop()(call) if call.name == name and pending else None


def count(backend, *conditions):
    with backend.database.connect() as connection:
        return connection.scalar(select(func.count()).where(*conditions))
