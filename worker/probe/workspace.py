"""Gives each run a fresh project, home folder and scratch space, so that it cannot resume another's checkpoint."""

from __future__ import annotations

import base64
import contextlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

PROJECT = "project"
KEPT = "kept"  # what lasts from run to run
TAPES = f"{KEPT}/tapes"

_POINTER = b"version https://git-lfs.github.com/spec/"


class Workspace:
    def __init__(self, settings: dict[str, Any]) -> None:
        scratch = Path(settings["scratch"])
        self.project = scratch / PROJECT
        self._source, self._datasets, self._sandboxed = settings["source"], settings["datasets"], settings["sandboxed"]
        self._prepared = scratch / KEPT / "prepared"
        self._kept = str(scratch / KEPT)
        self._tapes = scratch / TAPES
        self._tapes.mkdir(parents=True, exist_ok=True)
        self._roots = ["/", "/tmp"] if self._sandboxed else [str(scratch)]
        self._lasting: set[str] = {self._kept}
        for root in self._roots if self._sandboxed else ():
            self._lasting.update(self._walk(root, os.stat(root).st_dev))
        self._make_homes()

    def lay_out(self, files: dict[str, str | None], prepared: bool) -> None:
        for root in self._roots:
            self._clear(root, os.stat(root).st_dev)
        self._make_homes()
        if prepared:
            shutil.copytree(self._prepared, self.project, symlinks=True)
        else:
            shutil.copytree(self._source, self.project, symlinks=True, copy_function=_copy_unless_a_pointer)
        for name, content in files.items():
            target = self.project / name
            if not self._is_own(target):
                continue
            target.unlink(missing_ok=True)
            if content is not None:
                target.parent.mkdir(parents=True, exist_ok=True)
                target.write_bytes(base64.b64decode(content))
        for place, source in self._datasets.items():
            link = Path(os.path.abspath(self.project / os.path.expanduser(place)))
            if self._sandboxed or self._is_own(link):
                _remove(link)
                link.parent.mkdir(parents=True, exist_ok=True)
                link.symlink_to(source)

    def keep_tapes(self, names: list[str]) -> None:
        for tape in self._tapes.glob("*"):
            if tape.name not in names:
                _remove(tape)

    def _is_own(self, path: Path) -> bool:
        """Not if it lies behind a link that leads to the user's real files."""
        return path.parent.resolve().is_relative_to(self.project.parent.resolve())

    def keep_prepared(self) -> None:
        """The project's own Python files stay as they were given: the patch is made against them."""
        _remove(self._prepared)
        self.project.rename(self._prepared)
        for original in Path(self._source).rglob("*.py"):
            copy = self._prepared / original.relative_to(self._source)
            _remove(copy)
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(original, copy, follow_symlinks=False)

    def _make_homes(self) -> None:
        for name in ("HOME", "TMPDIR"):
            os.makedirs(os.environ[name], exist_ok=True)

    def _walk(self, folder: str, device: int) -> Iterator[str]:
        for entry in os.scandir(folder):
            yield entry.path
            if self._is_own_folder(entry, device):
                yield from self._walk(entry.path, device)

    def _clear(self, folder: str, device: int) -> None:
        for entry in list(os.scandir(folder)):
            if entry.path not in self._lasting:
                _remove(Path(entry.path))
            elif self._is_own_folder(entry, device):
                self._clear(entry.path, device)

    def _is_own_folder(self, entry: os.DirEntry[str], device: int) -> bool:
        is_folder = entry.is_dir(follow_symlinks=False) and entry.path != self._kept
        return is_folder and entry.stat(follow_symlinks=False).st_dev == device


def _copy_unless_a_pointer(source: str, target: str) -> None:
    """Git LFS leaves a few lines of text in place of a large file. To a script, that file is missing."""
    with open(source, "rb") as file:
        is_a_pointer = file.read(len(_POINTER)) == _POINTER
    if not is_a_pointer:
        shutil.copy2(source, target)


def _remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path, ignore_errors=True)
    else:
        with contextlib.suppress(OSError):
            path.unlink()
