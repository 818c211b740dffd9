"""What only a job's owner may do."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from fastapi import Request, Response

from service.api.problems import ApiError
from service.store.quotas import OverLimit
from service.submit import submit
from service.web.browser import FormDep, text_of
from service.web.pages import page_router, see
from service.web.routes.job_page import Viewing, job_page
from service.web.routes.submit import status_of
from service.web.site import SiteDep
from service.web.typed import Typed
from service.web.visitors import OwnJobDep
from worker.task_spec import InputRefused

router = page_router("/jobs/{id}")


@router.post("/cancel")
def cancel(site: SiteDep, job: OwnJobDep, form: FormDep) -> Response:
    site.backend.jobs.cancel(job.id)
    return see(f"/jobs/{job.id}")


@router.post("/erase")
def erase(site: SiteDep, job: OwnJobDep, form: FormDep) -> Response:
    site.backend.jobs.erase(job.id)
    site.results.of.cache_clear()
    return see("/jobs")


@router.post("/again")
def run_again(request: Request, site: SiteDep, job: OwnJobDep, form: FormDep) -> Response:
    """A new job on the stored upload."""
    given = site.results.given(job.id)
    # The button of a repair changes nothing else.
    typed = (
        replace(Typed.for_job(job), choose=text_of(form, "repair"), judge="") if "repair" in form else Typed.of(form)
    )
    typed = replace(typed, traceback=given.traceback or "")
    patch = given.patch if typed.judge else None
    with (
        tempfile.TemporaryDirectory(prefix="gradmend-upload-") as scratch,
        site.backend.jobs.save_upload(job, Path(scratch)).open("rb") as upload,
    ):
        try:
            return see(f"/jobs/{submit(site.backend, typed.submission(job.filename, upload, patch), owner=job.owner)}")
        except (InputRefused, OverLimit) as refusal:
            return job_page(request, Viewing(job), typed, status_of(refusal), str(refusal))


@router.post("/share")
def share(site: SiteDep, job: OwnJobDep, form: FormDep) -> Response:
    days = text_of(form, "days")
    if not (days.isdecimal() and len(days) < 6 and 1 <= int(days) <= site.settings.share_days):
        raise ApiError(422, "invalid_request", f"A link may last from 1 to {site.settings.share_days} days.")
    site.shares.add(job.id, timedelta(days=int(days)))
    return see(f"/jobs/{job.id}#share")


@router.post("/revoke")
def revoke(site: SiteDep, job: OwnJobDep, form: FormDep) -> Response:
    site.shares.revoke(job.id, text_of(form, "token"))
    return see(f"/jobs/{job.id}#share")
