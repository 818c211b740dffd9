"""From an upload to a real GPU, and back."""

import subprocess

import pytest

from tests.scripts import training
from tests.service.harness import GIVE_UP_SECONDS, GRADMEND, environment_with, serve_process

pytestmark = pytest.mark.gpu

SCRIPT = training(
    "x, y = x.to(device), y.to(device)\nh = first(x).tanh()\nh *= 2",
    before="device = 'cuda' if torch.cuda.is_available() else 'cpu'\nfirst.to(device), second.to(device)",
).encode()


def outcome(api, device):
    report = api.submit(content=SCRIPT, device=device).json()["report"]
    return report["verdict"], report["environment"]["device"]


def test_the_embedded_worker_gives_a_job_the_device_that_it_asks_for(served):
    assert outcome(served.api, "auto") == ("verified", "cuda")
    assert outcome(served.api, "cpu") == ("verified", "cpu")


def test_a_worker_finds_its_gpu_and_takes_from_that_queue(tmp_path, redis_server):
    key = "k" * 64
    (tmp_path / "key").write_text(key)
    broker = {"GRADMEND_BROKER_URL": redis_server.url}
    with serve_process(tmp_path, GRADMEND_FIRST_KEY_FILE=str(tmp_path / "key"), **broker) as served:
        served.api.headers["Authorization"] = f"Bearer {key}"
        variables = environment_with(GRADMEND_SERVICE_URL=str(served.api.base_url), **broker)
        worker = subprocess.Popen([*GRADMEND, "worker"], env=variables)
        try:
            assert outcome(served.api, "cuda") == ("verified", "cuda")
        finally:
            worker.terminate()
            worker.wait(GIVE_UP_SECONDS)
