"""The FastAPI application."""

from __future__ import annotations

from importlib.metadata import version
from typing import Any

import anyio
from fastapi import FastAPI

from service import web
from service.api import internal, jobs, probes, uploads, viewer
from service.api.auth import KeyGuard, needs_key
from service.api.guards import BodyLimit, LoopbackGuard
from service.api.metrics import CountRequests, Metrics
from service.api.problems import DatabaseOutage, Problem, install_problem_handlers
from service.backend import Backend

_UPLOADS_UNPACKED_AT_ONCE = 4
_DESCRIPTION = """\
Upload PyTorch training code that no longer runs, and get a patch with evidence that it trains as its author meant.

    curl -F file=@train.py 'http://127.0.0.1:8000/v1/jobs?wait=600'

Once an API key has been made, send one as `Authorization: Bearer KEY`.
Errors are `application/problem+json`, with a stable `code`.
"""


class _Api(FastAPI):
    def openapi(self) -> dict[str, Any]:
        # FastAPI collects a model only where it is served as application/json.
        document = super().openapi()
        document["components"]["schemas"].setdefault("Problem", Problem.model_json_schema())
        document["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        security: list[dict[str, list[str]]] = [{"key": []}] if self.state.backend.keys.exist() else []
        for path in filter(needs_key, document["paths"]):
            for operation in document["paths"][path].values():
                operation["security"] = security
        return document


def create_app(backend: Backend) -> FastAPI:
    app = _Api(
        title="gradmend",
        version=version("gradmend"),
        description=_DESCRIPTION,
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.backend = backend
    app.state.metrics = Metrics(backend)
    # Uploads get threads of their own, so that a burst of them cannot hold up heartbeats.
    app.state.unpacking = anyio.CapacityLimiter(_UPLOADS_UNPACKED_AT_ONCE)
    install_problem_handlers(app)
    app.add_middleware(BodyLimit, upload_mb=backend.limits.upload_mb)
    app.add_middleware(KeyGuard, backend=backend)
    app.add_middleware(LoopbackGuard, keys=backend.keys)
    app.add_middleware(DatabaseOutage)
    app.add_middleware(CountRequests, metrics=app.state.metrics)
    web.mount(app, backend)
    for router in (uploads.router, jobs.router, internal.router, probes.router, viewer.router):
        app.include_router(router)
    return app
