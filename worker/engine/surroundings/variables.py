"""Values for environment variables that a script needs: the project's own if it gives one, else a folder's name."""

from __future__ import annotations

import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from rewriter.sources import Sources
from worker.engine.surroundings.readers import failing_code
from worker.stand_ins import StandIns
from worker.trace import Trace

FILES_SEARCHED = 40

_SLOW_PROTOBUF = {"PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION": "python"}
_READ = re.compile(r"""(?:environ\[|environ\.get\(|getenv\()\s*['"](\w+)['"]\s*[\])]""")
_OF_A_PLACE = re.compile(r"DIR|PATH|ROOT|HOME|DATA|FOLDER", re.IGNORECASE)
_HERE = re.compile(r"\$\(pwd\)|`pwd`|\$PWD\b|\$\{PWD\}")
_REFERENCE = re.compile(r"\$\{?(\w+)\}?")


def guesses(now: StandIns, trace: Trace, sources: Sources, directory: str) -> Iterator[StandIns]:
    if "Descriptors cannot" in trace.ending.message:  # a `_pb2.py` that an old protoc wrote
        yield now.changed(variables=tuple((dict(now.variables) | _SLOW_PROTOBUF).items()))
    if "OpenGL" in trace.ending.message:  # MuJoCo then renders without a display, if the machine has OSMesa
        yield now.changed(variables=tuple((dict(now.variables) | {"MUJOCO_GL": "osmesa"}).items()))
    for name in lacking(trace, sources):
        given = _given(sources, os.path.relpath(".", directory or "."))
        values = [given.get(name), name.lower() if _OF_A_PLACE.search(name) else None]
        if name not in dict(now.variables):
            yield from (now.changed(variables=(*now.variables, (name, each))) for each in values if each)


def folders_with(root: Path, module: str) -> set[Path]:
    packages = {file.parent.parent for file in root.rglob(f"{module}/*.py")}
    return {file.parent for file in root.rglob(f"{module}.py")} | packages


def with_an_import_path(now: StandIns, module: str, entry: str, sources: Sources, directory: str) -> StandIns:
    """For a module of the project's own. An IDE or an editable install puts its folder on the path unasked."""
    folders = folders_with(sources.root, module)
    above = [each for each in (sources.root / entry).parents[1:] if each in folders]
    if not (chosen := above[:1] or (list(folders) if len(folders) == 1 else [])):
        return now
    variables, folder = dict(now.variables), os.path.relpath(chosen[0], sources.root / directory)
    listed = filter(None, [*variables.get("PYTHONPATH", "").split(os.pathsep), folder])
    variables["PYTHONPATH"] = os.pathsep.join(dict.fromkeys(listed))
    return now.changed(variables=tuple(variables.items()))


def lacking(trace: Trace, sources: Sources) -> list[str]:
    """The one that a KeyError names; or, where a None or an unset name did harm, those read without a default."""
    ending = trace.ending
    if ending.error == "KeyError":
        return re.findall(r"^'(\w+)'$", ending.message) if "environ" in failing_code(trace, sources) else []
    ran = (sources.line(path, line) for path, lines in trace.lines.items() for line in sorted(lines))
    may_lack_one = ("None" in ending.message or ending.error == "NameError") and not trace.clock
    return list(dict.fromkeys(name for line in ran for name in _READ.findall(line))) if may_lack_one else []


def _given(sources: Sources, root: str) -> dict[str, str]:
    """What shell scripts and READMEs set. No shell runs: `root` stands for the working directory."""
    values: dict[str, str] = {}
    patterns = ("*.sh", ".env*", "[Rr][Ee][Aa][Dd][Mm][Ee]*", "*/*.sh")
    files = (file for pattern in patterns for file in sorted(sources.root.glob(pattern)))
    for file in itertools.islice(files, FILES_SEARCHED):
        text = (sources.read(str(file.relative_to(sources.root))) or b"").decode(errors="replace")
        for name, value in re.findall(r"(?<![\w-])([A-Z][A-Z0-9_]*)=(\S{1,200})", _HERE.sub(root, text)):
            value = _REFERENCE.sub(lambda found: values.get(found[1], "$"), value.strip("\"'`;"))
            if re.fullmatch(r"[\w./,:~-]+", value):
                values.setdefault(name, value)
    return values
