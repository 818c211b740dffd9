from contextlib import closing

import psutil

from tests.scripts import mend, training
from tests.service.harness import eventually
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Equipment
from worker.sandbox.spares import Spares


def test_a_spare_waits_for_its_job_serves_it_alone_and_is_replaced():
    others = set(psutil.Process().children())

    def waiting():
        return [each for each in psutil.Process().children() if each not in others]

    with closing(Spares(Limits(), True, Equipment(), [None])) as spares:
        (first,) = eventually(waiting)
        with spares.sandbox(Equipment()) as sandbox:
            assert first in waiting()
        assert not first.is_running() and not sandbox.source.exists()

        (second,) = eventually(waiting)
        second.kill()  # as the kernel may, when memory is short
        eventually(lambda: second.status() == psutil.STATUS_ZOMBIE)
        with spares.sandbox(Equipment()) as sandbox:
            assert mend(Workshop(sandbox), training()).verdict == "clean"
    assert not waiting()
