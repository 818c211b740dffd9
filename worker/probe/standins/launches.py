"""Notes the commands that the script starts. One that only starts the real trainer cannot be traced itself."""

from __future__ import annotations

import os
import shlex
import subprocess
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from ..patching import wrap

MOST_COMMANDS, LONGEST_COMMAND = 20, 16_000


class Launches:
    def __init__(self, project: Path) -> None:
        self.commands: list[str] = []  # as a user would give them
        self._project = project
        self._inherited = dict(os.environ)

    def install(self) -> None:
        wrap(subprocess.Popen, "__init__", self._open)
        wrap(os, "system", self._system)

    def _open(self, start: Callable[..., None], process: object, /, args: Any, *rest: Any, **options: Any) -> None:
        if isinstance(args, str | list | tuple):
            line = args if isinstance(args, str) else shlex.join(map(str, args))
            self._note(line, options.get("cwd") or ".", options.get("env") or os.environ)
        start(process, args, *rest, **options)

    def _system(self, run: Callable[[str], int], command: str) -> int:
        self._note(str(command), ".", os.environ)
        return run(command)

    def _note(self, line: str, folder: str, variables: Mapping[str, str]) -> None:
        if "python" not in line and "torchrun" not in line:
            return
        line = as_typed(line, folder, variables, self._inherited, self._project)
        if len(self.commands) < MOST_COMMANDS and len(line) <= LONGEST_COMMAND:
            self.commands.append(line)


def as_typed(line: str, folder: str, variables: Mapping[str, str], inherited: Mapping[str, str], project: Path) -> str:
    """With its folder and the variables that were set for it, and without the project's place in the sandbox."""
    changed = (f"{name}={value}" for name, value in variables.items() if inherited.get(name) != value)
    line = f"{shlex.join(changed)} {line}".strip()
    line = line.replace(str(project), os.path.relpath(project, folder))
    return f"cd {shlex.quote(os.path.relpath(folder, project))} && {line}"
