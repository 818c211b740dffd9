"""Every error leaves as application/problem+json (RFC 9457), with a stable code and no traceback."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy.exc import OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from starlette.exceptions import HTTPException
from starlette.routing import Match
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.store.database import cause_of
from service.store.leases import NotHeld
from service.store.quotas import OverLimit
from worker.task_spec import InputRefused

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
DATABASE_UNAVAILABLE = (503, "database_unavailable", "The database does not answer. Try again shortly.")
_FRAMEWORK_CODES = {404: "not_found", 405: "method_not_allowed", 413: "too_large"}


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    code: str = Field(description="Stable; for programs.")
    detail: str = Field(description="The cause and the next step; for people.")
    choices: list[str] = Field([], description="The scripts that `entry` could name, when it is unclear.")


class ApiError(HTTPException):
    def __init__(self, status: int, code: str, detail: str) -> None:
        super().__init__(status, detail)
        self.code = code


def problem_response(
    status: int, code: str, detail: str, choices: Sequence[str] = (), headers: Mapping[str, str] | None = None
) -> Response:
    return Response(_problem(status, code, detail, choices).model_dump_json(), status, headers, MEDIA_TYPE)


def over_limit_response(error: OverLimit) -> Response:
    return problem_response(429, error.code, str(error), headers={"Retry-After": str(error.retry_after)})


def documented(status: int, code: str, detail: str, choices: Sequence[str] = ()) -> dict[int | str, dict[str, Any]]:
    """An entry for a route's `responses`, with this problem as its example."""
    example = _problem(status, code, detail, choices).model_dump()
    content = {MEDIA_TYPE: {"schema": {"$ref": "#/components/schemas/Problem"}, "example": example}}
    return {status: {"description": HTTPStatus(status).phrase, "content": content}}


class DatabaseOutage:
    """Outside the guards, which use the database too. An outage costs one line of log a request, not a traceback."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        has_begun = False

        async def send_and_note(message: Message) -> None:
            nonlocal has_begun
            has_begun = True
            await send(message)

        try:
            await self._app(scope, receive, send_and_note)
        except (OperationalError, PoolTimeout) as error:
            if has_begun:
                raise
            log.warning("A request failed for want of the database: %s", cause_of(error))
            await problem_response(*DATABASE_UNAVAILABLE)(scope, receive, send)


def install_problem_handlers(app: FastAPI) -> None:
    @app.exception_handler(InputRefused)
    async def input_refused(request: Request, error: InputRefused) -> Response:
        status = 413 if error.code in ("too_large", "too_many_files") else 422
        return problem_response(status, error.code, str(error), error.choices)

    @app.exception_handler(OverLimit)
    async def over_limit(request: Request, error: OverLimit) -> Response:
        return over_limit_response(error)

    @app.exception_handler(HTTPException)
    async def http_error(request: Request, error: HTTPException) -> Response:
        code = error.code if isinstance(error, ApiError) else _FRAMEWORK_CODES.get(error.status_code, "bad_request")
        headers = {"Allow": _allowed_methods(request)} if error.status_code == 405 else error.headers
        return problem_response(error.status_code, code, error.detail, headers=headers)

    @app.exception_handler(RequestValidationError)
    async def invalid_request(request: Request, error: RequestValidationError) -> Response:
        return problem_response(422, "invalid_request", " ".join(map(_describe, error.errors()[:5])))

    @app.exception_handler(NotHeld)
    async def not_held(request: Request, error: NotHeld) -> Response:
        return problem_response(409, "lease_lost", "This token gives no right to the job.")

    # The server logs the exception once this has answered.
    @app.exception_handler(Exception)
    async def unexpected(request: Request, error: Exception) -> Response:
        return problem_response(500, "internal_error", "The service failed. Its log has the details.")


def _allowed_methods(request: Request) -> str:
    """Starlette names only those of the first route with this path."""
    scopes = [{**request.scope, "method": method} for method in ("GET", "HEAD", "POST", "DELETE")]
    routes = request.app.routes
    return ", ".join(each["method"] for each in scopes if any(route.matches(each)[0] == Match.FULL for route in routes))


def _problem(status: int, code: str, detail: str, choices: Sequence[str]) -> Problem:
    text = detail.encode(errors="backslashreplace").decode()  # a quoted file name may not be UTF-8
    return Problem(title=HTTPStatus(status).phrase, status=status, code=code, detail=text, choices=list(choices))


def _describe(fault: Mapping[str, Any]) -> str:
    field = fault["loc"][:2][-1]
    if "Expected UploadFile" in fault["msg"]:
        return f"`{field}` must be a file; with curl, write -F {field}=@PATH."
    return f"`{field}`: {fault['msg']}."
