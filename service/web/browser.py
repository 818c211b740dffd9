"""The browser's one cookie, and the defences against forged requests that rest on it."""

from __future__ import annotations

import hmac
import re
from collections.abc import AsyncIterator
from typing import Annotated
from urllib.parse import urlsplit

from fastapi import Depends, Request, Response
from starlette.datastructures import FormData

from service.api.problems import ApiError
from service.web.sign_ins import new_cookie
from service.web.site import site_of

_COOKIE = re.compile(r"[A-Za-z0-9_-]{43}")
_SMALL_FORM_FIELDS = 16
_SMALL_FIELD_BYTES = 64 * 1024


def cookie_of(request: Request) -> str:
    """The one that the browser holds once it has this answer."""
    if not hasattr(request.state, "cookie"):
        sent = request.cookies.get(_cookie_name(request), "")
        request.state.cookie = sent if _COOKIE.fullmatch(sent) else new_cookie()
    cookie: str = request.state.cookie
    return cookie


def send_cookie(request: Request, response: Response) -> None:
    name, cookie = _cookie_name(request), getattr(request.state, "cookie", None)
    if cookie and cookie != request.cookies.get(name):
        seconds = round(site_of(request).settings.sign_in_hours * 3600)
        response.set_cookie(name, cookie, seconds, secure=_is_https(request), httponly=True, samesite="lax")


def csrf_token(request: Request) -> str:
    """It follows from the cookie alone, so the service's processes need share no secret."""
    return hmac.new(cookie_of(request).encode(), b"csrf", "sha256").hexdigest()


def check_origin(request: Request) -> None:
    """Before the body is read. It also stops a neighbouring site that can plant a cookie, and so knows its token."""
    if fetched_from := request.headers.get("sec-fetch-site"):
        is_own = fetched_from in ("same-origin", "none")
    else:  # browsers leave that header out on plain HTTP
        own_hosts = (request.url.netloc, urlsplit(site_of(request).origin(request)).netloc)
        is_own = "origin" not in request.headers or request.headers["origin"].partition("://")[2] in own_hosts
    if not is_own:
        raise ApiError(403, "forbidden_origin", "Pages of other sites may not send this form.")


def has_csrf_token(request: Request, form: FormData) -> bool:
    return hmac.compare_digest(text_of(form, "csrf").encode(), csrf_token(request).encode())


def text_of(form: FormData, name: str) -> str:
    """Browsers send each line break as CR LF, whatever was pasted."""
    value = form.get(name)
    return value.replace("\r\n", "\n") if isinstance(value, str) else ""


async def _small_form(request: Request) -> AsyncIterator[FormData]:
    async with request.form(max_files=0, max_fields=_SMALL_FORM_FIELDS, max_part_size=_SMALL_FIELD_BYTES) as form:
        if not has_csrf_token(request, form):
            raise ApiError(403, "bad_csrf_token", "The form has expired. Go back, reload the page and try again.")
        yield form


FormDep = Annotated[FormData, Depends(_small_form)]


def _is_https(request: Request) -> bool:
    return site_of(request).origin(request).startswith("https:")


def _cookie_name(request: Request) -> str:
    return "__Host-gradmend" if _is_https(request) else "gradmend"
