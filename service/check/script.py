"""A file on disk as the Python 3 that the rules read, and the way back to places and bytes in the file."""

from __future__ import annotations

import contextlib
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from rewriter.legacy_syntax import PRINT_TO_FILE, translate_or_refuse
from rewriter.rulekit import SourceFile
from rewriter.rulekit.source_file import UNPARSABLE
from rewriter.sources import Sources
from rewriter.spans import Span
from rewriter.translation import Change, Unreadable
from service.whole_files import replace_content

if TYPE_CHECKING:
    from rewriter.notebook import Notebook

_MOST_BYTES = 4 * 1024 * 1024  # of code: a syntax tree can take hundreds of times the size of its source


class Place(NamedTuple):
    """Lines and columns count from 1, in characters, and the end is exclusive. In a notebook, lines are a cell's."""

    path: str
    cell: int | None = None
    line: int = 1
    column: int = 1
    end_line: int = 1
    end_column: int = 1


class Script:
    """Raises Unreadable."""

    def __init__(self, path: Path, name: str) -> None:
        self.path, self.name = path, name
        try:
            self._code = path.read_bytes()
        except OSError as error:
            raise Unreadable("unreadable", f"cannot be read: {error.strerror}.") from error
        self._notebook: Notebook | None = None
        if path.suffix == ".ipynb":
            from rewriter import notebook

            self._notebook = notebook.Notebook(self._code)
            self._code = self._notebook.script
        if len(self._code) > _MOST_BYTES:
            raise Unreadable("too_large", f"is over {_MOST_BYTES >> 20} MB of source.")
        self.changes: tuple[Change, ...] = ()
        self.is_python2 = bool(self._notebook and self._notebook.is_python2)
        self.file = self._parse()

    def place(self, span: Span, *, is_translated: bool = True) -> Place:
        if is_translated and self.changes:
            span = self._sources(self.file.data).locate(span, self._sources(self._code))
        cell, line = self._notebook.locate(span.line) if self._notebook else (None, span.line)
        return Place(self.name, cell, line, span.column + 1, line + span.end_line - span.line, span.end_column + 1)

    def saved_line(self, span: Span, *, is_translated: bool = True) -> str:
        if not self.changes:
            return self.file.lines[span.line - 1]
        saved = self._sources(self._code)
        return saved.line(
            self.name, (self._sources(self.file.data).locate(span, saved) if is_translated else span).line
        )

    def write(self, code: bytes) -> None:
        data = self._notebook.with_script(code) if self._notebook else code
        try:
            replace_content(self.path, data)
        except OSError as error:
            raise Unreadable("unwritable", f"cannot be written: {error.strerror}.") from error

    def _sources(self, data: bytes) -> Sources:
        return Sources(self.path.parent, {self.name: data})

    def _parse(self) -> SourceFile:
        if not PRINT_TO_FILE.search(self._code):
            with contextlib.suppress(*UNPARSABLE):
                return SourceFile(self.name, self._code)
        data = self._code
        if translation := translate_or_refuse(self._code, self.name):
            data, self.changes = translation.data, translation.changes
            self.is_python2 |= translation.is_python2
        try:
            return SourceFile(self.name, data)
        except UNPARSABLE as error:
            raise Unreadable("not_python", f"is not Python source: {error}.") from error
