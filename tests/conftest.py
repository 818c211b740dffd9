import glob
import os

import pytest

from tests.generated.judge import Judge
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox

# A second lane imports torch again. Only the shared sandbox below lives long enough to be worth it.
os.environ["GRADMEND_LANES"] = "1"


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not glob.glob("/dev/nvidia[0-9]*"):
        pytest.skip("needs a GPU")


@pytest.fixture(scope="session")
def workshop():
    """One warm sandbox for the tests' own scripts, which saves importing torch for each."""
    with Workshop(Sandbox(Limits(lanes=2), sandboxed=True)) as workshop:
        yield workshop


@pytest.fixture(scope="session")
def judge():
    with Judge() as judge:
        yield judge
