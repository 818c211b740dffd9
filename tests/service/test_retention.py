import io
from datetime import timedelta

import pytest

from service.store.tables import now
from tests.service.harness import eventually, open_backend, scripted_service, send


def sweep_after(backend, monkeypatch, **time):
    monkeypatch.setattr("service.store.retention.now", lambda: now() + timedelta(**time))
    backend.sweeper.sweep()


@pytest.mark.parametrize("days", [7, None])
def test_only_jobs_that_ended_long_ago_are_erased(database_url, monkeypatch, days):
    with open_backend(database_url=database_url, retention_days=days) as backend:
        ended, queued = send(backend), send(backend)
        backend.jobs.cancel(ended)
        sweep_after(backend, monkeypatch, days=6)
        assert backend.jobs.get(ended)
        sweep_after(backend, monkeypatch, days=8)
        kept = [queued] if days else [queued, ended]
        assert [job.id for job in backend.jobs.newest(9, owner="key:a")] == kept
        assert set(backend.blobs.keys("", before=now())) == {f"uploads/{job_id}" for job_id in kept}


def test_an_upload_without_a_job_is_erased_once_it_cannot_be_under_way(backend, monkeypatch):
    job_id = send(backend)
    for key in ("uploads/crashed", "other/kept"):
        backend.blobs.put(key, io.BytesIO(bytes(3 << 20)))
    backend.sweeper.sweep()
    assert len(list(backend.blobs.read("uploads/crashed"))) == 3
    sweep_after(backend, monkeypatch, hours=2)
    assert set(backend.blobs.keys("", before=now())) == {f"uploads/{job_id}", "other/kept"}


def test_a_sweep_that_fails_stops_no_other(backend):
    swept = []
    backend.sweeper.add(lambda: 1 / 0)
    backend.sweeper.add(lambda: swept.append(True))
    backend.sweeper.sweep()
    assert swept


def test_the_service_sweeps_by_itself(tmp_path):
    with scripted_service(tmp_path, retention_days=1e-5, sweep_seconds=0.1) as api:
        job_id = api.start()
        assert eventually(lambda: api.get(f"/v1/jobs/{job_id}").status_code == 404)
