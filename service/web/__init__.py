"""The web form."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from service.backend import Backend


def mount(app: FastAPI, backend: Backend) -> None:
    """Adds the pages to the application."""
    # Imported here, so that `--html` does not load the server.
    from service.web.routes import assets, job_actions, job_list, job_page, sign_in, submit
    from service.web.site import Site

    site = app.state.site = Site(backend)
    for store in (site.sign_ins, site.shares, site.kept_files):
        backend.sweeper.add(store.sweep)
    for router in (assets.router, sign_in.router, submit.router, job_list.router, job_actions.router):
        app.include_router(router, include_in_schema=False)
    for prefix in ("/jobs/{id}", "/shared/{token}"):
        app.include_router(job_page.router, prefix=prefix, include_in_schema=False)
