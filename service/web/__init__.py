"""The web form."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from service.backend import Backend


def mount(app: FastAPI, backend: Backend) -> None:
    """Adds the pages to the application."""
