"""Runs one job on a gradmend service, for `--server`."""

from __future__ import annotations

import os
import shlex
import tempfile
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import httpx
from pydantic import ValidationError

from service.cli.drawing import printable
from service.cli.packing import pack
from worker.limits import Limits
from worker.report import Report
from worker.task_spec import InputRefused, Progress, ProgressListener, TaskSpec

T = TypeVar("T")

_PATIENCE_SECONDS = 300  # without any answer; long enough for the service to restart
_TIMEOUT = httpx.Timeout(120, connect=10)


class _TryAgain(Exception):
    def __init__(self, message: str, seconds: float = 1) -> None:
        super().__init__(message)
        self.seconds = seconds


class RemoteJob:
    """Whatever stands between the user and a report is raised as InputRefused."""

    def __init__(self, server: str, limits: Limits) -> None:
        key = os.environ.get("GRADMEND_API_KEY", "").strip()
        if not (key.isascii() and key.isprintable()):
            raise InputRefused("usage", "GRADMEND_API_KEY holds characters that no key has.")
        self._server, self._limits = _checked_url(server), limits
        self._headers = {"Authorization": f"Bearer {key}"} if key else {}
        self._last_event = "0"

    def mend(self, project: Path, spec: TaskSpec, on_progress: ProgressListener) -> Report:
        """Uploads the folder and follows its job. Ctrl+C cancels the job."""
        self._listener = on_progress
        with httpx.Client(base_url=self._server, headers=self._headers, timeout=_TIMEOUT) as self._http:
            self._check_access()
            job = f"/v1/jobs/{self._upload(project, spec)}"
            try:
                return self._patiently(lambda: self._follow(job))
            except KeyboardInterrupt:
                with suppress(httpx.HTTPError):
                    self._http.post(f"{job}/cancel", timeout=5)
                raise

    def _check_access(self) -> None:
        """So that a wrong address or key is told at once, and no code is sent there."""
        try:
            with suppress(_TryAgain):
                _field(_accepted(self._http.get("/v1/jobs", params={"limit": 1})), "jobs")
        except httpx.HTTPError as error:
            raise InputRefused("server_unreachable", f"Cannot reach the service: {error}.") from error

    def _upload(self, project: Path, spec: TaskSpec) -> str:
        fields = {
            "entry": spec.entry,
            "args": shlex.join(spec.args),
            "choose": spec.choose,
            "from_torch": spec.from_torch,
            "device": spec.device,
            "environment": spec.environment,
        }
        files: dict[str, Any] = {}
        if spec.patch is not None:
            files["patch"] = ("patch.diff", spec.patch)
        if spec.traceback:
            files["traceback"] = ("traceback.txt", spec.traceback.encode())
        headers = {"Idempotency-Key": uuid.uuid4().hex}  # so that sending again is safe
        with tempfile.TemporaryDirectory(prefix="gradmend-") as scratch:
            archive = Path(scratch, "project.zip")
            count = pack(project, archive, self._limits)
            self._say(f"Uploading {project} (files: {count:,}, {archive.stat().st_size / 2**20:.1f} MB)")

            def post() -> httpx.Response:
                with archive.open("rb") as content:
                    parts = {"file": (archive.name, content), **files}
                    return _accepted(self._http.post("/v1/jobs", data=fields, files=parts, headers=headers))

            job_id = str(_field(self._patiently(post), "id"))
        self._say(f"Queued as job {job_id}")
        return job_id

    def _follow(self, job: str) -> Report:
        with self._http.stream("GET", f"{job}/events", headers={"Last-Event-ID": self._last_event}) as response:
            fields: dict[str, str] = {}
            for line in _accepted(response).iter_lines():
                self._heard = time.monotonic()
                if line:
                    name, _, fields[name] = line.partition(": ")
                    continue
                self._last_event = fields.get("id", self._last_event)
                if fields.get("event") == "progress":
                    with suppress(ValidationError):  # a newer service may know more stages
                        self._listener(Progress.model_validate_json(fields["data"]))
                fields = {}
        response = _accepted(self._http.get(job))
        if _field(response, "state") == "cancelled":
            raise InputRefused("job_cancelled", "The job was cancelled on the service.")
        if (report := _field(response, "report")) is None:
            raise _TryAgain("The service is restarting")
        try:
            return Report.model_validate(report)
        except ValidationError as error:
            raise InputRefused("server_error", f"This gradmend cannot read the report at {job}. Upgrade it.") from error

    def _patiently(self, attempt: Callable[[], T]) -> T:
        self._heard = time.monotonic()
        while True:
            try:
                return attempt()
            except (_TryAgain, httpx.TransportError) as error:
                if time.monotonic() - self._heard > _PATIENCE_SECONDS:
                    raise InputRefused("server_unreachable", f"Gave up on the service: {error}") from error
                self._say(f"Waiting for the service: {error}")
                time.sleep(error.seconds if isinstance(error, _TryAgain) else 1)

    def _say(self, message: str) -> None:
        self._listener(Progress(stage="start", message=message))


def _checked_url(server: str) -> httpx.URL:
    with suppress(httpx.InvalidURL):
        if (url := httpx.URL(server)).scheme in ("http", "https") and url.host:
            return url
    raise InputRefused("usage", f"{server!r} is not a URL. Give one such as http://127.0.0.1:8000.")


def _accepted(response: httpx.Response) -> httpx.Response:
    if response.is_success:
        return response
    response.read()
    if response.status_code in (502, 503, 504):
        raise _TryAgain(f"It answered {response.status_code}.")
    detail = printable(str(_field(response, "detail")))
    if response.status_code == httpx.codes.TOO_MANY_REQUESTS:
        wait = response.headers.get("retry-after", "")
        raise _TryAgain(detail, min(int(wait), 60) if wait.isdecimal() else 1)
    if response.status_code == httpx.codes.UNAUTHORIZED:
        detail = "The service needs a live API key. Put yours in GRADMEND_API_KEY."
    raise InputRefused(str(_field(response, "code")), detail)


def _field(response: httpx.Response, name: str) -> Any:
    try:
        return response.json()[name]
    except (ValueError, KeyError, TypeError) as error:
        message = f"{response.url.path} answered {response.status_code}, but not as gradmend does. Check the URL."
        raise InputRefused("server_error", message) from error
