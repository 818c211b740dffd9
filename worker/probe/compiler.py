"""Changes to the project's code as it is compiled. Every line and column stays as it is in the file."""

from __future__ import annotations

import ast
import builtins
import contextlib
import os
from collections.abc import Callable
from typing import Any

from .patching import wrap
from .sites import Sites

Change = Callable[[ast.Module, str], object]  # given a tree, and its path in the project


class Compiler:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._changes: list[Change] = []

    def install(self) -> None:
        wrap(builtins, "compile", self._compile)

    def add(self, change: Change) -> None:
        """The one that was added first comes last, and sees what the others made."""
        self._changes.insert(0, change)

    def _compile(self, original: Callable[..., Any], source: Any, filename: Any, *args: Any, **kwargs: Any) -> Any:
        # `ast.parse` passes flags after the mode, and must get the code as it is.
        if args == ("exec",) and "flags" not in kwargs and (path := self._sites.path_of(os.fsdecode(filename))):
            with contextlib.suppress(RecursionError):  # its lines then count as never reached
                tree = original(source, filename, "exec", ast.PyCF_ONLY_AST, dont_inherit=True)
                for change in self._changes:
                    change(tree, path)
                return original(tree, filename, "exec", dont_inherit=True)
        # Otherwise the code would inherit this module's `from __future__` import.
        return original(source, filename, *args, **({"dont_inherit": True, **kwargs} if len(args) < 3 else kwargs))
