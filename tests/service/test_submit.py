import json
import random
from typing import Any

import httpx
import pytest

from tests.service.harness import SCRIPT, Api, problem_of, zipped

MB = 1024 * 1024


def received_by_engine(response: httpx.Response) -> Any:
    assert response.status_code == 200, response.text
    return json.loads(response.json()["report"]["output"])


def test_a_project_and_its_options_reach_the_engine(api: Api) -> None:
    data = random.Random(0).randbytes(2 * MB + 1)  # several chunks in the database
    archive = zipped({"gan/main.py": SCRIPT, "gan/data.bin": data})
    options = {"args": "--noise 'jpeg() x'", "traceback": "Error: é\n", "choose": "cut", "from_torch": "0.4.1"}
    response = api.submit("gan.zip", archive, device="cpu", environment="torch-2.6", **options)
    assert response.json()["report"]["entry"] == "main.py"
    assert received_by_engine(response) == {
        "files": {"main.py": len(SCRIPT), "data.bin": len(data)},
        "args": ["--noise", "jpeg() x"],
        "patch": None,
        "traceback": "Error: é\n",
        "choose": "cut",
        "from_torch": "0.4.1",
        "device": "cpu",
        "environment": "torch-2.6",
        "gpu": None,
    }


def test_a_patch_and_a_traceback_can_be_files(api: Api) -> None:
    diff = b"--- a/train.py\n+++ b/train.py\n@@ -1,2 +1,2 @@\n # coding: latin-1\n-x = '\xe9'\n+x = '\xe8'\n"
    files = {"patch": ("fix.diff", diff), "traceback": ("log.txt", b"noise\n" * 50_000 + b"the error")}
    received = received_by_engine(api.submit(content=b"# coding: latin-1\nx = '\xe9'\n", files=files))
    assert received["patch"] == diff.hex()
    assert received["traceback"].endswith("the error")
    assert len(received["traceback"]) == 65_536


def test_empty_fields_count_as_left_out(api: Api) -> None:
    received = received_by_engine(api.submit(entry="", args="", patch="", traceback="", choose="", device=""))
    assert [received[field] for field in ("args", "patch", "traceback", "choose")] == [[], None, None, None]


@pytest.mark.parametrize(("given", "kept"), [("../../up.py", "up.py"), ("<b>训练 1.py", "<b>训练 1.py")])
def test_a_file_name_is_only_a_name(api: Api, given: str, kept: str) -> None:
    assert list(received_by_engine(api.submit(given))["files"]) == [kept]


@pytest.mark.parametrize(
    ("upload", "status", "code"),
    [
        ({"name": "paper.pdf"}, 422, "not_python"),
        ({"name": "train.ipynb"}, 422, "bad_notebook"),
        ({"name": "a" * 300 + ".py"}, 422, "bad_filename"),
        ({"content": b""}, 422, "empty_file"),
        ({"content": b"def ("}, 422, "syntax_error"),
        ({"name": "project.zip"}, 422, "broken_archive"),
        ({"name": "project.zip", "content": zipped({"../a.py": SCRIPT})}, 422, "unsafe_archive"),
        ({"name": "project.zip", "content": zipped({"a.py": bytes(6 * MB)})}, 413, "too_large"),
        ({"content": bytes(3 * MB + 1)}, 413, "too_large"),
        ({"content": bytes(12 * MB)}, 413, "too_large"),
        ({"entry": "other.py"}, 422, "entry_not_found"),
        ({"entry": "../train.py/../../x.py"}, 422, "entry_outside_project"),
        ({"args": "'unclosed"}, 422, "bad_args"),
        ({"choose": "guess"}, 422, "invalid_request"),
        ({"from_torch": "old"}, 422, "bad_torch_version"),
        ({"device": "tpu"}, 422, "invalid_request"),
        ({"device": "cuda"}, 422, "no_gpu"),
        ({"environment": "../venv"}, 422, "bad_environment"),
        ({"wait": 601}, 422, "invalid_request"),
        ({"patch": "fix.diff"}, 422, "invalid_request"),
        ({"files": {"patch": ("fix.diff", b"")}}, 422, "bad_patch"),
        (
            {"files": {"patch": ("fix.diff", b"--- a/train.py\n+++ b/train.py\n@@ -1 +1 @@\n-a\n+b\n")}},
            422,
            "bad_patch",
        ),
    ],
)
def test_bad_input_is_refused_before_a_job_exists(api: Api, upload: dict[str, Any], status: int, code: str) -> None:
    jobs_before = [job["id"] for job in api.get("/v1/jobs").json()["jobs"]]
    response = api.submit(**upload)
    assert problem_of(response) == (status, code)
    assert "gradmend-upload-" not in response.text
    assert [job["id"] for job in api.get("/v1/jobs").json()["jobs"]] == jobs_before


def test_an_unclear_entry_lists_the_choices_and_one_of_them_works(api: Api) -> None:
    archive = zipped({"gan.py": SCRIPT, "vae.py": SCRIPT})
    refused = api.submit("project.zip", archive)
    assert problem_of(refused) == (422, "entry_ambiguous")
    assert refused.json()["choices"] == ["gan.py", "vae.py"]
    assert api.submit("project.zip", archive, entry="vae.py").json()["report"]["entry"] == "vae.py"


def test_a_body_of_undeclared_length_is_capped_too(api: Api) -> None:
    head = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a.py"\r\n\r\n'
    body = iter([head, *[bytes(MB)] * 12])
    response = api.post("/v1/jobs", content=body, headers={"Content-Type": "multipart/form-data; boundary=b"})
    assert problem_of(response) == (413, "too_large")


def test_malformed_forms(api: Api) -> None:
    assert problem_of(api.post("/v1/jobs", json={})) == (422, "invalid_request")
    assert problem_of(api.post("/v1/jobs", headers={"Content-Type": "multipart/form-data"})) == (400, "bad_request")
    assert "-F file=@" in api.post("/v1/jobs", data={"file": "train.py"}).json()["detail"]
