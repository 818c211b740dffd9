"""Applies a patch to a commit's own blobs, and makes a commit of the result."""

from __future__ import annotations

import base64
import os
import re
import tempfile
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from rewriter.diffs import PatchError, apply_patch
from service.github.outcomes import Offer
from service.github.repository import FILE_MODES, Repository

_HEADER = re.compile(rb'^(?:---|\+\+\+) (?:"[ab]/(.+)"|[ab]/([^\t\r\n]+))', re.MULTILINE)


@dataclass(frozen=True)
class FileChange:
    path: str
    mode: str
    before: bytes | None
    after: bytes | None


@dataclass(frozen=True)
class Patched:
    parent: str
    tree: str  # the parent's
    files: Sequence[FileChange]


def patched(repository: Repository, sha: str, patch: bytes) -> Patched:
    """Raises PatchError."""
    tree = repository.tree_of(sha)
    originals: dict[str, tuple[str, bytes | None]] = {}
    with tempfile.TemporaryDirectory(prefix="gradmend-github-") as folder:
        for path in set(_named_paths(patch)):
            if ".." in PurePosixPath(path).parts or not path.isprintable() or path.startswith(("/", ".github/")):
                raise PatchError(f"The patch changes {path!r}, which the App never writes.")
            if not (entry := repository.entry(tree, path)):
                originals[path] = FILE_MODES[0], None
                continue
            if entry.mode not in FILE_MODES:
                raise PatchError(f"The patch changes {path!r}, which is not a plain file.")
            content = repository.blob(entry.sha)
            originals[path] = entry.mode, content
            Path(folder, path).parent.mkdir(parents=True, exist_ok=True)
            Path(folder, path).write_bytes(content)
        results = apply_patch(Path(folder), patch)
    if unnamed := results.keys() - originals.keys():
        raise PatchError(f"The patch has no header for {min(unnamed)!r}.")
    return Patched(sha, tree, [FileChange(path, *originals[path], after) for path, after in sorted(results.items())])


def make_commit(repository: Repository, change: Patched, message: str) -> str:
    """No ref points to it yet."""
    api, entries = repository.api, []
    for file in change.files:
        blob = None  # deletes the file
        if file.after is not None:
            content = base64.b64encode(file.after).decode()
            blob = api.send("POST", repository.path("git/blobs"), content=content, encoding="base64")["sha"]
        entries.append({"path": file.path, "mode": file.mode, "type": "blob", "sha": blob})
    tree = api.send("POST", repository.path("git/trees"), base_tree=change.tree, tree=entries)["sha"]
    commit = api.send("POST", repository.path("git/commits"), message=message, tree=tree, parents=[change.parent])
    return str(commit["sha"])


def commit_message(subject: str, offer: Offer) -> str:
    """It holds nothing that a script or a file name could steer, as GitHub acts on some words in a message."""
    rules = ", ".join(sorted({edit.rule for edit in offer.report.edits if re.fullmatch(r"[\w-]+", edit.rule)}))
    body = f"gradmend verified this patch on {offer.head_sha}. Its check says what that does not cover."
    return "\n\n".join([subject, textwrap.fill(body, 72), *([textwrap.fill(f"Edits: {rules}.", 72)] if rules else [])])


def _named_paths(patch: bytes) -> Iterator[str]:
    for quoted, plain in _HEADER.findall(patch):
        yield os.fsdecode(plain or re.sub(rb"\\([0-3][0-7]{2})", lambda octal: bytes([int(octal[1], 8)]), quoted))
