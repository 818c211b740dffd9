"""A job's page and downloads. They are served twice: to its owner, and under each share link."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import quote

from fastapi import Depends, Request, Response

from service.api.problems import ApiError
from service.store.tables import UNFINISHED, JobRow, JobState
from service.web.pages import page, page_router
from service.web.shares import share_path
from service.web.site import Site, SiteDep, site_of
from service.web.tables import ShareRow
from service.web.typed import Typed
from service.web.view.downloads import Download, patch_of
from service.web.view.live import live_of
from service.web.visitors import identify, own_job
from worker.task_spec import Progress

router = page_router()

_SHARE_DAYS_OFFERED = (1, 7, 30)


@dataclass(frozen=True)
class Viewing:
    job: JobRow
    share: ShareRow | None = None  # the link by which a guest came

    @property
    def path(self) -> str:
        return share_path(self.share.token) if self.share else f"/jobs/{self.job.id}"


def _viewing(request: Request, site: SiteDep) -> Viewing:
    if "id" in request.path_params:
        return Viewing(own_job(site, identify(request, site), request.path_params["id"]))
    share = site.shares.find(request.path_params["token"])
    job = site.backend.jobs.get(share.job_id) if share else None
    if job is None:
        raise ApiError(404, "not_found", "This link has expired, or was revoked. Ask its owner for a new one.")
    return Viewing(job, share)


ViewingDep = Annotated[Viewing, Depends(_viewing)]


@router.get("")
def show_job(request: Request, viewing: ViewingDep) -> Response:
    return job_page(request, viewing)


@router.get("/live")
def show_progress(request: Request, site: SiteDep, viewing: ViewingDep) -> Response:
    """The parts of the page that change. Empty once the job has ended."""
    if viewing.job.state not in UNFINISHED:
        return Response(status_code=204)
    return page(request, "job/live.html", viewing=viewing, **_progress(site, viewing.job))


@router.get("/patch")
def download_patch(viewing: ViewingDep) -> Response:
    report = viewing.job.report
    return _attachment(patch_of(report) if report else None, "This job has no patch.")


@router.get("/files")
def download_files(site: SiteDep, viewing: ViewingDep) -> Response:
    report = viewing.job.report
    files = site.results.repaired_files(viewing.job, report) if report and report.patch else None
    return _attachment(files, "This job has no verified patch, so there are no repaired files.")


def job_page(
    request: Request, viewing: Viewing, typed: Typed | None = None, status: int = 200, error: str | None = None
) -> Response:
    """`typed` and `error` are from a refused try to run it again."""
    site, job = site_of(request), viewing.job
    context = _progress(site, job) if job.state in UNFINISHED else {}
    context["result"] = site.results.of(job.id) if job.state == JobState.DONE else None
    if viewing.share is None:
        longest = site.settings.share_days
        context |= {
            "links": [(site.origin(request) + share_path(each.token), each) for each in site.shares.of_job(job.id)],
            "share_days": [*(days for days in _SHARE_DAYS_OFFERED if days < longest), longest],
            "typed": typed or Typed.for_job(job),
            "has_patch": site.results.given(job.id).patch is not None,
        }
    return page(request, "job.html", status, viewing=viewing, error=error, **context)


def _progress(site: Site, job: JobRow) -> dict[str, object]:
    if place := site.backend.jobs.place_in_queue(job.id):
        return {"live": live_of([]), "place": place, "notice": site.backend.dispatcher.notice(job)}
    progress: list[Progress] = []
    for event in site.backend.jobs.events(job.id, after=0):
        if event.kind == "progress":
            progress.append(Progress.model_validate_json(event.data_json))
        else:
            progress.clear()  # a job that is queued again starts over
    return {"live": live_of(progress), "place": None}


def _attachment(download: Download | None, otherwise: str) -> Response:
    if download is None:
        raise ApiError(404, "no_patch", otherwise)
    disposition = f"attachment; filename*=UTF-8''{quote(download.name, safe='')}"
    return Response(
        download.content, headers={"Content-Disposition": disposition}, media_type="application/octet-stream"
    )
