"""Source as highlighted lines, in which stretches can be marked."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

from markupsafe import Markup
from pygments.lexers.python import PythonLexer
from pygments.token import Comment, Keyword, Name, Number, Operator, String, is_token_subtype

from rewriter.encoding import decode
from rewriter.notebook import is_notebook
from rewriter.notebook_json import NotebookJson
from service.web.view.text import showable

_MAX_HIGHLIGHTED_CHARACTERS = 300_000
_MAX_LINE_CHARACTERS = 2_000
_TOKEN_CLASSES = (
    (Comment, "t-comment"),
    (String, "t-string"),
    (Number, "t-number"),
    (Keyword, "t-keyword"),
    (Operator.Word, "t-keyword"),
    (Name.Function, "t-name"),
    (Name.Class, "t-name"),
    (Name.Decorator, "t-name"),
    (Name.Builtin, "t-name"),
)


@dataclass(frozen=True)
class Mark:
    start: int  # from 0
    end: int
    style: str


class Listing:
    """A file, or one cell of a notebook."""

    def __init__(self, text: str, is_python: bool = True) -> None:
        self.lines = [showable(line) for line in re.split(r"\r\n|\r|\n", text)]
        if not self.lines[-1]:
            self.lines.pop()
        self._is_highlighted = is_python and len(text) <= _MAX_HIGHLIGHTED_CHARACTERS

    def html(self, index: int, marks: Sequence[Mark] = (), indent: int = 0) -> Markup:
        """The line at `index`, less its first `indent` characters. Where marks overlap, the narrowest shows."""
        line = self.lines[index]
        shown = range(indent, min(len(line), _MAX_LINE_CHARACTERS))
        narrowest_first = sorted(marks, key=lambda mark: mark.end - mark.start)

        def style_at(column: int) -> str:
            return next((mark.style for mark in narrowest_first if mark.start <= column < mark.end), "")

        pieces = [
            _wrapped("mark", style, self._tokens(index, columns))
            for style, columns in itertools.groupby(shown, style_at)
        ]
        return Markup().join(pieces) + ("…" if len(line) > _MAX_LINE_CHARACTERS else "")

    def _tokens(self, index: int, columns: Iterable[int]) -> Markup:
        line = self.lines[index]
        classes = self._classes[index] if self._is_highlighted else [""] * len(line)
        return Markup().join(
            _wrapped("span", style, "".join(line[column] for column in run))
            for style, run in itertools.groupby(columns, classes.__getitem__)
        )

    @cached_property
    def _classes(self) -> list[list[str]]:
        """For each character. The whole text is read, since a string may span lines."""
        rows: list[list[str]] = [[]]
        for _, kind, text in PythonLexer().get_tokens_unprocessed("\n".join(self.lines) + "\n"):
            style = next((style for family, style in _TOKEN_CLASSES if is_token_subtype(kind, family)), "")
            first, *others = text.split("\n")
            rows[-1] += [style] * len(first)
            rows += [[style] * len(other) for other in others]
        return rows


def listings_of(path: str, content: bytes | None) -> dict[int | None, Listing]:
    """By cell for a notebook. Any other file is one listing, under None."""
    if content and is_notebook(path):
        try:
            return {cell.number: Listing("".join(cell.lines)) for cell in NotebookJson(content).cells}
        except (ValueError, RecursionError):
            pass  # it is shown as the text that it is
    return {None: Listing(decode(content or b""), is_python=path.lower().endswith(".py"))}


def common_indent(lines: Iterable[str]) -> int:
    return min((len(line) - len(line.lstrip()) for line in lines if line.strip()), default=0)


def unit_name(path: str, cell: int | None) -> str:
    return path if cell is None else f"{path}, cell {cell}"


def _wrapped(tag: str, style: str, content: str) -> Markup:
    return Markup('<{0} class="{1}">{2}</{0}>').format(tag, style, content) if style else Markup().join([content])
