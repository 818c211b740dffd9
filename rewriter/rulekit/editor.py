"""Edits, asked for in terms of `ast` nodes and made with libcst. Edits inside one another compose."""

from __future__ import annotations

import ast
import functools
import re
from collections.abc import Callable, Sequence
from typing import Any

import libcst as cst

from rewriter.document import Document, Spot
from rewriter.draft import Draft, commented
from rewriter.rulekit import shaping
from rewriter.rulekit.source_file import SourceFile
from rewriter.rulekit.twins import CannotEdit, Twins
from rewriter.syntax import with_keyword


class Editor:
    """Records one finding's edit. Any method may raise `CannotEdit`, and the finding is then only reported."""

    def __init__(self, file: SourceFile, document: Document, twins: Twins) -> None:
        self.file, self.document, self._twins = file, document, twins
        self.touched: list[cst.CSTNode] = []
        self.rebuilt: list[tuple[cst.CSTNode, list[cst.CSTNode]]] = []  # a node, and the parts of it that survive
        self.imports: list[str] = []
        self._steps: list[tuple[int, Callable[[Draft], object]]] = []

    def spot(self, node: ast.AST) -> Spot:
        return Spot(self.document, self._twins.of(node))

    def change(self, node: ast.AST, how: Callable[[Any], Any]) -> None:
        """Replace the libcst twin of the node by `how(twin)`. The twin already holds any edit made inside it."""
        spot = self.spot(node)
        self.touched.append(spot.node)
        self._steps.append((0, lambda draft: draft.change(spot, how)))

    def with_draft(self, node: ast.AST, how: Callable[[Draft, Spot], object]) -> None:
        """For what no other method does. Other edits inside the node wait for the next pass."""
        spot = self.spot(node)
        self.touched.append(spot.node)
        self.rebuilt.append((spot.node, []))
        self._steps.append((0, lambda draft: how(draft, spot)))

    def replace(self, node: ast.expr, template: str, *parts: ast.expr) -> None:
        """`template` is an expression in which `{0}`, `{1}` stand for `parts`. Parentheses are added where needed.

        Each part lies inside the node, or is the node itself: `replace(node, "{0}.item()", node)`.
        """
        spot, twins = self.spot(node), [self._twins.of(part) for part in parts]
        shape = shaping.parse_template(template, len(parts))
        is_operand = shaping.is_operand(spot)
        span = self.file.span(node)
        before, after = (
            self.file.lines[span.line - 1][: span.column],
            self.file.lines[span.end_line - 1][span.end_column :],
        )
        is_glued = bool(re.search(r"\w\([( ]*$", before) or re.match(r"[) ]*\)\w", after))
        wraps = spot.node in twins
        if not wraps:
            if shaping.comments_in(shaping.bare(spot.node)) > sum(map(shaping.comments_in, twins)):
                raise CannotEdit("a comment inside it would be lost")
            self.rebuilt.append((spot.node, twins))
        self.touched.append(spot.node)
        latest: dict[cst.CSTNode, Any] = {twin: twin for twin in twins}

        def build(updated: Any) -> Any:
            values = [shaping.bare(updated) if twin is spot.node else latest[twin] for twin in twins]
            return shaping.fill(shape, values, updated, is_operand, is_glued)

        def keep(twin: cst.CSTNode) -> Callable[[Any], Any]:
            return lambda updated: latest.update({twin: updated}) or updated

        self._steps.append((2 if wraps else 1, lambda draft: draft.change(spot, build)))
        inner = [twin for twin in twins if twin is not spot.node]
        self._steps.append((3, lambda draft: [draft.change(spot.at(twin), keep(twin)) for twin in inner]))

    def rename(self, attribute: ast.Attribute, name: str) -> None:
        self.change(attribute, lambda twin: twin.with_changes(attr=cst.Name(name)))

    def set_keyword(self, call: ast.Call, name: str, code: str) -> None:
        self.change(call, lambda twin: with_keyword(shaping.ready_for_more(twin), name, code))

    def name_argument(self, argument: ast.expr | ast.keyword, name: str) -> None:
        """Give a positional argument a keyword, or a keyword argument another one."""
        spot = self._argument(argument)
        self.touched.append(spot.node)
        self._steps.append((0, lambda draft: draft.change(spot, lambda arg: shaping.named(arg, name))))

    def name_arguments(self, arguments: Sequence[ast.expr], names: Sequence[str]) -> None:
        for argument, name in zip(arguments, names, strict=False):
            self.name_argument(argument, name)

    def drop_argument(self, argument: ast.expr | ast.keyword) -> None:
        spot = self._argument(argument)
        call = self.document.parent(spot.node)
        assert call is not None
        self.touched += [spot.node, call]
        self.rebuilt.append((spot.node, []))
        self._steps.append((1, lambda draft: draft.change(spot, shaping.marked_for_removal)))
        self._steps.append((-1, lambda draft: draft.change(spot.at(call), shaping.without_marked)))

    def insert_before(self, statement: ast.stmt, code: str) -> None:
        spot, new = self._line(statement), cst.parse_module(code).body
        self._steps.append((0, lambda draft: draft.insert_before(spot, new)))

    def insert_after(self, statement: ast.stmt, code: str) -> None:
        spot, new = self._line(statement), cst.parse_module(code).body
        self._steps.append((0, lambda draft: draft.insert_after(spot, new)))

    def remove(self, statement: ast.stmt) -> None:
        spot = self._line(statement)
        self.rebuilt.append((spot.node, []))
        self._steps.append((0, lambda draft: draft.remove(spot)))

    def replace_import(
        self, statement: ast.Import | ast.ImportFrom, alias: ast.alias, code: str, also: Sequence[ast.alias] = ()
    ) -> None:
        """Take a name out of an import, and `also` those, and bind them by the statements in `code`."""
        spot, new = self._line(statement), cst.parse_module(code).body
        indices = sorted({statement.names.index(each) for each in (alias, *also)}, reverse=True)
        if len(statement.names) > len(indices):
            self.change(statement, lambda twin: functools.reduce(shaping.without_import, indices, twin))
            self.rebuilt.append((spot.node, []))  # one edit a pass, or the statement could end up with no name
            self._steps.append((0, lambda draft: draft.insert_after(spot, new)))
        elif isinstance(first := new[0], cst.SimpleStatementLine):
            self.change(statement, lambda _: first.body[0])
            self.rebuilt += [(spot.node, [])] if also else []
            self._steps.append((0, lambda draft: draft.insert_after(spot, new[1:])))
        else:
            self._steps.append((0, lambda draft: draft.insert_before(spot, new).remove(spot)))

    def enclose(self, statements: list[ast.stmt], manager: str) -> None:
        """Put neighbouring statements under `with manager:`."""
        *leading, last = [self._line(each) for each in statements]
        body: list[Any] = []

        def close(statement: Any) -> cst.With:
            first, *rest = [*body, statement]
            block = cst.IndentedBlock([first.with_changes(leading_lines=()), *map(shaping.without_padding, rest)])
            return cst.With([cst.WithItem(cst.parse_expression(manager))], block, leading_lines=first.leading_lines)

        def collect(statement: Any) -> Any:
            body.append(statement)
            return statement.with_changes(leading_lines=())  # or the draft would hand its blank lines on

        def step(draft: Draft) -> None:
            for spot in leading:
                draft.change(spot, collect).remove(spot)
            draft.change(last, close)

        self.rebuilt += [(spot.node, list(spot.node.children)) for spot in (*leading, last)]
        self._steps.append((2, step))

    def comment(self, node: ast.AST, text: str) -> None:
        spot = self.spot(node)
        line, indent = spot.at(spot.statement), self.document.span(spot.statement).column
        self._steps.append((1, lambda draft: draft.change(line, lambda twin: commented(twin, text, indent))))

    def name(self, dotted: str, at: ast.AST) -> str:
        """How to spell `torch.div` or `builtins.float` at a node. Its package is imported if it has to be."""
        names = self.file.names
        package, _, rest = dotted.partition(".")
        if package == "builtins":
            if names.meaning(rest, at) != dotted:
                raise CannotEdit(f"`{rest}` means something else here")
            return rest
        if dotted.startswith("collections.abc") and "import collections.abc" not in self.file.text:
            if names.bindings(package, at) and names.meaning(package, at) != package:
                raise CannotEdit(f"`{package}` means something else here")
            self.imports.append("collections.abc")  # importing the package does not load it
            return dotted
        spellings = []
        for alias in self.file.nodes(ast.alias):
            local = alias.asname or alias.name.partition(".")[0]
            meaning = names.meaning(local, at) if alias in names.bindings(local, at) else None
            if meaning and f"{dotted}.".startswith(f"{meaning}.") and self._precedes(alias, at):
                spellings.append(local + dotted.removeprefix(meaning))
        if spellings:
            return min(spellings, key=len)
        if names.bindings(package, at) and names.meaning(package, at) != package:
            raise CannotEdit(f"`{package}` means something else here")
        self.imports.append(package)
        return dotted

    def steps(self) -> list[tuple[int, Callable[[Draft], object]]]:
        """What to tell a draft, each with its rank: on one node, lower ranks must come first."""
        return self._steps

    def _precedes(self, alias: ast.alias, at: Any) -> bool:
        """Whether the import has surely run by the time that the node does."""
        block = self.file.parent(self.file.statement(alias))
        return alias.lineno <= at.lineno and any(each is block for each in self.file.ancestors(at))

    def _argument(self, argument: ast.expr | ast.keyword) -> Spot:
        spot = self.spot(argument.value if isinstance(argument, ast.keyword) else argument)
        parent = self.document.parent(spot.node)
        if not isinstance(parent, cst.Arg):
            raise CannotEdit("it is not an argument")
        return spot.at(parent)

    def _line(self, statement: ast.stmt) -> Spot:
        spot = self.spot(statement)
        line = spot.statement
        if line is not spot.node and not (isinstance(line, cst.SimpleStatementLine) and len(line.body) == 1):
            raise CannotEdit("the statement shares its line with another")
        self.touched.append(line)
        return spot.at(line)
