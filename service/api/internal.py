"""The routes that workers call, each with the token of one job. No body is read until that token is found good."""

from __future__ import annotations

import logging
from typing import Annotated, TypeVar

from fastapi import APIRouter, Depends, Path, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.security import HTTPAuthorizationCredentials, HTTPBearer
from pydantic import BaseModel, ValidationError

from service.api.dependencies import BackendDep
from service.api.problems import ApiError
from service.store.tables import JobRow
from service.submit import MB
from worker.protocol import INTERNAL_JOBS_PATH, Assignment, Heartbeat
from worker.report import Report

log = logging.getLogger(__name__)
Model = TypeVar("Model", bound=BaseModel)

_HEARTBEAT_MB, _REPORT_MB = 1, 32

router = APIRouter(prefix=INTERNAL_JOBS_PATH + "/{job_id}", include_in_schema=False)


async def _token(bearer: Annotated[HTTPAuthorizationCredentials | None, Depends(HTTPBearer(auto_error=False))]) -> str:
    if bearer is None:
        raise ApiError(403, "token_required", "This route is for workers, and needs the job's token.")
    return bearer.credentials


Token = Annotated[str, Depends(_token)]
JobId = Annotated[str, Path(pattern=r"^[0-9a-f]{32}$")]


def _held_job(job_id: JobId, token: Token, backend: BackendDep) -> JobRow:
    return backend.leases.held_job(job_id, token)


HeldJob = Annotated[JobRow, Depends(_held_job)]


async def _read(request: Request, model: type[Model], most_mb: int) -> Model:
    """FastAPI would read a declared body before it runs any dependency."""
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > most_mb * MB:
            raise ApiError(413, "too_large", f"The body is over {most_mb} MB.")
    try:
        return await run_in_threadpool(model.model_validate_json, body)
    except ValidationError as error:
        raise ApiError(422, "invalid_request", f"The body is no valid {model.__name__}.") from error


@router.post("/claim")
def claim(job_id: JobId, token: Token, backend: BackendDep) -> Assignment:
    return backend.leases.claim(job_id, token)


@router.get("/upload")
def download(job: HeldJob, backend: BackendDep) -> StreamingResponse:
    headers = {"Content-Length": str(job.upload_size)}  # so that a worker notices a short read
    return StreamingResponse(backend.blobs.read(job.upload_key), headers=headers, media_type="application/octet-stream")


@router.post("/heartbeat", status_code=204)
async def heartbeat(job: HeldJob, token: Token, backend: BackendDep, request: Request) -> None:
    beat = await _read(request, Heartbeat, _HEARTBEAT_MB)
    await run_in_threadpool(backend.leases.renew, job.id, token, beat.progress)


@router.post("/report", status_code=204)
async def finish(job: HeldJob, token: Token, backend: BackendDep, request: Request) -> None:
    report = await _read(request, Report, _REPORT_MB)
    await run_in_threadpool(backend.leases.finish, job.id, token, report)
    backend.endings.announce(job.id)
    log.info("job %s: done", job.id)


@router.post("/release", status_code=204)
def release(job_id: JobId, token: Token, backend: BackendDep) -> None:
    backend.leases.release(job_id, token)
    backend.dispatcher.wake()
