"""Limits and idempotency keys, on both databases."""

from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest

from service.store.jobs import UPLOADS
from service.store.quotas import OverLimit
from service.store.tables import now
from tests.service.harness import SCRIPT, open_backend, send
from worker.task_spec import InputRefused


def stored_uploads(backend):
    return len(backend.blobs.keys(UPLOADS, before=now()))


def test_racing_submissions_fill_the_queue_exactly(database_url):
    with open_backend(database_url=database_url, queued_jobs=3) as backend, ThreadPoolExecutor(8) as pool:
        errors = [future.exception() for future in [pool.submit(send, backend) for _ in range(12)]]
        assert [error.code for error in errors if error] == ["queue_full"] * 9
        assert stored_uploads(backend) == 3
        send(backend, owner="key:b")
        backend.jobs.cancel(backend.jobs.newest(1, owner="key:a")[0].id)
        send(backend)


def test_the_rate_counts_refused_and_erased_jobs_across_services(database_url, monkeypatch):
    settings = {"database_url": database_url, "submissions_per_minute": 2}
    with open_backend(**settings) as one, open_backend(**settings) as other:
        one.jobs.erase(send(one))
        with pytest.raises(InputRefused):
            send(other, content=b"def (")
        one.sweeper.sweep()
        with pytest.raises(OverLimit) as refusal:
            send(one)
        assert refusal.value.code == "rate_limited"
        monkeypatch.setattr("service.store.quotas.now", lambda: now() + timedelta(seconds=refusal.value.retry_after))
        send(one)


def test_keyless_mode_has_no_limits(database_url):
    with open_backend(database_url=database_url, queued_jobs=1, submissions_per_minute=1) as backend:
        assert len({send(backend, owner=None) for _ in range(3)}) == 3


@pytest.mark.parametrize("owner", ["key:a", None])
def test_racing_repeats_make_one_job(backend, owner):
    with ThreadPoolExecutor(6) as pool:
        assert len(set(pool.map(lambda _: send(backend, owner, key="once"), range(6)))) == 1
    assert stored_uploads(backend) == 1


def test_an_idempotency_key_belongs_to_one_owner_and_one_request(backend):
    assert send(backend, key="once") != send(backend, owner="key:b", key="once")
    for change in ({"content": SCRIPT + b"#"}, {"args": "-x"}, {"device": "cpu"}):
        with pytest.raises(InputRefused) as refusal:
            send(backend, key="once", **change)
        assert refusal.value.code == "idempotency_key_reused"


def test_the_place_in_the_queue_counts_everyones_jobs(backend):
    first, second, third = send(backend), send(backend, owner="key:b"), send(backend)
    assert [backend.jobs.place_in_queue(job) for job in (first, second, third)] == [1, 2, 3]
    backend.jobs.cancel(second)
    assert [backend.jobs.place_in_queue(job) for job in (first, second, third, "none")] == [1, None, 2, None]


def test_an_upload_can_be_saved_again(backend, tmp_path):
    assert backend.jobs.save_upload(backend.jobs.get(send(backend)), tmp_path).read_bytes() == SCRIPT
