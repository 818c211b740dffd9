"""What the pages work with."""

from __future__ import annotations

from typing import Annotated

from fastapi import Depends, Request

from service.backend import Backend
from service.web.kept_files import KeptFiles
from service.web.results import Results
from service.web.settings import read_web_settings
from service.web.shares import Shares
from service.web.sign_ins import SignIns


class Site:
    def __init__(self, backend: Backend) -> None:
        self.backend = backend
        self.settings = read_web_settings()
        self.sign_ins = SignIns(backend.database, self.settings.sign_in_hours)
        self.shares = Shares(backend.database)
        self.kept_files = KeptFiles(backend.database, backend.blobs)
        self.results = Results(backend)

    def origin(self, request: Request) -> str:
        """Where browsers find the service."""
        return str(self.backend.settings.public_url or request.base_url).rstrip("/")


def site_of(request: Request) -> Site:
    site: Site = request.app.state.site
    return site


SiteDep = Annotated[Site, Depends(site_of)]
