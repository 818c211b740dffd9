"""One file as a syntax tree, and ways to find one's way around it."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import cast

import libcst as cst
from libcst.metadata import CodeRange, MetadataWrapper, PositionProvider

from rewriter.depth import refuse_if_too_deep
from rewriter.indentation import nested
from rewriter.sources import Sources
from rewriter.spans import Span, Stack
from rewriter.translation import Unreadable, parse

_LINES_READ_AHEAD = 400
_SCOPES = (cst.FunctionDef, cst.ClassDef, cst.Module)
_RUNNABLE = (cst.BaseExpression, cst.AugAssign)


class Document:
    def __init__(self, path: str, data: bytes) -> None:
        self._tree = parse(data)
        refuse_if_too_deep(self._tree, data)
        self.path, self.data = path, data
        try:
            self.module = cst.parse_module(data)
        except cst.ParserSyntaxError:
            self.module = cst.parse_module(nested(data))  # a draft puts back each line that it does not edit

    @property
    def nodes(self) -> Iterator[cst.CSTNode]:
        return iter(self._ranges)

    def span(self, node: cst.CSTNode) -> Span:
        where = self._ranges[node]
        return Span(self.path, where.start.line, where.start.column, where.end.line, where.end.column)

    def code(self, node: cst.CSTNode) -> str:
        return self.module.code_for_node(node)

    def parent(self, node: cst.CSTNode) -> cst.CSTNode | None:
        return self._parents.get(node)

    def ancestry(self, node: cst.CSTNode) -> Iterator[cst.CSTNode]:
        """The node itself, then each node around it."""
        current: cst.CSTNode | None = node
        while current is not None:
            yield current
            current = self._parents.get(current)

    def contains(self, outer: cst.CSTNode, inner: cst.CSTNode) -> bool:
        return any(node is outer for node in self.ancestry(inner))

    def node_at(self, span: Span) -> cst.CSTNode | None:
        """The node that Python was running at `span`."""
        around = [node for node in self._by_end.get((span.end_line, span.end_column), ()) if self._covers(node, span)]
        # For a method call over several lines, Python starts the span at the method's name.
        runnable = [node for node in around if isinstance(node, _RUNNABLE)]
        if runnable or around:
            return max(runnable or around, key=lambda node: self.span(node)[1:3])
        return self.statement_on(span.line)

    def statement_on(self, line: int) -> cst.BaseStatement | None:
        """The innermost statement that takes in the line."""
        found = [each for each in self._statements if self.span(each).line <= line <= self.span(each).end_line]
        return max(found, key=lambda each: self.span(each)[1:3], default=None)

    def statements_around(self, node: cst.CSTNode) -> list[cst.BaseStatement]:
        """The statements that hold the node, innermost first, up to its function."""
        found: list[cst.BaseStatement] = []
        for each in self.ancestry(node):
            if found and isinstance(each, _SCOPES):
                break
            if isinstance(each, cst.BaseStatement) and isinstance(self.parent(each), cst.IndentedBlock | cst.Module):
                found.append(each)
        return found

    def siblings(self, statement: cst.BaseStatement) -> Sequence[cst.BaseStatement]:
        block = self.parent(statement)
        assert isinstance(block, cst.IndentedBlock | cst.Module)
        return block.body

    def scope(self, node: cst.CSTNode) -> cst.CSTNode:
        return next(each for each in self.ancestry(node) if isinstance(each, _SCOPES) and each is not node)

    def statements_in(self, scope: cst.CSTNode) -> list[cst.BaseStatement]:
        """Every statement of a function or module, at any depth, in order."""
        return [each for each in self._statements if self.scope(each) is scope]

    @functools.cached_property
    def imports(self) -> dict[str, str]:
        """The dotted name behind each name that an import binds."""
        bound = {}
        for node in ast.walk(self._tree):
            for alias in node.names if isinstance(node, ast.Import | ast.ImportFrom) else ():
                if isinstance(node, ast.ImportFrom):
                    bound[alias.asname or alias.name] = f"{'.' * node.level}{node.module or ''}.{alias.name}"
                else:
                    top = alias.name.partition(".")[0]
                    bound[alias.asname or top] = alias.name if alias.asname else top
        return bound

    def _covers(self, node: cst.CSTNode, span: Span) -> bool:
        return self.span(node)[1:3] <= span[1:3]

    @functools.cached_property
    def _ranges(self) -> Mapping[cst.CSTNode, CodeRange]:
        return MetadataWrapper(self.module, unsafe_skip_copy=True).resolve(PositionProvider)

    @functools.cached_property
    def _parents(self) -> dict[cst.CSTNode, cst.CSTNode]:
        parents, pending = {}, [cast(cst.CSTNode, self.module)]
        while pending:
            for child in (children := (node := pending.pop()).children):
                parents[child] = node
            pending += children
        return parents

    @functools.cached_property
    def _by_end(self) -> dict[tuple[int, int], list[cst.CSTNode]]:
        nodes: dict[tuple[int, int], list[cst.CSTNode]] = {}
        for node, where in self._ranges.items():
            if isinstance(node, (*_RUNNABLE, cst.BaseSmallStatement, cst.BaseCompoundStatement)):
                nodes.setdefault((where.end.line, where.end.column), []).append(node)
        return nodes

    @functools.cached_property
    def _statements(self) -> list[cst.BaseStatement]:
        blocks = [node for node in self._ranges if isinstance(node, cst.IndentedBlock | cst.Module)]
        return sorted((each for block in blocks for each in block.body), key=self.span)


@dataclass(frozen=True)
class Spot:
    """A node, in its file."""

    document: Document
    node: cst.CSTNode

    @property
    def span(self) -> Span:
        return self.document.span(self.node)

    @property
    def statement(self) -> cst.BaseStatement:
        return self.document.statements_around(self.node)[0]

    @property
    def scope(self) -> cst.CSTNode:
        return self.document.scope(self.statement)

    def at(self, node: cst.CSTNode) -> Spot:
        return Spot(self.document, node)

    def preceding(self) -> list[Spot]:
        """The statements of its function that lead up to it. Other branches of an `if` round it are not among them."""
        return [each for each in self._beside() if each.span < self.span]

    def following(self) -> list[Spot]:
        return [each for each in self._beside() if each.span > self.span]

    def _beside(self) -> list[Spot]:
        around = self.document.statements_around(self.node)
        return [self.at(each) for outer in around for each in self.document.siblings(outer) if each is not outer]


@functools.lru_cache(maxsize=32)
def _parse(path: str, data: bytes) -> Document | None:
    try:
        return Document(path, data)
    except (Unreadable, SyntaxError, ValueError, RecursionError, MemoryError, cst.ParserSyntaxError):
        return None


def open_document(sources: Sources, path: str) -> Document | None:
    """None if the file is missing, or libcst cannot read it."""
    data = sources.read(path)
    return None if data is None else _parse(path, data)


def read_ahead(sources: Sources, paths: Sequence[str]) -> None:
    """Does the slow part of opening these files, so that it is done when an edit needs them."""
    for path in paths:
        if len(sources.lines(path)) <= _LINES_READ_AHEAD and (document := open_document(sources, path)):
            document.statements_in(document.module)


def spot_at(sources: Sources, span: Span) -> Spot | None:
    document = open_document(sources, span.path)
    node = document and document.node_at(span)
    return Spot(document, node) if document and node else None


def spots_outwards(sources: Sources, stack: Stack, most: int = 3) -> list[Spot]:
    """The innermost frames of a stack, innermost first."""
    return [spot for span in reversed(stack[-most:]) if (spot := spot_at(sources, span))]
