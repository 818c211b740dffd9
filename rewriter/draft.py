"""Edits being put together, and the proposal that they make."""

from __future__ import annotations

import io
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import libcst as cst

from rewriter.document import Document, Spot
from rewriter.spans import Span

LINE_LENGTH = 110


@dataclass(frozen=True)
class Proposal:
    rule: str
    place: Span
    explanation: str
    files: dict[str, bytes]


class Draft:
    def __init__(self) -> None:
        self._editors: dict[Document, _Editor] = defaultdict(_Editor)

    def change(self, spot: Spot, how: Callable[[Any], Any]) -> Draft:
        """Replace the node by `how(node)`. The argument already holds any edit made inside the node."""
        self._editors[spot.document].changes[spot.node].append(how)
        return self

    def comment(self, spot: Spot, text: str) -> Draft:
        """Say why, on the statement that holds the node."""
        indent = spot.document.span(spot.statement).column
        return self.change(spot.at(spot.statement), lambda statement: commented(statement, text, indent))

    def insert_before(self, spot: Spot, statements: Sequence[cst.BaseStatement]) -> Draft:
        self._editors[spot.document].before[spot.statement] += statements
        return self

    def insert_after(self, spot: Spot, statements: Sequence[cst.BaseStatement]) -> Draft:
        self._editors[spot.document].after[spot.statement] += statements
        return self

    def remove(self, spot: Spot) -> Draft:
        self._editors[spot.document].removed.add(spot.statement)
        return self

    def propose(self, rule: str, place: Spot, explanation: str) -> Proposal:
        files = {
            document.path: _keeping_quirks(document, document.module.visit(editor).bytes)
            for document, editor in self._editors.items()
        }
        return Proposal(rule, place.span, explanation, files)


def commented(statement: Any, text: str, indent: int = 8) -> Any:
    """At the end of the line if there is room, else on a line above."""
    comment = cst.Comment(f"# {text}")
    if comment.value in cst.Module([statement]).code:
        return statement
    if isinstance(statement, cst.SimpleStatementLine) and statement.trailing_whitespace.comment is None:
        code = cst.Module([statement.with_changes(leading_lines=())]).code.rstrip()
        if "\n" not in code and indent + len(code) + len(comment.value) + 2 <= LINE_LENGTH:
            ending = statement.trailing_whitespace.with_changes(whitespace=cst.SimpleWhitespace("  "), comment=comment)
            return statement.with_changes(trailing_whitespace=ending)
    return statement.with_changes(leading_lines=[*statement.leading_lines, cst.EmptyLine(comment=comment)])


def carried(statement: Any) -> Any:
    """A statement as it is moved: with its comments, without the blank lines above it."""
    return statement.with_changes(leading_lines=[line for line in statement.leading_lines if line.comment])


def copied(statement: Any) -> Any:
    """A statement as it is repeated: its comments stay with the first."""
    if isinstance(statement, cst.SimpleStatementLine):
        statement = statement.with_changes(trailing_whitespace=cst.TrailingWhitespace())
    return statement.with_changes(leading_lines=())


class _Editor(cst.CSTTransformer):
    def __init__(self) -> None:
        super().__init__()
        self.changes: dict[cst.CSTNode, list[Callable[[Any], Any]]] = defaultdict(list)
        self.before: dict[cst.CSTNode, list[Any]] = defaultdict(list)
        self.after: dict[cst.CSTNode, list[Any]] = defaultdict(list)
        self.removed: set[cst.CSTNode] = set()

    def on_leave(self, original_node: Any, updated_node: Any) -> Any:
        if isinstance(original_node, cst.IndentedBlock | cst.Module):
            updated_node = updated_node.with_changes(body=self._rearranged(original_node.body, updated_node.body))
        for how in self.changes.get(original_node, ()):
            updated_node = how(updated_node)
        return updated_node

    def _rearranged(self, originals: Sequence[Any], updated: Sequence[Any]) -> list[Any]:
        body: list[Any] = []
        gap: list[cst.EmptyLine] = []  # blank lines above a removed statement still part its neighbours
        for original, statement in zip(originals, updated, strict=True):
            before = list(self.before.get(original, ()))
            if original in self.removed:
                gap = gap or [line for line in statement.leading_lines if not line.comment]
                group = [*before, *self.after.get(original, ())]
            else:
                if before:  # a heading stays on top of its paragraph
                    before[0] = before[0].with_changes(
                        leading_lines=[*statement.leading_lines, *before[0].leading_lines]
                    )
                    is_definition = isinstance(before[-1], cst.FunctionDef | cst.ClassDef)
                    statement = statement.with_changes(leading_lines=[cst.EmptyLine(indent=False)] * 2 * is_definition)
                group = [*before, statement, *self.after.get(original, ())]
            if group and gap:
                if all(line.comment for line in group[0].leading_lines):
                    group[0] = group[0].with_changes(leading_lines=[*gap, *group[0].leading_lines])
                gap = []
            body += group
        return body


def _keeping_quirks(document: Document, edited: bytes) -> bytes:
    """libcst tidies a few odd spellings, such as `except E :`. Put back those on lines that no edit touched."""
    if (tidied := document.module.bytes) == document.data:
        return edited
    pairs = zip(io.BytesIO(tidied).readlines(), io.BytesIO(document.data).readlines(), strict=False)
    spellings: dict[bytes, list[bytes]] = defaultdict(list)
    for line, original in pairs:
        spellings[line].append(original)
    return b"".join(spellings[line].pop(0) if spellings[line] else line for line in io.BytesIO(edited).readlines())
