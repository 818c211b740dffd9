"""A patch as review suggestions: all of it, byte for byte, or none."""

from __future__ import annotations

import difflib
import io
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from rewriter.notebook import is_notebook
from service.github.patches import FileChange
from service.github.repository import ChangedFile

_MOST_SUGGESTIONS = 30  # more are a chore to batch, and easy to apply by half
_LARGEST_SUGGESTION_BYTES = 40_000  # leaves room in its comment for the caveats
_HUNK = re.compile(r"^@@ -\d+(?:,\d+)? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)
# What a fence, or GitHub's handling of line ends and control characters, might not carry unchanged.
_UNSAFE = re.compile(r"```|[\x00-\x08\x0b-\x1f\x7f\x85\u2028\u2029\ufeff]")


class Suggestion(NamedTuple):
    path: str
    first_line: int
    last_line: int
    text: str

    def as_comment(self, words: str) -> dict[str, Any]:
        body = f"{words}\n\n```suggestion\n{self.text}```"
        start = {"start_line": self.first_line, "start_side": "RIGHT"} if self.first_line < self.last_line else {}
        return {"path": self.path, "body": body, "line": self.last_line, "side": "RIGHT", **start}


def suggestions_for(changes: Sequence[FileChange], diff: Sequence[ChangedFile]) -> list[Suggestion] | None:
    patches = {file.filename: file.patch or "" for file in diff}
    found: list[Suggestion] = []
    for change in changes:
        headers = _HUNK.findall(patches.get(change.path, ""))
        hunks = [range(int(start) - 1, int(start) - 1 + int(count or 1)) for start, count in headers]
        if not hunks or (in_file := _in_file(change, hunks)) is None:
            return None
        found += in_file
    return found if 0 < len(found) <= _MOST_SUGGESTIONS else None


def _in_file(change: FileChange, hunks: list[range]) -> list[Suggestion] | None:
    if not change.before or not change.after or is_notebook(change.path):
        return None
    if b"\r" in change.before or not change.before.endswith(b"\n") or not change.after.endswith(b"\n"):
        return None
    try:
        old, new = ([line.decode() for line in io.BytesIO(content)] for content in (change.before, change.after))
    except UnicodeDecodeError:
        return None
    found = []
    for start, end, new_start, new_end in _stretches(old, new, hunks):
        text = "".join(new[new_start:new_end])
        if not any(start in hunk and end - 1 in hunk for hunk in hunks):
            return None
        # A suggestion of blank lines alone would read as a deletion.
        if text.isspace() or len(text.encode()) > _LARGEST_SUGGESTION_BYTES:
            return None
        if _UNSAFE.search(text) or _UNSAFE.search("".join(old[start:end])):
            return None
        found.append(Suggestion(change.path, start + 1, end, text))
    return found


def _stretches(old: list[str], new: list[str], hunks: list[range]) -> list[tuple[int, int, int, int]]:
    """Slices of the old lines, none empty and no two touching, each with the slice of new lines that replaces it."""
    stretches: list[tuple[int, int, int, int]] = []
    for tag, start, end, new_start, new_end in difflib.SequenceMatcher(None, old, new, autojunk=False).get_opcodes():
        if tag == "equal":
            continue
        if tag == "insert":  # a suggestion replaces lines, so it takes in a neighbour
            if end == len(old) or any(start - 1 in hunk for hunk in hunks):
                start, new_start = start - 1, new_start - 1
            else:
                end, new_end = end + 1, new_end + 1
        if stretches and start <= stretches[-1][1]:
            start, _, new_start, _ = stretches.pop()
        stretches.append((start, end, new_start, new_end))
    return stretches
