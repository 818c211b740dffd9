"""Starts the service on a free loopback port, in this process or as `gradmend serve`, and talks to it."""

import io
import json
import os
import re
import signal
import subprocess
import sys
import time
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import httpx
from prometheus_client.parser import text_string_to_metric_families

from service.backend import Backend, make_backend
from service.server import running_service
from service.settings import Settings
from service.store.database import open_database
from service.submit import Submission, submit
from tests.service.scripted_engine import scripted_engine
from worker.celery_app import JobQueue
from worker.limits import Limits
from worker.task import JobRunner

T = TypeVar("T")

REPOSITORY = Path(__file__).parents[2]
GRADMEND = (str(Path(sys.executable).with_name("gradmend")),)
SCRIPTED_GRADMEND = (sys.executable, "-m", "tests.service.scripted_cli")
SCRIPT = b"for batch in data:\n    loss(batch).backward()\n"
GIVE_UP_SECONDS = 120


def eventually(probe: Callable[[], T | None], pause: float = 0.05) -> T:
    deadline = time.monotonic() + GIVE_UP_SECONDS
    while not (result := probe()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(pause)
    return result


def zipped(files: dict[str, bytes]) -> bytes:
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for name, content in files.items():
            members.writestr(name, content)
    return archive.getvalue()


def problem_of(response: httpx.Response) -> tuple[int, str]:
    """The status and code of an error, which must be well formed."""
    assert response.headers["content-type"] == "application/problem+json"
    problem = response.json()
    assert problem["status"] == response.status_code
    assert problem["detail"] and "Traceback" not in problem["detail"]
    return response.status_code, problem["code"]


class Api(httpx.Client):
    def __init__(self, url: str, key: str | None = None) -> None:
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        super().__init__(base_url=url, headers=headers, timeout=660, trust_env=False)

    def submit(
        self,
        name: str = "train.py",
        content: bytes = SCRIPT,
        *,
        wait: float = GIVE_UP_SECONDS,
        files: dict[str, tuple[str, bytes]] | None = None,
        **fields: str,
    ) -> httpx.Response:
        uploads = {"file": (name, content), **(files or {})}
        return self.post("/v1/jobs", params={"wait": wait}, files=uploads, data=fields)

    def start(self, args: str = "") -> str:
        return str(self.submit(wait=0, args=args).raise_for_status().json()["id"])

    def job_when(self, job_id: str, state: str) -> dict[str, Any]:
        return eventually(lambda: job if (job := self.get(f"/v1/jobs/{job_id}").json())["state"] == state else None)

    def events(self, job_id: str, headers: dict[str, str] | None = None) -> Iterator[dict[str, Any]]:
        with self.stream("GET", f"/v1/jobs/{job_id}/events", headers=headers) as response:
            assert response.headers["content-type"].startswith("text/event-stream")
            fields: dict[str, str] = {}
            for line in response.iter_lines():
                if line:
                    name, _, fields[name] = line.partition(": ")
                elif "data" in fields:
                    yield {"id": int(fields["id"]), "event": fields["event"], **json.loads(fields.pop("data"))}

    def hold(self, gate: Path) -> str:
        """Starts a scripted job that runs until `gate` exists, and returns once it is in the engine."""
        job_id = self.start(f"hold '{gate}'")
        assert any(event["event"] == "progress" for event in self.events(job_id))
        return job_id

    def states(self, job_id: str) -> list[str]:
        """Every state that the job went through, once it has ended."""
        return [event["state"] for event in self.events(job_id) if event["event"] == "state"]


def metric(api: Api, name: str, **labels: str) -> float | None:
    families = text_string_to_metric_families(api.get("/metrics").raise_for_status().text)
    samples = [sample for family in families for sample in family.samples]
    return next((sample.value for sample in samples if (sample.name, sample.labels) == (name, labels)), None)


def fake_nvidia_smi(folder: Path, minors: Sequence[object]) -> Path:
    """A folder for the PATH. Its nvidia-smi lists a GPU for each device number."""
    gpus = "".join(
        f"<gpu><product_name>Card {index}</product_name><uuid>GPU-{index}abc</uuid>"
        f"<minor_number>{minor}</minor_number></gpu>"
        for index, minor in enumerate(minors)
    )
    program = folder / "bin" / "nvidia-smi"
    program.parent.mkdir()
    program.write_text(f"#!/bin/sh\necho '<nvidia_smi_log>{gpus}</nvidia_smi_log>'\n")
    program.chmod(0o755)
    return program.parent


@contextmanager
def open_backend(**settings: Any) -> Iterator[Backend]:
    """The stores of the service with these settings, such as `data_dir`, whether or not it is running."""
    chosen = Settings(**{"database_url": None, "broker_url": None, **settings})
    database = open_database(chosen)
    try:
        with closing(JobQueue(chosen.broker_url)) as queue:
            yield make_backend(chosen, Limits(), database, queue)
    finally:
        database.dispose()


def send(backend, owner="key:a", content=SCRIPT, key=None, **fields):
    return submit(backend, Submission("train.py", io.BytesIO(content), **fields), owner=owner, idempotency_key=key)


@contextmanager
def scripted_service(data_dir: Path, *, port: int = 0, gpus: Sequence[str] = (), **settings: Any) -> Iterator[Api]:
    """The whole service in this process, with the scripted engine. One at a time."""
    limits = Limits(upload_mb=3, unpacked_mb=5)
    chosen = Settings(**{"data_dir": data_dir, "database_url": None, "broker_url": None, **settings})
    make_runner = partial(JobRunner, engine=scripted_engine, limits=limits, gpus=gpus, concurrency=chosen.concurrency)
    with running_service("127.0.0.1", port, chosen, limits, make_runner) as url, Api(url) as api:
        yield api


@dataclass
class ServeProcess:
    api: Api
    process: subprocess.Popen[bytes]
    log: Path

    def stop(self, stop_signal: signal.Signals = signal.SIGTERM) -> int:
        self.process.send_signal(stop_signal)
        return self.process.wait(GIVE_UP_SECONDS)


def environment_with(**variables: str) -> dict[str, str]:
    kept = [name for name in os.environ if not name.startswith("GRADMEND_") or name == "GRADMEND_LANES"]
    return {name: os.environ[name] for name in kept} | variables


@contextmanager
def serve_process(
    folder: Path, *options: str, command: Sequence[str] = GRADMEND, **variables: str
) -> Iterator[ServeProcess]:
    """A real `gradmend serve`, with its data and log in `folder`. Keywords are environment variables."""
    log = folder / "serve.log"
    arguments = [*command, "serve", "--port", "0", "--data", str(folder / "data"), *options]
    with log.open("wb") as output:
        process = subprocess.Popen(
            arguments, cwd=REPOSITORY, env=environment_with(**variables), stdout=output, stderr=output
        )

    def announcement() -> re.Match[str] | None:
        assert process.poll() is None, log.read_text()
        return re.search(r"serving at (\S+) ", log.read_text())

    try:
        with Api(eventually(announcement)[1]) as api:
            yield ServeProcess(api, process, log)
    finally:
        process.terminate()
        try:
            process.wait(GIVE_UP_SECONDS)
        finally:
            process.kill()
