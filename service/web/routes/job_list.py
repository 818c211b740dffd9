"""The list of one's jobs."""

from __future__ import annotations

from typing import Annotated

from fastapi import Query, Request, Response

from service.web.pages import page, page_router
from service.web.site import SiteDep
from service.web.visitors import VisitorDep

router = page_router()

JOBS_A_PAGE = 25


@router.get("/jobs")
def job_list(
    request: Request, site: SiteDep, visitor: VisitorDep, before: Annotated[int | None, Query(ge=0, lt=2**63)] = None
) -> Response:
    jobs = site.backend.jobs.newest(JOBS_A_PAGE + 1, owner=visitor.owner, before=before)
    older = jobs[JOBS_A_PAGE - 1].number if len(jobs) > JOBS_A_PAGE else None
    return page(request, "jobs.html", jobs=jobs[:JOBS_A_PAGE], older=older, is_first_page=before is None)
