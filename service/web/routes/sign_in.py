"""Signing in with an API key, and out again."""

from __future__ import annotations

import re

from fastapi import Request, Response

from service.web.browser import FormDep, cookie_of, text_of
from service.web.pages import page, page_router, see
from service.web.sign_ins import new_cookie
from service.web.site import SiteDep
from service.web.visitors import SignInNeeded, identify

router = page_router()


@router.get("/sign-in")
def sign_in_page(request: Request, site: SiteDep, next: str = "/") -> Response:
    try:
        identify(request, site)
    except SignInNeeded:
        return page(request, "sign_in.html", next=_own_path(next), error=None)
    return see(_own_path(next))


@router.post("/sign-in")
def sign_in(request: Request, site: SiteDep, form: FormDep) -> Response:
    back_to = _own_path(text_of(form, "next"))
    key = site.backend.keys.check(text_of(form, "key").strip())
    if key is None:
        return page(request, "sign_in.html", next=back_to, error="That key is unknown or revoked.")
    site.sign_ins.end(cookie_of(request))
    request.state.cookie = site.sign_ins.begin(key)
    return see(back_to)


@router.post("/sign-out")
def sign_out(request: Request, site: SiteDep, form: FormDep) -> Response:
    site.sign_ins.end(cookie_of(request))
    request.state.cookie = new_cookie()
    return see("/sign-in")


def _own_path(asked: str) -> str:
    """A link to the sign-in page must not lead on to another site."""
    return asked if re.fullmatch(r"/jobs(/[0-9a-f]{32})?", asked) else "/"
