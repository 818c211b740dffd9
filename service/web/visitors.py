"""Who is asking, and which job they may see. None of it reads the request's body."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Request

from service.api.dependencies import find_job
from service.api.problems import ApiError
from service.store.tables import JobRow
from service.web.browser import cookie_of
from service.web.site import Site, SiteDep

_MAX_NAME_CHARACTERS = 256


class SignInNeeded(Exception):
    pass


@dataclass(frozen=True)
class Visitor:
    owner: str | None  # None in keyless mode
    name: str = ""
    can_sign_out: bool = False


def identify(request: Request, site: SiteDep) -> Visitor:
    """Also leaves the visitor in `request.state`, for the page's header."""
    if name := _name_from_proxy(request, site):
        visitor = Visitor(f"sso:{name}", name)
    elif not site.backend.keys.exist():
        visitor = Visitor(None)
    elif key := site.sign_ins.key_of(cookie_of(request)):
        visitor = Visitor(key.owner, key.name, can_sign_out=True)
    else:
        raise SignInNeeded
    request.state.visitor = visitor
    return visitor


VisitorDep = Annotated[Visitor, Depends(identify)]


def own_job(site: SiteDep, visitor: VisitorDep, id: str) -> JobRow:
    return find_job(site.backend, visitor.owner, id)


OwnJobDep = Annotated[JobRow, Depends(own_job)]


def _name_from_proxy(request: Request, site: Site) -> str | None:
    header = site.settings.sso_header
    if not (header and request.client and site.settings.trusts(request.client.host)):
        return None
    names = [value.encode("latin-1").decode(errors="backslashreplace") for value in request.headers.getlist(header)]
    # Two values mean that the proxy added its own to one that the browser sent.
    if len(names) > 1 or any(len(name) > _MAX_NAME_CHARACTERS or not name.isprintable() for name in names):
        raise ApiError(400, "bad_sso_header", f"The sign-on proxy must send one {header} header, with a plain name.")
    return names[0] if names else None
