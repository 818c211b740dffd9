import pytest

from tests.service.github.app import app_service, settle
from tests.service.github.stand_in.server import Hub


@pytest.fixture(scope="module")
def shared_hub(tmp_path_factory):
    with Hub(tmp_path_factory.mktemp("github")) as hub:
        yield hub


@pytest.fixture
def hub(shared_hub):
    """The stand-in for GitHub. A request that GitHub would fault fails the test."""
    yield shared_hub
    shared_hub.before = shared_hub.after = lambda call: None
    misuses, shared_hub.misuses = shared_hub.misuses, []
    assert not misuses


@pytest.fixture(scope="module")
def shared_service(shared_hub, tmp_path_factory):
    with app_service(shared_hub, tmp_path_factory.mktemp("data")) as backend:
        yield backend


@pytest.fixture
def service(hub, shared_service):
    yield shared_service
    settle(shared_service)  # or what is left of this test could set off the next one's hooks


@pytest.fixture
def repo(hub, service):
    """With the App installed, and its service running."""
    return hub.new_repo()
