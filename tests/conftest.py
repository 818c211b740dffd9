import pytest

from tests.generated.judge import Judge
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox


@pytest.fixture(scope="session")
def workshop():
    """One warm sandbox for the tests' own scripts, which saves importing torch for each."""
    with Workshop(Sandbox(Limits(), sandboxed=True)) as workshop:
        yield workshop


@pytest.fixture(scope="session")
def judge():
    with Judge() as judge:
        yield judge
