"""Finds the scripts of a project that plausibly train a model."""

from __future__ import annotations

import os
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from worker.intake.outline import TRAINS, Outline, outline
from worker.intake.source import parse_source
from worker.task_spec import InputRefused

_FOREIGN_FOLDERS = frozenset({"__pycache__", "__MACOSX", "node_modules", "site-packages"})
_SIDE_SCRIPT_WORDS = frozenset(
    {"test", "tests", "testing", "conftest", "setup", "eval", "evaluate", "evaluation", "validate"}
    | {"infer", "inference", "predict", "demo", "benchmark", "benchmarks", "docs"}
)


def python_files(root: Path, suffixes: tuple[str, ...] = (".py",)) -> list[str]:
    """The project's own source files, without hidden folders, virtual environments and links."""
    found = []
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = [name for name in subfolders if not _is_foreign(Path(folder, name))]
        for path in (Path(folder, name) for name in names if name.endswith(suffixes) and not name.startswith(".")):
            relative = path.relative_to(root).as_posix()
            if relative.isprintable() and os.path.isfile(path) and not os.path.islink(path):
                found.append(relative)
    return sorted(found)


class Survey:
    """The outlines of a project's files, and the imports between them."""

    def __init__(self, root: Path, files: list[str]) -> None:
        self._outlines: dict[str, Outline] = {}
        self._files_by_import_name: dict[tuple[str, ...], list[str]] = defaultdict(list)
        self.unparsable: list[str] = []
        for file in files:
            try:
                self._outlines[file] = outline(parse_source(root, file))
            except InputRefused:
                self.unparsable.append(file)
                continue
            parts = _module_parts(file)
            for start in range(len(parts)):  # any folder may be on sys.path
                self._files_by_import_name[parts[start:]].append(file)

    def scripts(self) -> list[str]:
        return [file for file, found in self._outlines.items() if found.runs and not file.endswith("__init__.py")]

    def trainers(self) -> list[str]:
        """The most plausible training scripts; several when nothing tells them apart."""
        modules = {script: self._with_imports(script) for script in self.scripts()}
        plausible = [script for script in modules if any(module.trains for module in modules[script])]
        plausible = [script for script in plausible if not _is_side_script(script)] or plausible
        # A plotting script may import the trainer's module and never call into its loop.
        return [script for script in plausible if self._calls_training(script, modules[script])] or plausible

    def may_train(self, script: str) -> bool:
        """Also if it cannot be read as it stands."""
        return script not in self._outlines or any(module.trains for module in self._with_imports(script))

    def _with_imports(self, script: str) -> list[Outline]:
        seen, pending = {script}, [script]
        while pending:
            fresh = set(self._imported_by(pending.pop(), script)) - seen
            seen |= fresh
            pending += fresh
        return [self._outlines[file] for file in seen]

    def _imported_by(self, importer: str, script: str) -> Iterator[str]:
        package = PurePosixPath(importer).parent.parts
        for level, dotted in self._outlines[importer].imports:
            name = tuple(dotted.split(".")) if dotted else ()
            if level:
                name = package[: len(package) - level + 1] + name
            matches = self._files_by_import_name.get(name, [])
            nearby = [name] if level else [PurePosixPath(script).parent.parts + name, name]
            yield from [file for file in matches if _module_parts(file) in nearby] or matches

    def _calls_training(self, script: str, modules: list[Outline]) -> bool:
        seen = set(self._outlines[script].top_level_names)
        pending = list(seen)
        while pending and TRAINS not in seen:
            name = pending.pop()
            fresh = {used for module in modules for used in module.definitions.get(name, ())} - seen
            seen |= fresh
            pending += fresh
        return TRAINS in seen


def _is_foreign(folder: Path) -> bool:
    if folder.name.startswith(".") or folder.name in _FOREIGN_FOLDERS:
        return True
    return any(os.path.exists(folder / marker) for marker in ("pyvenv.cfg", "conda-meta"))


def _module_parts(file: str) -> tuple[str, ...]:
    parts = tuple(file.removesuffix(".py").split("/"))
    return parts[:-1] if parts[-1] == "__init__" else parts


def _is_side_script(file: str) -> bool:
    *folders, name = file.lower().removesuffix(".py").split("/")
    words = re.split(r"[^a-z]+", name)
    if "train" in words and words[0] != "test" and words[-1] != "test":
        words = []  # train_and_eval.py trains
    return not _SIDE_SCRIPT_WORDS.isdisjoint([*folders, *words])
