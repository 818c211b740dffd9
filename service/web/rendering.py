"""The templates, and the stylesheet and script that go with them."""

from __future__ import annotations

import base64
import hashlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from service.web.view.charts import error_position
from service.web.view.code import unit_name
from service.web.view.live import STAGES
from service.web.view.text import as_on_terminal, counted, prose, showable
from worker.checks.gradients import RELATIVE_TOLERANCE

ASSET_TYPES = {
    "style.css": "text/css",
    "page.js": "text/javascript",
    "upload.js": "text/javascript",
    "icon.svg": "image/svg+xml",
}


@dataclass(frozen=True)
class Asset:
    name: str
    text: str

    @property
    def digest(self) -> str:
        return base64.b64encode(hashlib.sha256(self.text.encode()).digest()).decode()

    @property
    def url(self) -> str:
        """It changes with the content, so browsers may keep the file."""
        return f"/static/{self.name}?v={hashlib.sha256(self.text.encode()).hexdigest()[:12]}"


@cache
def asset(name: str) -> Asset:
    return Asset(name, (Path(__file__).parent / "static" / name).read_text(encoding="utf-8"))


@cache
def _templates() -> Environment:
    templates = Environment(
        loader=PackageLoader("service.web"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"prose": prose, "showable": showable, "as_on_terminal": as_on_terminal, "counted": counted}
    templates.globals.update(
        asset=asset, error_position=error_position, unit_name=unit_name, STAGES=STAGES, TOLERANCE=RELATIVE_TOLERANCE
    )
    return templates


def render(template: str, **context: object) -> str:
    # A name that is not UTF-8 arrives with surrogates, which could not be sent or saved.
    return _templates().get_template(template).render(context).encode(errors="replace").decode()
