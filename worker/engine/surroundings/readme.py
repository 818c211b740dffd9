"""Commands that a project's README gives."""

from __future__ import annotations

import contextlib
import posixpath
import re
import shlex
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from rewriter.sources import Sources
from worker.intake.command import Command, parse_command
from worker.task_spec import InputRefused

README_BYTES = 200_000
GENERATED = 32  # samples

_SETTINGS = (".yaml", ".yml", ".json", ".cfg", ".ini", ".toml")
_GENERATES = re.compile(r"(gen|make|create|simulat|synth)\w*(data|set)|data\w*gen|_generator$|^generate_", re.I)
_NEEDS_INPUT = re.compile(r"\.load(mat|txt)?\(|read_(csv|hdf)|imread|Image\.open|listdir|glob\(|urllib|load_state")
_A_COUNT = re.compile(r"(n|num)[-_]?(train|val|test|dev|samples|examples)|(train|val\w*|test|data\w*)[-_](size|num)")
_MAKES_DATA = re.compile(r"prep|generate|(make|create|build|convert|process)\w*(data|vocab)", re.IGNORECASE)


def with_arguments(root: Path, script: str) -> str | None:
    """The first that gives the script arguments."""
    name = PurePosixPath(script).name
    for text, command in _commands(root, script):
        if command.args and any(PurePosixPath(path).name == name for path in command.paths):
            return text
    return None


def that_makes_data(root: Path, script: str) -> str | None:
    """The first whose script is named so, as it would be run from the project's root."""
    for text, command in _commands(root, script):
        path = PurePosixPath(command.script)
        if _MAKES_DATA.search(path.stem) and path.name != PurePosixPath(script).name:
            if (root / path).is_file():
                return text
            if found := next((each for each in sorted(root.glob("*/*.py")) if each.name == command.script), None):
                return f"cd {shlex.quote(found.parent.name)} && {text}"
    return None


def that_generates_data(sources: Sources, running: set[str]) -> str | None:
    """A folder, a script and its arguments, for a small set. One that converts data must be given the project's."""
    for _, command in _commands(sources.root, ""):
        found = (*sources.root.glob("*.py"), *sorted(sources.root.glob("*/*.py")))
        for path in (
            file.relative_to(sources.root) for file in found if file.name == PurePosixPath(command.script).name
        ):
            text = "\n".join(sources.lines(str(path)))
            folder, script = (".", path) if str(path) == command.script else (path.parent, path.name)
            generates = _GENERATES.search(path.stem) and not _NEEDS_INPUT.search(text)
            converts = _MAKES_DATA.search(path.stem) and _names_a_file(command, sources, str(folder))
            if (generates or converts) and str(path) not in running:
                return shlex.join([str(folder), str(script), *command.args, *_few_samples(text)])
    return None


def _names_a_file(command: Command, sources: Sources, folder: str) -> bool:
    paths = (posixpath.normpath(posixpath.join(folder, each.rpartition("=")[2])) for each in command.args)
    return any(not path.endswith(_SETTINGS) and sources.read(path) for path in paths)


def _few_samples(source: str) -> Iterator[str]:
    for option, default in re.findall(r"""add_argument\(\s*['"](--[\w-]+)['"][^)]*?default ?= ?(\d+)""", source):
        if _A_COUNT.search(option) and int(default) > GENERATED:
            yield from (option, str(GENERATED // 4 if re.search("val|test|dev", option) else GENERATED))


def _commands(root: Path, script: str) -> Iterator[tuple[str, Command]]:
    folders = dict.fromkeys([(root / script).parent if script else root, root])
    for readme in (file for folder in folders for file in sorted(folder.glob("[Rr][Ee][Aa][Dd][Mm][Ee]*"))):
        if readme.is_symlink() or not readme.is_file():
            continue
        with readme.open("rb") as stream:
            text = re.sub(r"\s*\\\r?\n\s*", " ", stream.read(README_BYTES).decode(errors="replace"))
        for found in re.finditer(
            r"\b(python[0-9.]*|torchrun|accelerate) [^`\r\n#]+", re.sub(r"</(pre|code)>", "`", text)
        ):
            with contextlib.suppress(InputRefused):
                yield found[0].strip()[:500], parse_command(found[0])
