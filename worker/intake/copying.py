"""Copies a project to where a sandbox can see it."""

from __future__ import annotations

import os
import shutil
from pathlib import Path

from worker.limits import Limits
from worker.task_spec import InputRefused

_LEFT_OUT = {".git", ".hg", "__pycache__", "node_modules", ".mypy_cache", ".tox"}


def copy_project(project: Path, target: Path, limits: Limits, mounted: set[Path]) -> None:
    """Into a folder that is already mounted, so it is emptied and not replaced. Links stay links."""
    for old in target.iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    files, size = 0, 0
    for folder, subfolders, names in os.walk(project):
        here = Path(folder)
        subfolders[:] = [
            name for name in subfolders if not _is_left_out(here / name, target) and here / name not in mounted
        ]
        (target / here.relative_to(project)).mkdir(exist_ok=True)
        for file in (here / name for name in (*names, *subfolders)):
            if file in mounted or not (file.is_symlink() or file.is_file()):
                continue
            files, size = files + 1, size + file.lstat().st_size
            if files > limits.files or size > limits.unpacked_mb << 20:
                raise InputRefused(
                    "too_large",
                    f"{project} holds more than {limits.files} files or {limits.unpacked_mb} MB. Put the code in a "
                    "folder of its own, name the data with --dataset, or raise GRADMEND_FILES or GRADMEND_UNPACKED_MB.",
                )
            try:
                copy = shutil.copyfile(file, target / file.relative_to(project), follow_symlinks=False)
                if not file.is_symlink() and os.access(file, os.X_OK):  # a preparation command may run it
                    copy.chmod(0o755)
            except OSError as error:
                raise InputRefused("unreadable", f"Cannot read {file}: {error.strerror}.") from error


def _is_left_out(folder: Path, target: Path) -> bool:
    return folder.name in _LEFT_OUT or folder == target.parent or os.path.exists(folder / "pyvenv.cfg")
