import re
from dataclasses import replace
from pathlib import Path

import pytest
from fastapi import Request
from fastapi.testclient import TestClient
from sqlalchemy.exc import OperationalError

from service.api.app import create_app
from service.backend import Backend
from service.settings import Settings
from service.store.jobs import JobStore
from tests.service.harness import REPOSITORY, SCRIPT, Api, problem_of
from worker.limits import Limits


@pytest.mark.parametrize(
    ("headers", "code"),
    [
        ({"Host": "rebound.example"}, "forbidden_host"),
        ({"Host": "127.0.0.1.example:8000"}, "forbidden_host"),
        ({"Origin": "https://page.example"}, "forbidden_origin"),
        ({"Origin": "http://127.0.0.1:1"}, "forbidden_origin"),
        ({"Origin": "null"}, "forbidden_origin"),
        ({"Sec-Fetch-Site": "cross-site"}, "forbidden_origin"),
    ],
)
def test_a_web_page_cannot_submit(api: Api, headers: dict[str, str], code: str) -> None:
    assert problem_of(api.post("/v1/jobs", files={"file": ("a.py", SCRIPT)}, headers=headers)) == (403, code)


@pytest.mark.parametrize("host", ["localhost:9000", "127.0.0.1", "[::1]:8000"])
def test_the_services_own_pages_can_submit(api: Api, host: str) -> None:
    headers = {"Host": host, "Origin": f"http://{host}"}
    assert api.post("/v1/jobs", files={"file": ("a.py", SCRIPT)}, headers=headers).status_code == 202


def test_worker_routes_need_the_jobs_token(api: Api, gate: Path) -> None:
    job_id = api.hold(gate)
    for action in ("upload", "claim", "heartbeat", "report", "release"):
        request = ("GET" if action == "upload" else "POST", f"/internal/jobs/{job_id}/{action}")
        body = {"verdict": "clean"}
        assert problem_of(api.request(*request, json=body)) == (403, "token_required")
        guess = {"Authorization": "Bearer guess"}
        assert problem_of(api.request(*request, json=body, headers=guess)) == (409, "lease_lost")
    gate.touch()
    assert api.states(job_id) == ["queued", "running", "done"]


def test_the_frameworks_own_errors_are_problems_too(api: Api) -> None:
    assert problem_of(api.get("/nowhere")) == (404, "not_found")
    assert problem_of(api.put("/healthz")) == (405, "method_not_allowed")
    assert api.put("/v1/jobs").headers["allow"] == "GET, POST"


def test_a_form_of_a_page_that_sends_no_referrer_can_submit(api: Api) -> None:
    headers = {"Origin": "null", "Sec-Fetch-Site": "same-origin"}
    assert api.post("/v1/jobs", files={"file": ("a.py", SCRIPT)}, headers=headers).status_code == 202


def test_a_webhook_gets_past_the_host_check_and_the_upload_limit(backend: Backend) -> None:
    app = create_app(replace(backend, limits=Limits(upload_mb=1)))

    @app.post("/github/webhook")
    async def count(request: Request) -> int:
        return len(await request.body())

    client = TestClient(app, "https://tunnel.example")
    assert client.post("/github/webhook", content=bytes(25 << 20)).json() == 25 << 20
    assert problem_of(client.post("/github/webhook", content=bytes(26 << 20))) == (413, "too_large")


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        (RuntimeError("secret"), (500, "internal_error")),
        (OperationalError("secret", None, OSError()), (503, "database_unavailable")),
    ],
)
def test_a_fault_in_the_service_shows_no_details(
    api: Api, monkeypatch: pytest.MonkeyPatch, error: Exception, expected: tuple[int, str]
) -> None:
    def fail(_store: JobStore) -> None:
        raise error

    assert api.get("/healthz").json() == {"status": "ok"}
    monkeypatch.setattr(JobStore, "ping", fail)
    response = api.get("/healthz", headers={"Connection": "close"})
    assert problem_of(response) == expected
    assert "secret" not in response.text


def test_the_openapi_document_is_whole_and_public_only(api: Api) -> None:
    assert "/openapi.json" in api.get("/docs").text
    response = api.get("/openapi.json")
    document = response.json()
    assert not [path for path in document["paths"] if path.startswith("/internal")]
    assert set(re.findall(r'"#/components/schemas/([^"]+)"', response.text)) <= set(document["components"]["schemas"])
    assert "HTTPValidationError" not in response.text
    assert set(document["paths"]["/v1/jobs"]["post"]["responses"]) >= {"200", "202", "413", "422"}


def test_the_manual_names_every_route_and_setting(api: Api) -> None:
    manual = "".join(page.read_text() for page in (REPOSITORY / "docs").glob("*.md"))
    paths = api.get("/openapi.json").json()["paths"]
    names = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    names += [f"GRADMEND_{name.upper()}" for name in (*Settings.model_fields, *Limits.model_fields)]
    assert [name for name in names if f"`{name}`" not in manual] == []
