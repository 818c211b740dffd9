"""Changes to the project's code as it is compiled. Every line and column stays as it is in the file."""

from __future__ import annotations

import ast
import importlib.machinery
import runpy
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from ..sites import Sites

Change = Callable[[ast.Module, str], bool]  # given a tree and its path in the project; says whether it changed it


def install(sites: Sites, changes: list[Change]) -> None:
    def build(source: Any, filename: str, mode: str = "exec") -> Any:
        if path := sites.path_of(filename):
            tree = ast.parse(source, filename)
            source = tree if [change for change in changes if change(tree, path)] else source
        return compile(source, filename, mode, dont_inherit=True)

    def load(original: Callable[..., Any], loader: object, source: Any, path: Any, /, *args: Any, **kwargs: Any) -> Any:
        if sites.path_of(str(path)):
            return build(source, str(path))
        return original(loader, source, path, *args, **kwargs)

    vars(runpy)["compile"] = build
    wrap(importlib.machinery.SourceFileLoader, "source_to_code", load)
