"""The stylesheet, the scripts and the icon."""

from __future__ import annotations

from fastapi import Response

from service.api.problems import ApiError
from service.web.pages import page_router
from service.web.rendering import ASSET_TYPES, asset

router = page_router()


@router.get("/static/{name}")
async def static_file(name: str) -> Response:
    if name not in ASSET_TYPES:
        raise ApiError(404, "not_found", "There is no such file.")
    return Response(asset(name).text, media_type=ASSET_TYPES[name], headers={"Cache-Control": "max-age=604800"})
