"""Changing a library once it is imported, and telling the script's own calls from a library's."""

from __future__ import annotations

import functools
import importlib.util
import os
import sys
from collections.abc import Callable, Collection
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from ..sites import Sites, all_frames

Note = Callable[[str, str], None]
Hook = Callable[[Any], None]

_PROBE = __name__.partition(".")[0]


class ImportHooks:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._waiting: dict[str, list[Hook]] = {}
        self._finding: set[str] = set()

    def install(self) -> None:
        sys.meta_path.insert(0, self)

    def when_imported(self, name: str, hook: Hook) -> None:
        if name in sys.modules:
            hook(sys.modules[name])
        else:
            self._waiting.setdefault(name, []).append(hook)

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        if name not in self._waiting or name in self._finding:
            return None
        self._finding.add(name)
        try:
            spec = importlib.util.find_spec(name)
        finally:
            self._finding.discard(name)
        if spec and spec.loader and spec.has_location and not self._sites.path_of(spec.origin or ""):
            execute = spec.loader.exec_module

            def execute_and_change(module: ModuleType) -> None:
                hooks = self._waiting.pop(name, [])
                execute(module)
                for hook in hooks:
                    hook(sys.modules.get(name, module))

            spec.loader.exec_module = execute_and_change  # type: ignore[method-assign]
        return spec


def when_asked_for(module: Any, names: Collection[str], change: Callable[[str], None]) -> None:
    """A lazy package loads a member at its first use. That can take a minute, so the change waits for it."""
    load = vars(module).get("__getattr__")
    lazy = set(names) - vars(module).keys() if load else set()
    for name in (each for each in names if each not in lazy):
        change(name)
    if load is None or not lazy:
        return

    def load_and_change(asked: str) -> Any:
        found = load(asked)
        if asked not in lazy:
            return found
        setattr(module, asked, found)
        change(asked)
        return getattr(module, asked)

    module.__getattr__ = load_and_change


def member(module: str, name: str) -> Any:
    """From a library that is imported only now, since the probe cannot count on it."""
    return functools.reduce(getattr, name.split("."), importlib.import_module(module))


def is_there(path: str | os.PathLike[str]) -> bool:
    """A look by `stat` would be taken for the script's, and have the file made up."""
    return os.access(path, os.F_OK)


def called_by_script(sites: Sites) -> bool:
    """Whether the nearest frame outside the probe and the import system is the user's."""
    for frame in all_frames():
        module = str(frame.f_globals.get("__name__", ""))
        is_evaluated = frame.f_code.co_filename == "<string>"  # it is its caller's
        if not (is_evaluated or module.startswith((_PROBE, "importlib", "_frozen_importlib"))):
            return sites.path_of(frame.f_code.co_filename) is not None
    return False
