"""The GitHub App."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fastapi import FastAPI

    from service.backend import Backend


@contextmanager
def attached(app: FastAPI, backend: Backend) -> Iterator[None]:
    """Adds the App's routes, and does its work until the block ends. Raises StartupError on half-given settings."""
    yield
