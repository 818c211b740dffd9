"""Unified diffs, byte for byte, in the form that `git apply` takes."""

from __future__ import annotations

import difflib
import io
import os
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

from rewriter.sources import Sources

MOST_LINES_MATCHED = 5000  # beyond that, matching every repeated line takes too long


class PatchError(Exception):
    """The patch cannot be applied. The message says why."""


def make_diff(sources: Sources) -> bytes:
    """From the files on disk to `sources`."""
    original = Sources(sources.root)
    lines: list[bytes] = []
    for path, after in sorted(sources.changed.items()):
        before = original.read(path)
        names = [_header(f"a/{path}", before), _header(f"b/{path}", after)]
        # Git ends a line at a line feed alone, as readlines does; splitlines would also end one at a bare CR.
        old, new = (io.BytesIO(content or b"").readlines() for content in (before, after))
        hunks = list(_hunks(old, new))
        for line in [b"--- %s\n" % names[0], b"+++ %s\n" % names[1], *hunks] if hunks else ():
            lines.append(line if line.endswith(b"\n") else line + b"\n\\ No newline at end of file\n")
    return b"".join(lines)


def _hunks(old: list[bytes], new: list[bytes]) -> Iterator[bytes]:
    """`difflib.unified_diff` passes over lines that are common in a file, and so shows unchanged ones as changed."""
    for group in difflib.SequenceMatcher(None, old, new, autojunk=len(old) > MOST_LINES_MATCHED).get_grouped_opcodes():
        yield b"@@ -%s +%s @@\n" % (_range(group[0][1], group[-1][2]), _range(group[0][3], group[-1][4]))
        for tag, start, end, new_start, new_end in group:
            yield from ((b" " if tag == "equal" else b"-") + line for line in old[start:end])
            yield from (b"+" + line for line in new[new_start:new_end] if tag != "equal")


def _range(start: int, end: int) -> bytes:
    return b"%d" % end if end - start == 1 else b"%d,%d" % (start + (end > start), end - start)


def _header(name: str, content: bytes | None) -> bytes:
    if content is None:
        return b"/dev/null"
    raw = os.fsencode(name)
    if any(byte in raw for byte in b'"\\\t\r\n'):
        return b'"' + b"".join(b"\\%03o" % byte if byte in b'"\\\t\r\n' else bytes([byte]) for byte in raw) + b'"'
    return raw + b"\t" if b" " in raw else raw


def apply_patch(root: Path, diff: bytes) -> dict[str, bytes | None]:
    """The files that `diff` changes, with their new content. The project itself is left as it is."""
    if not diff.strip():
        raise PatchError("The patch is empty.")
    errors = []
    for strip in ("-p1", "-p0"):  # with and without git's a/ and b/
        try:
            return _apply(Sources(root), diff, strip)
        except PatchError as error:
            errors.append(error)
    raise errors[0]


def _apply(original: Sources, diff: bytes, strip: str) -> dict[str, bytes | None]:
    with tempfile.TemporaryDirectory(prefix="gradmend-") as folder:
        scratch = Path(folder).resolve()
        listing = _git_apply(scratch, diff, strip, "--numstat", "-z")
        paths = [os.fsdecode(entry.split(b"\t", 2)[2]) for entry in listing.split(b"\0") if entry]
        for path in paths:
            if Path(path).is_absolute() or {"..", ".git"} & set(Path(path).parts):
                raise PatchError(f"The patch names a file outside the project: {path}")
            if (content := original.read(path)) is not None:
                (scratch / path).parent.mkdir(parents=True, exist_ok=True)
                (scratch / path).write_bytes(content)
        _git_apply(scratch, diff, strip, "--whitespace=nowarn")
        if any((scratch / path).is_symlink() for path in paths):
            raise PatchError("The patch makes a symbolic link, which is not supported.")
        return {path: Sources(scratch).read(path) for path in paths}


def _git_apply(folder: Path, diff: bytes, *options: str) -> bytes:
    environment = {"PATH": os.environ.get("PATH", ""), "GIT_CEILING_DIRECTORIES": str(folder.parent), "LC_ALL": "C"}
    try:
        done = subprocess.run(["git", "apply", *options], input=diff, cwd=folder, env=environment, capture_output=True)
    except FileNotFoundError:
        raise PatchError("Applying a patch needs git, which is not installed.") from None
    if done.returncode:
        detail = done.stderr.decode(errors="replace").replace("error: ", "").strip().replace("\n", "; ")
        raise PatchError(f"The patch does not apply in the project's root: {detail[:500]}")
    return done.stdout
