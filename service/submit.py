"""The one way a job comes to exist. Input is checked first, so a refusal leaves nothing behind."""

from __future__ import annotations

import hashlib
import logging
import re
import shlex
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path
from typing import BinaryIO

from sqlalchemy.exc import IntegrityError

from service.backend import Backend
from service.store.jobs import Idempotency
from service.store.quotas import OverLimit
from worker.intake import open_project, resolve_entry, upload_suffix
from worker.intake.patch import check_patch
from worker.task_spec import Choice, Device, InputRefused, TaskSpec, checked_torch_version

log = logging.getLogger(__name__)

MB = 1024 * 1024
MAX_PATCH_MB = 4
_MAX_ARGS_CHARACTERS = 16_384
_MAX_TRACEBACK_CHARACTERS = 65_536
_MAX_FILENAME_BYTES = 255
_ENVIRONMENT_NAME = r"[A-Za-z0-9_.-]{1,64}"


@dataclass(frozen=True)
class Submission:
    filename: str
    content: BinaryIO
    entry: str | None = None
    args: str = ""  # shell-quoted
    patch: bytes | None = None
    traceback: str | None = None
    choose: Choice | None = None
    from_torch: str | None = None
    device: Device = "auto"
    environment: str | None = None


def submit(
    backend: Backend, submission: Submission, *, owner: str | None = None, idempotency_key: str | None = None
) -> str:
    """Queues a job and returns its id, or raises InputRefused or OverLimit. Blocks while it unpacks the upload.

    An owner who repeats a submission with the same idempotency key gets the first job's id.
    """
    filename = _plain_filename(submission.filename)
    spec = _requested(submission)
    if spec.device == "cuda" and not backend.settings.broker_url and backend.dispatcher.roll.lacks_gpu:
        raise InputRefused("no_gpu", "This service has no GPU worker. Ask for the device `auto` or `cpu`.")
    with tempfile.TemporaryDirectory(prefix="gradmend-upload-") as scratch:
        upload = Path(scratch, "upload", filename)
        _save(submission.content, upload, backend.limits.upload_mb)
        once = Idempotency(idempotency_key, _request_hash(upload, spec)) if idempotency_key else None
        if earlier := _earlier_job(backend, owner, once):
            return earlier
        try:
            if owner is not None:
                backend.quotas.count_submission(owner)
            project = open_project(upload, Path(scratch), backend.limits)
            spec = replace(spec, entry=resolve_entry(project, submission.entry))
            if spec.patch is not None:
                check_patch(project, spec.patch)
            job_id = backend.jobs.add(upload, spec, owner, once)
        except (IntegrityError, OverLimit):
            if earlier := _earlier_job(backend, owner, once):  # the same request came twice at once
                return earlier
            raise

    log.info("job %s: queued", job_id)
    backend.dispatcher.wake()
    return job_id


def _requested(submission: Submission) -> TaskSpec:
    if submission.patch and len(submission.patch) > MAX_PATCH_MB * MB:
        raise InputRefused("too_large", f"The patch is over {MAX_PATCH_MB} MB.")
    if submission.environment and not re.fullmatch(_ENVIRONMENT_NAME, submission.environment):
        raise InputRefused("bad_environment", "`environment` must be the name of one that the operator offers.")
    return TaskSpec(
        entry=submission.entry or "",
        args=_split_args(submission.args),
        patch=submission.patch,
        traceback=_traceback_tail(submission.traceback),
        choose=submission.choose,
        from_torch=checked_torch_version(submission.from_torch),
        device=submission.device,
        environment=submission.environment or None,
    )


def _request_hash(upload: Path, spec: TaskSpec) -> str:
    with upload.open("rb") as file:
        total = hashlib.file_digest(file, "sha256")
    total.update(ascii((upload.name, spec)).encode())
    return total.hexdigest()


def _earlier_job(backend: Backend, owner: str | None, once: Idempotency | None) -> str | None:
    if once is None or (job := backend.jobs.submitted_with(owner, once.key)) is None:
        return None
    if job.request_hash != once.request_hash:
        raise InputRefused(
            "idempotency_key_reused", "This Idempotency-Key came with another submission. Use a new one."
        )
    return job.id


def upload_too_large(upload_mb: int) -> InputRefused:
    return InputRefused("too_large", f"The upload is over {upload_mb:,} MB. Leave out data sets and checkpoints.")


def _plain_filename(given: str) -> str:
    name = given.replace("\\", "/").rpartition("/")[2]
    if not name.isprintable() or len(name.encode()) > _MAX_FILENAME_BYTES:
        raise InputRefused("bad_filename", "The file's name is too long, or has unprintable characters. Rename it.")
    upload_suffix(name)
    return name


def _split_args(args: str) -> tuple[str, ...]:
    if len(args) > _MAX_ARGS_CHARACTERS or "\0" in args:
        raise InputRefused("bad_args", f"`args` is over {_MAX_ARGS_CHARACTERS:,} characters, or holds a NUL.")
    try:
        return tuple(shlex.split(args))
    except ValueError as error:
        raise InputRefused("bad_args", f"`args` is not a shell-quoted string: {error}.") from error


def _traceback_tail(text: str | None) -> str | None:
    """People paste whole logs, and the error is at the end. PostgreSQL cannot store a NUL."""
    return text[-_MAX_TRACEBACK_CHARACTERS:].replace("\0", "") if text and text.strip() else None


def _save(content: BinaryIO, target: Path, upload_mb: int) -> None:
    target.parent.mkdir()
    with target.open("wb") as file:
        while chunk := content.read(MB):
            file.write(chunk)
            if file.tell() > upload_mb * MB:
                raise upload_too_large(upload_mb)
