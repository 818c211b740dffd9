"""Scripts log their commit, and a run's copy of the project has no history. It gets one empty commit."""

from __future__ import annotations

import hashlib
import zlib
from pathlib import Path

from .hooks import Note

_SIGNATURE = "gradmend <> 0 +0000"


def lay_out(project: Path, note: Note) -> None:
    if (folder := project / ".git").exists():
        return
    tree = _store(folder, "tree", "")
    commit = _store(folder, "commit", f"tree {tree}\nauthor {_SIGNATURE}\ncommitter {_SIGNATURE}\n\nA stand-in\n")
    (folder / "refs/heads").mkdir(parents=True)
    (folder / "refs/heads/main").write_text(f"{commit}\n")
    (folder / "HEAD").write_text("ref: refs/heads/main\n")
    note("history", "The script asks Git about the project. A repository with one empty commit stood in.")


def _store(folder: Path, kind: str, text: str) -> str:
    content = f"{kind} {len(text)}\0{text}".encode()
    name = hashlib.sha1(content, usedforsecurity=False).hexdigest()
    (file := folder / "objects" / name[:2] / name[2:]).parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(zlib.compress(content))
    return name
