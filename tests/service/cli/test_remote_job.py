import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from service.cli.remote_job import RemoteJob
from tests.service.harness import SCRIPT, eventually, open_backend, scripted_service
from tests.service.scripted_engine import PATCH
from tests.service.servers import free_port
from worker.limits import Limits
from worker.task_spec import InputRefused, TaskSpec


@pytest.fixture
def project(tmp_path):
    (tmp_path / "project").mkdir()
    (tmp_path / "project" / "train.py").write_bytes(SCRIPT)
    return tmp_path / "project"


@pytest.fixture
def service(tmp_path):
    with scripted_service(tmp_path / "data") as api:
        yield api


def mend(url, project, listener=lambda _: None, limits=None, **spec):
    return RemoteJob(str(url), limits or Limits()).mend(project, TaskSpec("train.py", **spec), listener)


def refusal(*arguments, **keywords):
    with pytest.raises(InputRefused) as raised:
        mend(*arguments, **keywords)
    return raised.value


def test_the_project_goes_without_what_is_private_and_the_report_comes_back(service, project, tmp_path):
    for name in ("net/model.py", ".env", ".git/config", "env/pyvenv.cfg", "../secret"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("x = 1")
    (project / "inside.py").symlink_to("net/model.py")
    (project / "outside").symlink_to(tmp_path / "secret")
    heard = []
    report = mend(service.base_url, project, heard.append, args=("a b", "it's", ""), traceback="é", device="cpu")
    received = json.loads(report.output)
    assert set(received["files"]) == {"train.py", "net/model.py", "inside.py"}
    assert (received["args"], received["traceback"], received["device"]) == (["a b", "it's", ""], "é", "cpu")
    assert report.patch_bytes() == PATCH
    assert [progress.stage for progress in heard] == ["start", "start", "trace", "verify"]


def test_refusals_keep_their_codes(service, project):
    assert refusal(service.base_url, project, patch=b"nonsense").code == "bad_patch"
    assert refusal(service.base_url.join("/elsewhere"), project).code == "not_found"
    assert refusal(f"http://127.0.0.1:{free_port()}", project).code == "server_unreachable"
    assert refusal("localhost:8000", project).code == "usage"
    (project / "more.py").touch()
    assert refusal(service.base_url, project, limits=Limits(files=1)).code == "too_large"


def test_the_key_comes_from_the_environment(service, project, tmp_path, monkeypatch):
    with open_backend(data_dir=tmp_path / "data") as backend:
        _, secret = backend.keys.create("a test")
    monkeypatch.delenv("GRADMEND_API_KEY", raising=False)
    assert "GRADMEND_API_KEY" in str(refusal(service.base_url, project))
    monkeypatch.setenv("GRADMEND_API_KEY", secret)
    assert mend(service.base_url, project).verdict == "verified"


def test_ctrl_c_cancels_the_job(service, project, gate):
    def interrupt(progress):
        if progress.stage == "trace":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        mend(service.base_url, project, interrupt, args=("hold", str(gate)))
    assert [job["state"] for job in service.get("/v1/jobs").json()["jobs"]] == ["cancelled"]


def test_it_follows_a_job_through_a_restart_of_the_service(project, tmp_path, gate):
    port, heard = free_port(), []
    with ThreadPoolExecutor(1) as pool:
        with scripted_service(tmp_path, port=port) as api:
            mending = pool.submit(mend, api.base_url, project, heard.append, args=("hold", str(gate)))
            eventually(lambda: any(progress.stage == "trace" for progress in heard))
        gate.touch()
        with scripted_service(tmp_path, port=port):
            assert mending.result().verdict == "verified"
    assert [progress.stage for progress in heard if progress.stage != "start"] == ["trace", "trace", "verify"]
