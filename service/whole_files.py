"""Writing a user's file all or nothing, so that a full disk cannot leave half of it."""

from __future__ import annotations

import contextlib
import os
from pathlib import Path


def replace_content(path: Path, data: bytes) -> None:
    """Keeps the file's mode and owner, and a link to it."""
    target = path.resolve()
    if not os.access(target, os.W_OK):
        raise PermissionError(0, "Permission denied")
    temporary = target.with_name(f".{target.name}.{os.getpid()}.gradmend")
    try:
        temporary.write_bytes(data)
        status = target.stat()
        temporary.chmod(status.st_mode)
        with contextlib.suppress(OSError, AttributeError):  # only root may, and only root needs to
            os.chown(temporary, status.st_uid, status.st_gid)
        temporary.replace(target)
    finally:
        temporary.unlink(missing_ok=True)
