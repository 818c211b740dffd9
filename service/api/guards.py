"""What is checked before a request's body is read."""

from __future__ import annotations

import ipaddress
import re

from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from service.api.problems import ApiError, problem_response
from service.store.keys import Keys
from service.submit import MAX_PATCH_MB, MB, upload_too_large

_HOST_HEADER = re.compile(r"(?:\[(?P<ipv6>[0-9a-fA-F:]+)\]|(?P<name>[\w.-]+))(?::\d+)?")
_ROOM_FOR_OTHER_FIELDS_MB = MAX_PATCH_MB + 4
_WEBHOOK_PATH = "/github/webhook"  # it checks a signature of its own
_WEBHOOK_MB = 25


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


class LoopbackGuard:
    """Without keys, listening on loopback is not enough: any web page can make a browser send requests there."""

    def __init__(self, app: ASGIApp, keys: Keys) -> None:
        self._app = app
        self._keys = keys

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = _keyless_refusal(scope) if scope["type"] == "http" and scope["path"] != _WEBHOOK_PATH else None
        answer = refusal if refusal and not await run_in_threadpool(self._keys.exist) else self._app
        await answer(scope, receive, send)


class BodyLimit:
    """Starlette's own limit answers in plain text, over the head of every exception handler."""

    def __init__(self, app: ASGIApp, upload_mb: int) -> None:
        self._app = app
        self._max_bytes = (upload_mb + _ROOM_FOR_OTHER_FIELDS_MB) * MB
        self._refusal = upload_too_large(upload_mb)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._app(scope, receive, send)
            return
        declared = int(Headers(scope=scope).get("content-length", 0))
        received = 0

        async def receive_within_limit() -> Message:
            nonlocal received
            self._check(scope["path"], declared)
            message = await receive()
            received += len(message.get("body", b""))
            self._check(scope["path"], received)
            return message

        await self._app(scope, receive_within_limit, send)

    def _check(self, path: str, size: int) -> None:
        if path == _WEBHOOK_PATH:
            if size > _WEBHOOK_MB * MB:
                raise ApiError(413, "too_large", f"The delivery is over {_WEBHOOK_MB} MB.")
        elif size > self._max_bytes:
            raise ApiError(413, self._refusal.code, str(self._refusal))


def _keyless_refusal(scope: Scope) -> Response | None:
    headers = Headers(scope=scope)
    if not _names_loopback(headers.get("host", "")):  # a page whose own name now resolves to this machine
        detail = "Address the service as localhost or 127.0.0.1, or make an API key: `gradmend keys create`."
        return problem_response(403, "forbidden_host", detail)
    if _comes_from_another_site(scope["method"], headers):
        return problem_response(403, "forbidden_origin", "Pages of other sites may not use the service.")
    return None


def _names_loopback(host_header: str) -> bool:
    match = _HOST_HEADER.fullmatch(host_header)
    return match is not None and is_loopback(match["ipv6"] or match["name"])


def _comes_from_another_site(method: str, headers: Headers) -> bool:
    if headers.get("sec-fetch-site") == "same-origin":  # no page can set it; with no referrer, Origin is "null"
        return False
    if "origin" in headers:
        return headers["origin"].lower() != f"http://{headers['host']}".lower()
    return method not in ("GET", "HEAD") and headers.get("sec-fetch-site", "none") != "none"
