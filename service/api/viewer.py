"""/docs: Swagger UI on the OpenAPI document. People type their key into it, so nothing comes from another host."""

from __future__ import annotations

from pathlib import Path

import fastapi_offline
from fastapi import APIRouter, Response
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse

from service.api.problems import ApiError

_SCRIPT, _STYLE = "swagger-ui-bundle.js", "swagger-ui.css"
_FILES = Path(fastapi_offline.__file__).parent / "static"
_POLICY = "default-src 'self' 'unsafe-inline'; img-src 'self' data:; frame-ancestors 'none'"

router = APIRouter(prefix="/docs", include_in_schema=False)


@router.api_route("", methods=["GET", "HEAD"])
async def viewer() -> Response:
    page = get_swagger_ui_html(
        openapi_url="/openapi.json",
        title="gradmend's API",
        swagger_js_url=f"{router.prefix}/{_SCRIPT}",
        swagger_css_url=f"{router.prefix}/{_STYLE}",
        swagger_favicon_url="/static/icon.svg",
    )
    page.headers["Content-Security-Policy"] = _POLICY
    return page


@router.get("/{name}")
async def viewer_file(name: str) -> Response:
    if name not in (_SCRIPT, _STYLE):
        raise ApiError(404, "not_found", "There is no such file.")
    return FileResponse(_FILES / name)
