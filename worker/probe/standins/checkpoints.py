"""Room for what the script saves. Epochs are short here, so it saves far more often than it was written to."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from ..patching import wrap
from .hooks import Note

MOST_BYTES_KEPT = 768 << 20
SHARE_OF_THE_DISK = 0.2
FEWEST_KEPT = 8  # one round of saving, with a file for each model


class Checkpoints:
    def __init__(self, scratch: Path, is_sandboxed: bool, note: Note) -> None:
        self._own = "/" if is_sandboxed else f"{os.path.realpath(scratch)}/"
        self._note = note
        self._room = min(SHARE_OF_THE_DISK * shutil.disk_usage(scratch).total, MOST_BYTES_KEPT)
        self._sizes: dict[str, int] = {}  # oldest first

    def install(self) -> None:
        wrap(torch, "save", self._save)

    def _save(self, save: Callable[..., None], /, obj: object, f: Any, *args: Any, **kwargs: Any) -> None:
        name = f if isinstance(f, str | os.PathLike) else getattr(f, "name", None)
        path = os.path.realpath(os.fsdecode(name)) if isinstance(name, str | os.PathLike) else ""
        if not path.startswith(self._own):
            return save(obj, f, *args, **kwargs)
        with contextlib.suppress(OSError):  # the script then meets the lack itself
            self._make_folder(os.path.dirname(os.fsdecode(name)))  # type: ignore[arg-type]
        save(obj, f, *args, **kwargs)
        with contextlib.suppress(OSError):
            self._sizes.pop(path, None)
            self._sizes[path] = os.path.getsize(path)
        while len(self._sizes) > FEWEST_KEPT and sum(self._sizes.values()) > self._room:
            self._note("evicted", "The script's oldest checkpoints were emptied, to make room.")
            del self._sizes[oldest := next(iter(self._sizes))]
            with contextlib.suppress(OSError):
                os.truncate(oldest, 0)  # it may still remove or rename the file
        return None

    def _make_folder(self, folder: str) -> None:
        if folder and not os.path.lexists(folder):
            os.makedirs(folder)
            self._note(f"folder:{folder}", f"The missing folder {folder} was made.")
