"""Services and workers as separate processes, on Redis and PostgreSQL."""

import json
import os
import signal

import pytest

from tests.service.faults import FAULTS, fault_run
from tests.service.fleet import Fleet
from tests.service.harness import eventually, fake_nvidia_smi, metric, problem_of


@pytest.fixture
def fleet(tmp_path, redis_server, postgres):
    settings = {"GRADMEND_LEASE_SECONDS": "4", "GRADMEND_MAX_ATTEMPTS": "2", "GRADMEND_LOG_FORMAT": "json"}
    with Fleet(tmp_path, redis_server, postgres.new_database(), **settings) as fleet:
        yield fleet


def gpu_of(job):
    return json.loads(job["report"]["output"])["gpu"]


def test_every_job_is_done_once_whatever_is_killed(tmp_path):
    tally = fault_run(tmp_path, jobs=10, services=1, workers=2, seed=1, pause_seconds=0.4)
    assert set(tally.faults) == set(FAULTS)
    assert (tally.stored, tally.done_once) == (10, 10)


def test_a_job_that_kills_its_workers_fails_and_leaves_nothing_behind(fleet):
    service = fleet.add_service()
    worker, job_id = fleet.add_worker(service), service.api.start("die")
    for _ in range(2):
        eventually(lambda: worker.process.exitcode)
        assert list(worker.scratch.glob("*/gradmend-job-*"))
        worker.start()
    assert service.api.job_when(job_id, "done")["report"]["reason_code"] == "crashed"
    assert service.api.submit().json()["report"]["verdict"] == "verified"
    assert worker.stop(signal.SIGTERM) == 0
    assert list(worker.scratch.iterdir()) == []

    for member in (service, worker):
        lines = [json.loads(line) for line in member.log.read_text().splitlines()]
        assert job_id in [line.get("job_id") for line in lines]
        assert fleet.key not in member.log.read_text()


def test_jobs_follow_the_workers_that_are_alive(fleet, tmp_path, gate):
    service = fleet.add_service()
    api = service.api
    needs_gpu = api.submit(device="cuda", wait=0).json()
    assert "No GPU worker" in needs_gpu["notice"]
    assert needs_gpu["notice"] == next(e["message"] for e in api.events(needs_gpu["id"]) if e["event"] == "progress")

    path = f"{fake_nvidia_smi(tmp_path, minors=[3, 5])}{os.pathsep}{os.environ['PATH']}"
    gpu_worker = fleet.add_worker(service, PATH=path, CUDA_VISIBLE_DEVICES="1")
    assert gpu_of(api.job_when(needs_gpu["id"], "done")) == "5"
    assert gpu_of(api.submit(device="cpu").json()) is None  # there is no CPU worker to wait for

    fleet.add_worker(service)
    eventually(lambda: metric(api, "gradmend_worker_slots", queue="cpu") == 1)
    running, waiting = api.hold(gate), api.start()
    assert gpu_of(api.submit(device="cpu").json()) is None
    assert api.get(f"/v1/jobs/{waiting}").json()["state"] == "queued"

    gpu_worker.stop()
    gate.touch()
    assert [gpu_of(api.job_when(job_id, "done")) for job_id in (running, waiting)] == [None, None]


def test_a_run_outlasts_outages_and_a_stopped_worker_hands_it_back(fleet, redis_server, postgres, gate):
    one, other = fleet.add_service(), fleet.add_service()
    worker = fleet.add_worker(other)
    job_id = one.api.hold(gate)

    redis_server.stop()
    eventually(lambda: one.api.get("/readyz").status_code == 503)
    assert problem_of(one.api.get("/readyz")) == (503, "broker_unavailable")
    queued = one.api.start()
    redis_server.start()

    postgres.stop()
    try:
        assert problem_of(one.api.get(f"/v1/jobs/{job_id}")) == (503, "database_unavailable")
        eventually(lambda: one.log.read_text().count("wait for the database") > 5)  # for longer than a lease
    finally:
        postgres.start()
    eventually(lambda: one.api.get("/readyz").is_success)

    assert worker.stop(signal.SIGTERM) == 0
    assert gate.with_suffix(".stopped").exists()
    assert other.api.get(f"/v1/jobs/{job_id}").json()["state"] == "queued"
    gate.touch()
    worker.start()
    assert one.api.states(job_id) == ["queued", "running", "queued", "running", "done"]
    assert other.api.states(queued) == ["queued", "running", "done"]


def test_a_worker_takes_jobs_again_after_one_ended_while_redis_was_down(fleet, redis_server, gate):
    service = fleet.add_service()
    worker, job_id = fleet.add_worker(service), service.api.hold(gate)

    redis_server.stop()
    try:
        gate.touch()
        service.api.job_when(job_id, "done")
        eventually(lambda: "Couldn't ack" in worker.log.read_text())
    finally:
        redis_server.start()
    assert service.api.job_when(service.api.start(), "done")["report"]["verdict"] == "verified"
    assert service.api.states(job_id) == ["queued", "running", "done"]
