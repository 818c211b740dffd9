"""Packs a project for upload."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Iterator
from pathlib import Path

from worker.limits import Limits
from worker.task_spec import InputRefused

_LEFT_OUT = {"__pycache__", "node_modules"}


def pack(root: Path, archive: Path, limits: Limits) -> int:
    """Writes a zip whose one top folder holds the project, and returns the number of files."""
    root = root.resolve()
    try:
        files, size = [], 0
        for file in _files(root):
            files.append(file)
            size += file.stat().st_size
            if len(files) > limits.files or size > limits.unpacked_mb << 20:
                raise InputRefused(
                    "too_large",
                    f"{root} holds more than {limits.files:,} files or {limits.unpacked_mb:,} MB, which is too much "
                    "to upload. Put the code in a folder of its own.",
                )
        with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as members:
            for file in files:
                members.write(file, Path("project", file.relative_to(root)))
    except OSError as error:
        raise InputRefused("unreadable", f"Cannot pack {error.filename}: {error.strerror}.") from error
    except UnicodeEncodeError as error:
        raise InputRefused("bad_filename", f"The name {error.object!a} is not UTF-8. Rename that file.") from error
    return len(files)


def _files(root: Path) -> Iterator[Path]:
    """Hidden files, such as .env and .git, stay on this machine; so does whatever a link leads to outside."""
    for folder, subfolders, names in os.walk(root):
        subfolders[:] = sorted(name for name in subfolders if not _is_left_out(Path(folder, name)))
        for file in (Path(folder, name) for name in sorted(names) if not name.startswith(".")):
            if file.is_file() and file.resolve().is_relative_to(root):
                yield file


def _is_left_out(folder: Path) -> bool:
    return folder.name.startswith(".") or folder.name in _LEFT_OUT or os.path.exists(folder / "pyvenv.cfg")
