"""The front page: the form, and the examples."""

from __future__ import annotations

import io
from collections.abc import Mapping, Sequence

import anyio
from fastapi import Request, Response
from starlette.datastructures import FormData
from starlette.exceptions import HTTPException

from service.api.problems import ApiError
from service.store.quotas import OverLimit
from service.submit import MAX_PATCH_MB, MB, Submission, submit
from service.web.browser import FormDep, has_csrf_token, text_of
from service.web.examples import EXAMPLES
from service.web.pages import page, page_router, see
from service.web.sending import LEFT_OUT_FOLDERS, Sending
from service.web.site import SiteDep, site_of
from service.web.tables import KeptFileRow
from service.web.typed import Typed
from service.web.visitors import Visitor, VisitorDep
from worker.task_spec import InputRefused

router = page_router()

_MOST_FIELDS = 20
_EXPIRED = "The form had expired, so nothing was sent. Add your file again if you had one, and send it once more."


@router.get("/")
def front_page(request: Request, visitor: VisitorDep) -> Response:
    response = _form_page(request, Typed())
    response.headers["Cache-Control"] = "private, no-cache"  # so that Back brings back what was typed
    return response


@router.post("/")
async def send_form(request: Request, site: SiteDep, visitor: VisitorDep) -> Response:
    """The body is read here and not by the framework, so that a stranger is turned away first."""
    most_files = site.backend.limits.files + 2  # with the other two file inputs, left empty
    try:
        form = await request.form(max_files=most_files, max_fields=_MOST_FIELDS, max_part_size=MAX_PATCH_MB * MB)
    except HTTPException as error:
        return _form_page(request, Typed(), error.status_code, error.detail)
    try:
        if not has_csrf_token(request, form):
            return _form_page(request, Typed.of(form), 403, _EXPIRED)
        return await anyio.to_thread.run_sync(_send, request, visitor, form, limiter=request.app.state.unpacking)
    finally:
        await form.close()


@router.post("/examples")
def run_example(request: Request, site: SiteDep, visitor: VisitorDep, form: FormDep) -> Response:
    example = next((each for each in EXAMPLES if each.name == text_of(form, "example")), None)
    if example is None:
        raise ApiError(404, "not_found", "There is no such example.")
    try:
        job_id = submit(site.backend, Submission(example.filename, io.BytesIO(example.source())), owner=visitor.owner)
    except (InputRefused, OverLimit) as refusal:
        return _form_page(request, Typed(), status_of(refusal), str(refusal))
    return see(f"/jobs/{job_id}")


def status_of(refusal: InputRefused | OverLimit) -> int:
    """A form that asks for a correction is an ordinary page: browsers log any 4xx as an error."""
    return 429 if isinstance(refusal, OverLimit) else 200


def _send(request: Request, visitor: Visitor, form: FormData) -> Response:
    with Sending(site_of(request), visitor.owner, form) as sending:
        sending.gather()
        try:
            return see(f"/jobs/{sending.submit()}")
        except (InputRefused, OverLimit) as refusal:
            choices = refusal.choices if isinstance(refusal, InputRefused) else ()
            message = str(refusal).partition(" Choices: ")[0] if choices else str(refusal)
            typed, kept = sending.typed.with_entry_in_command(), sending.keep_files(refusal.code)
            return _form_page(request, typed, status_of(refusal), message, choices, kept)


def _form_page(
    request: Request,
    typed: Typed,
    status: int = 200,
    error: str | None = None,
    choices: Sequence[str] = (),
    kept: Mapping[str, KeptFileRow] | None = None,
) -> Response:
    fixed = {"examples": EXAMPLES, "limits": site_of(request).backend.limits, "left_out": LEFT_OUT_FOLDERS}
    return page(request, "submit.html", status, typed=typed, error=error, choices=choices, kept=kept or {}, **fixed)
