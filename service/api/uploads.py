"""POST /v1/jobs: from a multipart form to a job."""

from __future__ import annotations

from functools import partial
from typing import Annotated

import anyio
from fastapi import APIRouter, File, Form, Header, Query, Request, Response, UploadFile
from fastapi.concurrency import run_in_threadpool

from service.api.auth import KEYED
from service.api.dependencies import BackendDep, OwnerDep, find_job
from service.api.problems import documented
from service.api.schemas import QUEUED_EXAMPLE, Job
from service.backend import Backend
from service.store.tables import UNFINISHED
from service.submit import Submission, submit
from worker.task_spec import Choice, Device

router = APIRouter(prefix="/v1/jobs", tags=["jobs"], responses=KEYED)

_POLL_SECONDS = 0.5


@router.post(
    "",
    status_code=202,
    summary="Submit a script or project",
    responses={
        200: {"model": Job, "description": "The job ended within `wait`."},
        202: {
            "description": "The job is queued or running.",
            "headers": {"Location": {"description": "The job's URL.", "schema": {"type": "string"}}},
            "content": {"application/json": {"example": QUEUED_EXAMPLE}},
        },
        **documented(400, "bad_request", "Missing boundary in multipart."),
        **documented(413, "too_large", "The upload is over 200 MB. Leave out data sets and checkpoints."),
        **documented(
            422, "entry_ambiguous", "Several scripts train a model. Name one as the entry.", ["gan.py", "vae.py"]
        ),
    },
)
async def create_job(
    request: Request,
    response: Response,
    backend: BackendDep,
    owner: OwnerDep,
    file: Annotated[UploadFile, File(description="A script, a notebook, or a project as .zip or .tar.gz.")],
    entry: Annotated[str, Form(description="The script, or the whole command line, to run. Found if left out.")] = "",
    args: Annotated[str, Form(description="Its arguments, shell-quoted, such as `--batch-size 2`.")] = "",
    patch: Annotated[UploadFile | None, File(description="A unified diff to judge, instead of writing one.")] = None,
    traceback: Annotated[UploadFile | str | None, Form(description="The error you saw, as text or a file.")] = None,
    choose: Annotated[Choice | None, Form(description="Which repair, where a report offers several.")] = None,
    from_torch: Annotated[str, Form(description="The torch that the code was written for, such as `1.4`.")] = "",
    device: Annotated[Device, Form(description="`auto` takes a GPU if a GPU worker is running.")] = "auto",
    environment: Annotated[str, Form(description="One of the Python environments that the operator offers.")] = "",
    idempotency_key: Annotated[
        str, Header(max_length=255, description="A repeat with the same key gives the first job.")
    ] = "",
    wait: Annotated[float, Query(ge=0, le=600, description="Seconds to wait for the job to end.")] = 0,
) -> Job:
    """Input that cannot be used is refused here, before a job exists and before any of it runs."""
    if traceback is not None and not isinstance(traceback, str):
        traceback = (await traceback.read()).decode(errors="replace")
    # A browser sends a file input that was left alone as an empty file without a name.
    diff = await patch.read() if patch and (patch.filename or patch.size) else None
    submission = Submission(
        file.filename or "", file.file, entry, args, diff, traceback, choose, from_torch, device, environment
    )
    queue = partial(submit, backend, submission, owner=owner, idempotency_key=idempotency_key)
    job_id = await anyio.to_thread.run_sync(queue, limiter=request.app.state.unpacking)

    await _wait_for_end(request, backend, job_id, wait)
    row = await run_in_threadpool(find_job, backend, owner, job_id)
    job = Job.of(row, backend.dispatcher.notice(row))
    response.headers["Location"] = f"{router.prefix}/{job_id}"
    if wait and job.state not in UNFINISHED:
        response.status_code = 200
    return job


async def _wait_for_end(request: Request, backend: Backend, job_id: str, seconds: float) -> None:
    deadline = anyio.current_time() + seconds
    with backend.endings.of(job_id) as ended:
        while anyio.current_time() < deadline and await run_in_threadpool(backend.jobs.is_unfinished, job_id):
            if ended.is_set() or backend.closing.is_set() or await request.is_disconnected():
                return
            with anyio.move_on_after(min(_POLL_SECONDS, deadline - anyio.current_time())):
                await ended.wait()
