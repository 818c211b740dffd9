"""Libraries whose parameters all came to need their names, and kept their order."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from functools import partial
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .hooks import ImportHooks, called_by_script, when_asked_for

_OF_LIBROSA = ("", ".core", ".effects", ".filters", ".feature", ".feature.inverse", ".util", ".onset", ".beat")
_MODULES = (*(f"librosa{part}" for part in _OF_LIBROSA), "sklearn.metrics")
_ADDED_LATER = {"istft": "n_fft"}  # in the midst of the old ones


def install(hooks: ImportHooks, sites: Sites, report: Callable[[str], None]) -> None:
    def call(
        module: str, kept: int, names: list[str], original: Callable[..., Any], /, *args: Any, **options: Any
    ) -> Any:
        if kept < len(args) <= kept + len(names) and called_by_script(sites):
            report(f"{module}.{original.__name__}({names[0]} by position)")
            return original(*args[:kept], **dict(zip(names, args[kept:], strict=False)), **options)
        return original(*args, **options)

    def adapt(module: Any, name: str) -> None:
        if inspect.isfunction(function := getattr(module, name, None)) and (names := _names_needed(function)):
            kept = sum(
                each.kind <= each.POSITIONAL_OR_KEYWORD for each in inspect.signature(function).parameters.values()
            )
            wrap(module, name, partial(call, module.__name__, kept, names))

    def adapt_all(module: Any) -> None:
        when_asked_for(module, set(getattr(module, "__all__", ())), partial(adapt, module))

    for name in _MODULES:
        hooks.when_imported(name, adapt_all)


def _names_needed(function: Callable[..., Any]) -> list[str]:
    parameters = inspect.signature(function).parameters.values()
    if any(each.kind == each.VAR_POSITIONAL for each in parameters):
        return []
    names = (each.name for each in parameters if each.kind == each.KEYWORD_ONLY)
    return [name for name in names if name != _ADDED_LATER.get(function.__name__)]
