import socket

import pytest
from typer.testing import CliRunner

from service.cli.main import app
from service.settings import StartupError
from tests.service.harness import SCRIPT, Api, metric, open_backend, problem_of, scripted_service, send

FIRST = "f" * 32


@pytest.fixture
def keyed(tmp_path):
    """Gives a stranger's client, and a way to get one with a new key."""
    with (
        scripted_service(tmp_path, queued_jobs=1, requests_per_minute=200) as stranger,
        open_backend(data_dir=tmp_path) as backend,
    ):
        yield stranger, lambda: Api(str(stranger.base_url), backend.keys.create("a test")[1])


def keys(folder, *arguments):
    return CliRunner().invoke(app, ["keys", *arguments, "--data", str(folder)], env={"GRADMEND_DATABASE_URL": ""})


def status_before_any_body(api, path, headers=""):
    """Announces a body and sends none, so only a service that does not wait for it can answer."""
    with socket.create_connection((api.base_url.host, api.base_url.port), timeout=60) as connection:
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 1000000\r\n{headers}"
        connection.sendall(f"{head}Content-Type: multipart/form-data; boundary=b\r\n\r\n".encode())
        return int(connection.recv(100).split()[1])


def test_the_life_of_a_key(tmp_path):
    with scripted_service(tmp_path) as stranger:
        path = f"/v1/jobs/{stranger.submit().json()['id']}"
        secret = keys(tmp_path, "create", "Ada's CI").stdout.strip()
        assert problem_of(stranger.get(path)) == (401, "key_required")
        [line] = keys(tmp_path, "list").stdout.splitlines()
        key_id, _, state, name = line.split(maxsplit=3)
        assert (state, name) == ("live", "Ada's CI")

        with Api(str(stranger.base_url), secret) as first:
            assert first.get(path).is_success  # it owns the jobs from before there were keys
            assert keys(tmp_path, "revoke", key_id).exit_code == 0
            assert problem_of(first.get(path)) == (401, "key_refused")
    assert "revoked" in keys(tmp_path, "list").stdout

    with scripted_service(tmp_path) as stranger:
        assert problem_of(stranger.get(path)) == (401, "key_required")  # no live key, yet not keyless
        with Api(str(stranger.base_url), keys(tmp_path, "create", "--inherit", key_id).stdout.strip()) as heir:
            assert heir.get(path).is_success
    assert all(secret.encode() not in file.read_bytes() for file in tmp_path.iterdir())


@pytest.mark.parametrize("arguments", [("revoke", "nokey"), ("create", "--inherit", "nokey"), ("create", "a\nb")])
def test_a_mistaken_command_makes_no_key(tmp_path, arguments):
    assert keys(tmp_path, *arguments).exit_code == 2
    assert keys(tmp_path, "list").stdout == ""


def test_a_key_sees_only_its_own_jobs(keyed):
    _, client = keyed
    with client() as ada, client() as bob:
        job_id = ada.submit().json()["id"]
        for method, route in [("GET", ""), ("GET", "/patch"), ("GET", "/events"), ("POST", "/cancel"), ("DELETE", "")]:
            assert problem_of(bob.request(method, f"/v1/jobs/{job_id}{route}")) == (404, "job_not_found")
        assert bob.get("/v1/jobs").json()["jobs"] == []
        assert [job["id"] for job in ada.get("/v1/jobs", headers={"Host": "mend.example"}).json()["jobs"]] == [job_id]


def test_keys_tokens_and_limits_are_checked_before_the_body_is_read(keyed, gate):
    stranger, client = keyed
    with client() as ada:
        running = ada.hold(gate)
        ada.start()
        assert status_before_any_body(ada, "/v1/jobs") == 401
        assert status_before_any_body(ada, "/v1/jobs", "Authorization: Bearer gm_guess\r\n") == 401
        own_key = f"Authorization: {ada.headers['authorization']}\r\n"
        assert status_before_any_body(ada, "/v1/jobs", own_key) == 429
        for action in ("heartbeat", "report"):
            assert status_before_any_body(ada, f"/internal/jobs/{running}/{action}") == 403
            assert status_before_any_body(ada, f"/internal/jobs/{running}/{action}", own_key) == 409
    assert [stranger.get(path).status_code for path in ("/metrics", "/healthz", "/readyz")] == [401, 200, 200]


def test_a_full_queue_says_when_to_retry_but_lets_a_repeat_through(keyed, gate):
    _, client = keyed
    with client() as ada, client() as bob:
        ada.hold(gate)
        request = {"files": {"file": ("a.py", SCRIPT)}, "headers": {"Idempotency-Key": "nightly"}}
        first = ada.post("/v1/jobs", **request)
        refused = ada.submit(wait=0)
        assert problem_of(refused) == (429, "queue_full")
        assert int(refused.headers["retry-after"]) > 0
        assert ada.post("/v1/jobs", **request).headers["location"] == first.headers["location"]
        assert problem_of(ada.post("/v1/jobs", data={"args": "-x"}, **request)) == (422, "idempotency_key_reused")
        assert bob.submit(wait=0).status_code == 202

        assert [metric(bob, "gradmend_jobs", state=state) for state in ("queued", "running", "done")] == [2, 1, 0]
        assert metric(bob, "gradmend_oldest_queued_seconds") > 0
        assert metric(bob, "gradmend_requests_total", method="POST", route="/v1/jobs", status="422") == 1


def test_a_key_that_asks_too_often_holds_up_no_other(keyed):
    _, client = keyed
    with client() as ada, client() as bob:
        answers = [ada.get("/v1/jobs") for _ in range(201)]
        assert all(answer.is_success for answer in answers[:200])
        assert problem_of(answers[200]) == (429, "rate_limited")
        assert 0 < int(answers[200].headers["retry-after"]) <= 60
        assert bob.get("/v1/jobs").is_success


def test_a_first_key_from_a_file_stays_revoked(tmp_path):
    (file := tmp_path / "key").write_text(FIRST + "\n")
    for status in (200, 401):
        with scripted_service(tmp_path, first_key_file=file) as stranger, Api(str(stranger.base_url), FIRST) as api:
            assert api.get("/v1/jobs").status_code == status
        [line] = keys(tmp_path, "list").stdout.splitlines()
        keys(tmp_path, "revoke", line.split()[0])


@pytest.mark.parametrize(("content", "words"), [(None, "Cannot read"), ("", "32 to"), ("changeme", "32 to")])
def test_a_weak_or_missing_first_key_stops_the_start(tmp_path, content, words):
    if content is not None:
        (tmp_path / "key").write_text(content)
    with pytest.raises(StartupError, match=words), scripted_service(tmp_path, first_key_file=tmp_path / "key"):
        pass


def test_an_upload_that_raced_the_first_key_is_adopted(backend):
    first, _ = backend.keys.create("first")
    backend.keys.create("second")
    job_id = send(backend, owner=None)
    backend.sweeper.sweep()
    assert backend.jobs.get(job_id).owner == first.owner
