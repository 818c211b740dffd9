"""Runs a shell script with a `python` that only notes how it was called."""

from __future__ import annotations

import itertools
import os
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from .standins.launches import MOST_COMMANDS, as_typed

NOTES_BYTES = 1 << 20
MOST_CHANGES = 100

_NOTED = ("python", "python2", "python3", *(f"python3.{minor}" for minor in range(5, 15)), "torchrun", "accelerate")
_IDLE = ("activate", "conda", "module", "nvidia-smi", "pip", "pip3", "sleep")  # they set up a machine, or wait
_OF_THE_SHELL = ("PATH", "PWD", "OLDPWD", "SHLVL", "_")
_NOTE = """\
#!/bin/sh
printf '%s\\0' "$PWD" "$(env)" $# "${{0##*/}}" "$@" >> {notes}
echo >> {count}
[ $(wc -l < {count}) -lt {last} ] || kill -9 0
"""


class Shell:
    def __init__(self, project: Path, request: dict[str, Any]) -> None:
        self._project, self._request = project, request
        self._tools = Path(os.environ["TMPDIR"], "shell")
        self._tools.mkdir()
        self._notes = self._tools / "notes"
        paths = {name: shlex.quote(str(self._tools / name)) for name in ("notes", "count")}
        note = _NOTE.format(**paths, last=request["until"] or MOST_COMMANDS)
        for name in (*_NOTED, *_IDLE):
            (self._tools / name).write_text(note if name in _NOTED else "#!/bin/sh\n")
            (self._tools / name).chmod(0o755)
        for script in project.rglob("*.sh"):  # an archive keeps no execute bits
            if not script.is_symlink():
                script.chmod(0o755)
        self._before = self._files()

    def start(self) -> None:
        os.chdir(self._project / self._request["directory"])
        variables = {**os.environ, **self._request["variables"]}
        variables["PATH"] = f"{self._tools}:{variables['PATH']}"
        os.execve(shutil.which("bash") or "/bin/sh", ["bash", *self._request["words"]], variables)

    def findings(self) -> dict[str, list[str]]:
        after = self._files()
        made = sorted(after.keys() - self._before.keys())
        altered = sorted(path for path, stamp in self._before.items() if after.get(path) != stamp)
        return {"commands": list(self._commands()), "made": made[:MOST_CHANGES], "altered": altered[:MOST_CHANGES]}

    def _commands(self) -> Iterator[str]:
        if not self._notes.is_file():
            return
        with self._notes.open("rb") as notes:
            fields = iter(notes.read(NOTES_BYTES).decode(errors="replace").split("\0"))
        for folder, listed, count in itertools.islice(zip(fields, fields, fields, strict=False), MOST_COMMANDS):
            if not count.isdecimal():
                return
            pairs = (line.partition("=")[::2] for line in listed.splitlines())
            variables = {name: value for name, value in pairs if name.isidentifier() and name not in _OF_THE_SHELL}
            line = shlex.join(itertools.islice(fields, int(count) + 1))
            yield as_typed(line, folder, variables, os.environ, self._project)

    def _files(self) -> dict[str, int]:
        found = {}
        for folder, folders, names in os.walk(self._project):
            for name in (*folders, *names):
                path = os.path.join(folder, name)
                found[os.path.relpath(path, self._project)] = os.lstat(path).st_mtime_ns if name in names else 0
        return found
