"""Without a sandbox: what the script writes outside the run's scratch folder is written inside it instead.

This covers Python's own file functions and `torch.save`. It spares the user's checkpoints, and confines nothing.
"""

from __future__ import annotations

import builtins
import io
import os
import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch

from ..patching import wrap
from .hooks import Note

_makedirs, _lexists = os.makedirs, os.path.lexists


def redirect(scratch: Path, note: Note) -> None:
    own = f"{os.path.realpath(scratch)}/"

    def twin(given: object, follow_link: bool = True) -> str | None:
        """None for the run's own files. A link in the project may lead to the user's real ones."""
        if not isinstance(given, str | os.PathLike):
            return None
        path = os.path.abspath(os.fsdecode(given))
        if path.startswith(("/dev/", "/proc/")):
            return None
        folder, name = os.path.split(path)
        path = os.path.realpath(path) if follow_link else os.path.join(os.path.realpath(folder), name)
        return None if f"{path}/".startswith(own) else f"{own}outside{path}"

    def for_reading(given: Any) -> Any:
        path = twin(given)
        # A folder's twin may be only a step on the way to an output, and must not hide what the real one holds.
        return path if path and _lexists(path) and not (os.path.isdir(path) and _lexists(given)) else given

    def for_writing(given: Any) -> Any:
        if (path := twin(given)) is None:
            return given
        note("outputs", "What the script wrote outside the project went to scratch space.")
        _makedirs(os.path.dirname(path), exist_ok=True)
        return path

    def through(
        place: Callable[[Any], Any], count: int, original: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if any(name.endswith("dir_fd") and value is not None for name, value in kwargs.items()):
            return original(*args, **kwargs)
        return original(*map(place, args[:count]), *args[count:], **kwargs)

    def open_file(original: Callable[..., Any], /, file: Any, mode: str = "r", *args: Any, **kwargs: Any) -> Any:
        return original((for_writing if set(mode) & set("wax+") else for_reading)(file), mode, *args, **kwargs)

    def remove(original: Callable[..., Any], /, path: Any, *args: Any, **kwargs: Any) -> Any:
        if kwargs.get("dir_fd") is not None or (target := twin(path, follow_link=False)) is None:
            return original(path, *args, **kwargs)
        return original(target, *args, **kwargs) if _lexists(target) else None

    builtins.open = io.open = partial(open_file, builtins.open)
    for name in ("stat", "listdir", "scandir"):
        wrap(os, name, partial(through, for_reading, 1))
    for name, count in (("mkdir", 1), ("rename", 2), ("replace", 2), ("link", 2)):
        wrap(os, name, partial(through, for_writing, count))
    for owner, name in ((os, "remove"), (os, "unlink"), (os, "rmdir"), (shutil, "rmtree")):
        wrap(owner, name, remove)
    wrap(torch, "save", lambda save, obj, f, *args, **kwargs: save(obj, for_writing(f), *args, **kwargs))
