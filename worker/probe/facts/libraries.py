"""What Pillow and NumPy now compute otherwise, without an error."""

from __future__ import annotations

import sys
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

from ..patching import wrap
from ..sites import Sites
from ..standins.hooks import ImportHooks, called_by_script
from .ledger import Ledger

MOST_CLASSES = 64


def install(ledger: Ledger, sites: Sites) -> None:
    def resize(original: Callable[..., Any], image: Any, /, size: Any, *args: Any, **kwargs: Any) -> Any:
        has_a_filter = args or "resample" in kwargs or image.mode in ("1", "P")
        if not has_a_filter and tuple(size) != image.size and called_by_script(sites):
            ledger.note("plain-resize", "labels" if _holds_labels(image) else "picture")
        return original(image, size, *args, **kwargs)

    def on_warning(text: str) -> None:
        if text.split()[-2:] in (["scalar", "add"], ["scalar", "subtract"], ["scalar", "multiply"]):
            ledger.note("scalar-overflow")

    hooks = ImportHooks(sites)
    hooks.install()
    hooks.when_imported("PIL.Image", lambda module: wrap(module.Image, "resize", resize))
    if numpy := sys.modules.get("numpy"):  # torch imports it, if it is there
        numpy.seterrcall(SimpleNamespace(write=on_warning))
        numpy.seterr(over="log")


def _holds_labels(image: Any) -> bool:
    """A drawing in black and white has no classes to mix."""
    counts = image.getcolors(MOST_CLASSES) if image.mode in ("L", "I") else None
    return counts is not None and len(counts) > 1 and {value for _, value in counts} != {0, 255}
