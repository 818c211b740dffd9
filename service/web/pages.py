"""What every page has in common: its security headers, its cookie, and errors that are pages too."""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from http import HTTPStatus
from typing import Any
from urllib.parse import urlencode

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from service.web.browser import check_origin, csrf_token, send_cookie
from service.web.rendering import render
from service.web.visitors import SignInNeeded

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",  # a share link is a secret
    "Cache-Control": "no-store",
    "X-Robots-Tag": "noindex",
}


def page(request: Request, template: str, status: int = 200, /, **context: object) -> HTMLResponse:
    visitor = getattr(request.state, "visitor", None)
    # Only a page with a form sets the cookie, so whoever follows a share link gets none.
    html = render(template, visitor=visitor, path=request.url.path, csrf=lambda: csrf_token(request), **context)
    return HTMLResponse(html, status)


def see(path: str) -> RedirectResponse:
    return RedirectResponse(path, HTTPStatus.SEE_OTHER)


class _PageRoute(APIRoute):
    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def answer(request: Request) -> Response:
            try:
                if request.method == "POST":
                    check_origin(request)
                response = await handle(request)
            except SignInNeeded:
                back_to = request.url.path if request.method == "GET" else "/"
                response = see("/sign-in" if back_to == "/" else f"/sign-in?{urlencode({'next': back_to})}")
            except HTTPException as error:
                response = _error_page(request, error.status_code, error.detail)
            except RequestValidationError:
                response = _error_page(request, 404, "There is no page at this address.")
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            send_cookie(request, response)
            return response

        return answer


def page_router(prefix: str = "") -> APIRouter:
    return APIRouter(prefix=prefix, route_class=_PageRoute)


def _error_page(request: Request, status: int, detail: str) -> Response:
    return page(request, "error.html", status, title=HTTPStatus(status).phrase.capitalize(), detail=detail)
