"""The API key of a request to /v1 or /metrics, and that key's limits. All checked before the body is read."""

from __future__ import annotations

import time

from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from service.api.problems import DATABASE_UNAVAILABLE, ApiError, documented, over_limit_response, problem_response
from service.backend import Backend
from service.store.quotas import OverLimit

_KEY_REQUIRED = (401, "key_required", "Send an API key, as `Authorization: Bearer KEY`.")
_KEY_REFUSED = (401, "key_refused", "The API key is unknown or revoked.")

# What any route behind the guard may answer.
KEYED = (
    documented(*_KEY_REQUIRED)
    | documented(403, "forbidden_origin", "Pages of other sites may not use the service.")
    | documented(429, "rate_limited", "A key may make 12,000 requests a minute.")
    | documented(*DATABASE_UNAVAILABLE)
)
KEYED[429]["headers"] = {"Retry-After": {"description": "Seconds to wait.", "schema": {"type": "integer"}}}


def needs_key(path: str) -> bool:
    return path.startswith(("/v1", "/metrics"))


class KeyGuard:
    """Leaves the caller in `request.state.owner`, which is None in keyless mode."""

    def __init__(self, app: ASGIApp, backend: Backend) -> None:
        self._app = app
        self._backend = backend
        self._rate = RequestRate(backend.settings.requests_per_minute)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        answer = self._app
        if scope["type"] == "http" and needs_key(scope["path"]):
            try:
                await self._admit(Request(scope))
            except ApiError as error:
                challenge = {"WWW-Authenticate": "Bearer"}
                answer = problem_response(error.status_code, error.code, error.detail, headers=challenge)
            except OverLimit as error:
                answer = over_limit_response(error)
        await answer(scope, receive, send)

    async def _admit(self, request: Request) -> None:
        owner = request.state.owner = await run_in_threadpool(self._owner, request.headers.get("authorization", ""))
        if owner is not None:
            self._rate.count(owner)
            if (request.method, request.scope["path"]) == ("POST", "/v1/jobs"):
                await run_in_threadpool(self._check_quotas, owner, request.headers.get("idempotency-key"))

    def _owner(self, authorization: str) -> str | None:
        if not self._backend.keys.exist():
            return None
        scheme, _, secret = authorization.partition(" ")
        if scheme.lower() != "bearer":
            raise ApiError(*_KEY_REQUIRED)
        if key := self._backend.keys.check(secret.strip()):
            return key.owner
        raise ApiError(*_KEY_REFUSED)

    def _check_quotas(self, owner: str, idempotency_key: str | None) -> None:
        if not (idempotency_key and self._backend.jobs.submitted_with(owner, idempotency_key)):
            self._backend.quotas.check(owner)


class RequestRate:
    """Counted in each process, so that reading a job writes nothing to the database."""

    def __init__(self, per_minute: int) -> None:
        self._per_minute = per_minute
        self._windows: dict[str, tuple[float, int]] = {}

    def count(self, owner: str) -> None:
        moment = time.monotonic()
        ends, requests = self._windows.get(owner, (moment, 0))
        if ends <= moment:
            ends, requests = moment + 60, 0
        if requests >= self._per_minute:
            raise OverLimit("rate_limited", f"A key may make {self._per_minute:,} requests a minute.", ends - moment)
        self._windows[owner] = (ends, requests + 1)
