"""Where in the user's code something happened: the stack of their frames, interned as a small number."""

from __future__ import annotations

import itertools
import linecache
import os
import sys
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType, TracebackType

Span = tuple[str, int, int, int, int]  # path, line, column, end line, end column; columns count characters from 0
Stack = tuple[Span, ...]  # outermost first


class Sites:
    def __init__(self, root: str) -> None:
        self._root = os.path.realpath(root) + os.sep
        self._paths: dict[str, str | None] = {}
        self._outside: FrameType | None = None
        self._codes: dict[int, CodeType] = {}  # keeps each id in `_by_offsets` alive
        self._by_offsets: dict[tuple[int, ...], int] = {}
        self._by_stack: dict[Stack, int] = {(): 0}

    @property
    def stacks(self) -> list[Stack]:
        return list(self._by_stack)

    def path_of(self, filename: str) -> str | None:
        """The file's path in the project, or None for library code."""
        if filename not in self._paths:
            real = os.path.realpath(filename)
            inside = real.startswith(self._root) and os.path.isfile(real)
            self._paths[filename] = real[len(self._root) :] if inside else None
        return self._paths[filename]

    def is_in_the_project(self, folder: str) -> bool:
        return os.path.realpath(folder).startswith(self._root)

    def mentions(self, word: str) -> bool:
        """Whether it stands in any of the project's files that have run."""
        paths = filter(None, self._paths.values())
        return any(word in line for path in paths for line in linecache.getlines(self._root + path))

    def begin_here(self) -> None:
        """None of the user's frames lies outside the caller's."""
        self._outside = sys._getframe(1)

    def here(self) -> int:
        # This runs for every operation that autograd records, so it only collects numbers.
        offsets: list[int] = []
        paths, outside = self._paths, self._outside
        frame: FrameType | None = sys._getframe(1)
        while frame is not None and frame is not outside:
            code = frame.f_code
            path = paths.get(code.co_filename, "")
            if path or (path is not None and self.path_of(code.co_filename)):
                offsets += (id(code), frame.f_lasti)
            frame = frame.f_back
        key = tuple(offsets)
        if (site := self._by_offsets.get(key)) is None:
            site = self._by_offsets[key] = self._of((frame.f_code, frame.f_lasti) for frame in self.frames())
        return site

    def frames(self) -> list[FrameType]:
        """The user's frames, outermost first."""
        return [frame for frame in all_frames() if self.path_of(frame.f_code.co_filename)][::-1]

    def of_traceback(self, entry: TracebackType | None) -> int:
        offsets = []
        while entry is not None:
            if self.path_of(entry.tb_frame.f_code.co_filename):
                offsets.append((entry.tb_frame.f_code, entry.tb_lasti))
            entry = entry.tb_next
        return self._of(offsets)

    def intern(self, stack: Iterable[Iterable[object]]) -> int:
        key: Stack = tuple(tuple(span) for span in stack)  # type: ignore[misc]
        return self._by_stack.setdefault(key, len(self._by_stack))

    def _of(self, offsets: Iterable[tuple[CodeType, int]]) -> int:
        return self.intern(self._span(code, offset) for code, offset in offsets)

    def _span(self, code: CodeType, offset: int) -> Span:
        self._codes[id(code)] = code
        line, end_line, column, end_column = next(itertools.islice(code.co_positions(), max(offset, 0) // 2, None))
        line = line or code.co_firstlineno
        end_line = end_line or line
        path = self._paths[code.co_filename] or ""
        return path, line, self._characters(path, line, column), end_line, self._characters(path, end_line, end_column)

    def _characters(self, path: str, line: int, utf8_bytes: int | None) -> int:
        text = linecache.getline(self._root + path, line)
        return len(text.encode()[: utf8_bytes or 0].decode(errors="ignore"))


def all_frames() -> Iterator[FrameType]:
    """Every frame of this thread, innermost first."""
    frame: FrameType | None = sys._getframe(1)
    while frame is not None:
        yield frame
        frame = frame.f_back
