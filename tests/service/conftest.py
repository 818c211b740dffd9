from collections.abc import Iterator
from pathlib import Path

import pytest

from service.backend import Backend
from tests.service.harness import Api, ServeProcess, open_backend, scripted_service, serve_process
from tests.service.servers import Postgres, Redis


@pytest.fixture(scope="module")
def api(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Api]:
    """The service with the scripted engine."""
    with scripted_service(tmp_path_factory.mktemp("data")) as client:
        yield client


@pytest.fixture(scope="module")
def served(tmp_path_factory: pytest.TempPathFactory) -> Iterator[ServeProcess]:
    """A real `gradmend serve`, with the real engine in its sandbox."""
    with serve_process(tmp_path_factory.mktemp("serve")) as server:
        yield server


@pytest.fixture(scope="session")
def postgres() -> Iterator[Postgres]:
    with Postgres() as server:
        yield server


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request: pytest.FixtureRequest, tmp_path: Path) -> str:
    """An empty database of each kind."""
    if request.param == "sqlite":
        return f"sqlite:///{tmp_path / 'test.db'}"
    return request.getfixturevalue("postgres").new_database()


@pytest.fixture
def redis_server() -> Iterator[Redis]:
    with Redis() as server:
        yield server


@pytest.fixture
def backend(database_url: str) -> Iterator[Backend]:
    """On each kind of database. Nothing is running: no HTTP server, dispatcher or worker."""
    with open_backend(database_url=database_url) as opened:
        yield opened


@pytest.fixture
def gate(tmp_path: Path) -> Iterator[Path]:
    """For `Api.hold`. It opens after the test, so that a failure does not block the worker."""
    yield tmp_path / "gate"
    (tmp_path / "gate").touch()
