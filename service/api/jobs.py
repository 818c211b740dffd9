"""The routes that read, follow, stop and erase jobs."""

from __future__ import annotations

from collections.abc import AsyncIterable
from typing import Annotated

import anyio
from fastapi import APIRouter, Header, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from service.api.auth import KEYED
from service.api.dependencies import NO_SUCH_JOB, BackendDep, JobDep, OwnerDep, find_job
from service.api.problems import ApiError, documented
from service.api.schemas import DONE_EXAMPLE, Job, JobPage, JobSummary
from service.store.tables import JobState

router = APIRouter(
    prefix="/v1/jobs",
    tags=["jobs"],
    responses=KEYED | documented(422, "invalid_request", "`limit`: Input should be less than or equal to 200."),
)

_POLL_SECONDS = 0.2
_DIFF = "text/x-diff"
_NOT_FINISHED = (409, "job_not_finished", "The job has not ended yet. Ask again when its state is `done`.")
_ALREADY_DONE = (409, "job_finished", "The job is already done, so there is nothing to cancel.")
_EVENTS_EXAMPLE = (
    'event: state\ndata: {"state": "running"}\nid: 2\n\n'
    'event: progress\ndata: {"stage":"verify","message":"Training","updates":40,"loss":0.87}\nid: 3\n\n'
)


@router.get("", summary="List jobs")
def list_jobs(
    backend: BackendDep,
    owner: OwnerDep,
    limit: Annotated[int, Query(ge=1, le=200)] = 50,
    cursor: Annotated[str | None, Query(pattern=r"^[0-9]{1,18}$", description="From the page before.")] = None,
    state: JobState | None = None,
) -> JobPage:
    rows = backend.jobs.newest(limit + 1, owner=owner, before=int(cursor) if cursor else None, state=state)
    return JobPage(
        jobs=[JobSummary.model_validate(row) for row in rows[:limit]],
        next_cursor=str(rows[limit - 1].number) if len(rows) > limit else None,
    )


@router.get("/{id}", summary="Read a job and its report", responses=documented(*NO_SUCH_JOB))
def read_job(job: JobDep, backend: BackendDep) -> Job:
    return Job.of(job, backend.dispatcher.notice(job))


@router.get(
    "/{id}/patch",
    summary="Download the verified patch",
    response_class=Response,
    responses={
        200: {"content": {_DIFF: {"schema": {"type": "string"}, "example": DONE_EXAMPLE["report"]["patch"]}}},
        **documented(*NO_SUCH_JOB),
        **documented(*_NOT_FINISHED),
    },
)
def read_patch(job: JobDep) -> Response:
    """The exact bytes, for `git apply`. Empty if the verdict is `clean`; 404 `no_patch` for the other verdicts."""
    report = job.report
    if job.state == JobState.CANCELLED:
        raise ApiError(404, "no_patch", "The job was cancelled, so it has no patch.")
    if report is None:
        raise ApiError(*_NOT_FINISHED)
    if not report.succeeded:
        raise ApiError(404, "no_patch", f"The verdict is `{report.verdict}`, so there is no patch. See the report.")
    headers = {
        "Content-Type": _DIFF,  # with no charset: the bytes are in the encodings of the user's files
        "Content-Disposition": f'attachment; filename="{job.id}.patch"',
        "X-Content-Type-Options": "nosniff",
    }
    return Response(report.patch_bytes(), headers=headers)


@router.get(
    "/{id}/events",
    summary="Follow a job's progress",
    response_class=EventSourceResponse,
    responses={200: {"content": {"text/event-stream": {"example": _EVENTS_EXAMPLE}}}, **documented(*NO_SUCH_JOB)},
)
async def follow_job(
    job: JobDep, backend: BackendDep, last_event_id: Annotated[int, Header(ge=0, lt=2**31)] = 0
) -> AsyncIterable[ServerSentEvent]:
    """Replays the `state` and `progress` events after `Last-Event-ID`, then follows the job until it ends."""
    while True:
        # Asked first, so that the events of a job that ends in between are not missed.
        unfinished = await run_in_threadpool(backend.jobs.is_unfinished, job.id)
        for event in await run_in_threadpool(backend.jobs.events, job.id, after=last_event_id):
            yield ServerSentEvent(id=str(event.number), event=event.kind, raw_data=event.data_json)
            last_event_id = event.number
        if not unfinished or backend.closing.is_set():
            return
        await anyio.sleep(_POLL_SECONDS)


@router.post("/{id}/cancel", summary="Stop a job", responses=documented(*NO_SUCH_JOB) | documented(*_ALREADY_DONE))
def cancel_job(job: JobDep, backend: BackendDep) -> Job:
    backend.jobs.cancel(job.id)
    job = find_job(backend, job.owner, job.id)
    if job.state == JobState.DONE:
        raise ApiError(*_ALREADY_DONE)
    return Job.of(job)


@router.delete("/{id}", summary="Erase a job", status_code=204, responses=documented(*NO_SUCH_JOB))
def erase_job(job: JobDep, backend: BackendDep) -> None:
    """Stops the job if it runs, and erases its upload, events and report."""
    backend.jobs.erase(job.id)
