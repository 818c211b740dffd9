"""Which queue a job goes to, and which GPU it gets. No GPU is needed."""

import json
import threading
from collections import Counter
from contextlib import closing

import pytest

from tests.service.harness import eventually, open_backend, scripted_service, send
from worker.roster import Roll, Roster


@pytest.mark.parametrize(
    ("slots", "queues"),
    [
        (Counter(cpu=2, gpu=1), ["gpu", "cpu", "gpu"]),
        (Counter(cpu=2), ["cpu", "cpu", "gpu"]),
        (Counter(gpu=1), ["gpu", "gradmend", "gpu"]),
        (Counter(), ["gradmend", "gradmend", "gpu"]),
        (None, ["gradmend", "gradmend", "gpu"]),
    ],
)
def test_only_a_cuda_job_waits_for_a_worker_that_is_not_there(slots, queues):
    assert [Roll(slots).queue_for(device) for device in ("auto", "cpu", "cuda")] == queues


def test_jobs_that_run_side_by_side_get_a_gpu_each(tmp_path, gate):
    with scripted_service(tmp_path, gpus=["2", "0"]) as api:
        held, waiting = [api.hold(gate), api.hold(gate)], api.start()
        assert api.get(f"/v1/jobs/{waiting}").json()["state"] == "queued"
        gate.touch()
        gpus = [json.loads(api.job_when(job, "done")["report"]["output"])["gpu"] for job in (*held, waiting)]
    assert sorted(gpus[:2]) == ["0", "2"]
    assert gpus[2] in gpus[:2]


@pytest.fixture
def dispatching(tmp_path, redis_server):
    """With leases so long that nothing is sent again merely because time has passed."""
    with open_backend(data_dir=tmp_path, broker_url=redis_server.url, lease_seconds=1000) as backend:
        send(backend)
        yield backend.dispatcher


def test_a_job_is_sent_again_when_its_workers_come_or_go(dispatching, redis_server):
    def queue_lengths():
        dispatching.send_due()
        return [redis.llen(queue) for queue in ("gradmend", "gpu")]

    with closing(redis_server.client()) as redis:
        assert queue_lengths() == queue_lengths() == [1, 0]
        with Roster(redis).listing("gpu", 1, 1000, threading.Event()):
            eventually(lambda: queue_lengths() == [1, 1])
        assert queue_lengths() == [2, 1]


def test_a_job_is_sent_again_as_soon_as_an_emptied_broker_answers(dispatching, redis_server):
    dispatching.send_due()
    redis_server.stop()
    dispatching.send_due()
    assert not dispatching.broker_answers
    redis_server.start()
    with closing(redis_server.client()) as redis:
        for _ in range(2):
            eventually(lambda: dispatching.send_due() or dispatching.broker_answers)
            assert redis.llen("gradmend") == 1
            redis.flushall()
