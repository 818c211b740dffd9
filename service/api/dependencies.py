"""What routes ask for by name."""

from __future__ import annotations

from typing import Annotated

from fastapi import Depends, Path, Request

from service.api.problems import ApiError
from service.backend import Backend
from service.store.tables import JobRow

NO_SUCH_JOB = (404, "job_not_found", "There is no such job. It may have been erased.")


async def _backend(request: Request) -> Backend:
    backend: Backend = request.app.state.backend
    return backend


BackendDep = Annotated[Backend, Depends(_backend)]


async def _owner(request: Request) -> str | None:
    owner: str | None = request.state.owner  # from KeyGuard
    return owner


OwnerDep = Annotated[str | None, Depends(_owner)]


def find_job(backend: BackendDep, owner: OwnerDep, id: Annotated[str, Path(description="The job's id.")]) -> JobRow:
    job = backend.jobs.get(id) if id.isalnum() else None  # PostgreSQL raises on a NUL
    if job is None or not job.is_visible_to(owner):
        raise ApiError(*NO_SUCH_JOB)
    return job


JobDep = Annotated[JobRow, Depends(find_job)]
