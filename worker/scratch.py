"""One folder for a process's temporary files, so that the next process can clear it away if this one is killed."""

from __future__ import annotations

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_PREFIX = "gradmend-process-"


@contextmanager
def own_temporary_folder() -> Iterator[None]:
    parent = tempfile.gettempdir()
    for folder in Path(parent).glob(f"{_PREFIX}*"):
        with suppress(OSError), _locked(folder):  # a live process holds its lock
            if folder.lstat().st_uid == os.geteuid():
                shutil.rmtree(folder)

    unnamed = Path(tempfile.mkdtemp(prefix="gradmend-new-"))
    with _locked(unnamed):  # before another process can find it
        tempfile.tempdir = str(unnamed.rename(Path(parent, _PREFIX + unnamed.name.rpartition("-")[2])))
        try:
            yield
        finally:
            shutil.rmtree(tempfile.tempdir, ignore_errors=True)
            tempfile.tempdir = parent


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)
