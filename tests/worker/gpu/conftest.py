import pytest

from worker.engine import Workshop
from worker.gpus import find_gpus
from worker.limits import Limits
from worker.sandbox import Equipment, Sandbox


@pytest.fixture(scope="session")
def workshop():
    with Workshop(Sandbox(Limits(), sandboxed=True, equipment=Equipment(gpu=find_gpus()[0].minor))) as workshop:
        yield workshop
