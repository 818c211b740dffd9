import glob

import pytest

from tests.scripts import added_lines, mend, training
from worker.engine import Workshop
from worker.gpus import find_gpus
from worker.limits import Limits
from worker.sandbox import Equipment, Sandbox

pytestmark = [pytest.mark.gpu, pytest.mark.skipif(not glob.glob("/dev/nvidia[0-9]*"), reason="needs a GPU")]

ON_CUDA = "first.cuda(), second.cuda()"


@pytest.fixture(scope="module")
def workshop():
    with Workshop(Sandbox(Limits(), sandboxed=True, equipment=Equipment(gpu=find_gpus()[0].minor))) as workshop:
        yield workshop


def test_running_out_of_memory_is_a_verdict(workshop):
    report = mend(workshop, training("h = torch.empty(1 << 40, device='cuda')", before=ON_CUDA))
    assert report.reason_code == "out_of_memory"


@pytest.mark.parametrize("precision", ["False", "True"])
def test_a_script_on_cuda_is_repaired_in_the_sandbox(workshop, precision):
    forward = f"x, y = x.cuda(), y.cuda()\nwith torch.autocast('cuda', enabled={precision}):"
    report = mend(workshop, training(f"{forward}\n    h = first(x).float().tanh()\nh *= 2", before=ON_CUDA))
    assert (report.verdict, report.environment.device) == ("verified", "cuda"), report.reason
    assert added_lines(report.patch) == ["h = h * 2"]
