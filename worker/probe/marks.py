"""Puts calls into the project's syntax trees that tell which lines run, and which errors are caught.

A trace function would do the same, but slow all of torch's Python code. No node moves, so sites stay as they are.
"""

from __future__ import annotations

import ast
from typing import TypeVar

RAN = "__gradmend_ran__"
CAUGHT = "__gradmend_caught__"

_BLOCKS = ("body", "orelse", "finalbody")
_UNEVALUATED = ("annotation", "returns", "pattern", "type_params")
_COMPILED_BY_OTHERS = ("jit", "vectorize")  # Numba refuses a call that it does not know

_Node = TypeVar("_Node", bound=ast.AST)


class Marks:
    def __init__(self) -> None:
        self.lines: list[tuple[str, set[int]]] = []  # by mark: its file, and the lines that it stands for
        self._path = ""

    def add_to(self, tree: ast.Module, path: str) -> None:
        self._path = path
        tree.body = self._block(tree.body)

    def _block(self, statements: list[ast.stmt]) -> list[ast.stmt]:
        marked: list[ast.stmt] = []
        for statement in statements:
            if _is_future(statement) or (not marked and _is_docstring(statement)):  # they must stay first
                marked.append(statement)
                continue
            call, lines = self._mark(statement)
            self._within(statement, statement.lineno, lines)
            marked += [_at(ast.Expr(call), statement), statement]
        return marked

    def _mark(self, node: ast.stmt | ast.expr) -> tuple[ast.expr, set[int]]:
        self.lines.append((self._path, lines := {node.lineno}))
        return _call(RAN, node, _at(ast.Constant(len(self.lines) - 1), node)), lines

    def _within(self, node: ast.AST, line: int, lines: set[int]) -> None:
        """`lines` are those of the mark that comes just before `node` runs, on `line`."""
        for field, value in ast.iter_fields(node):
            if field in _BLOCKS and isinstance(value, list):
                if not is_compiled_by_others(node):
                    setattr(node, field, self._block(value))
            elif isinstance(value, list):
                value[:] = [self._part(node, each, line, lines) for each in value]
            elif field not in _UNEVALUATED:
                setattr(node, field, self._part(node, value, line, lines))
        if isinstance(node, ast.ExceptHandler):
            node.body.insert(0, _at(ast.Expr(_call(CAUGHT, node)), node))
        elif isinstance(node, ast.With | ast.AsyncWith):  # its manager may swallow the error
            passing_on: list[ast.stmt] = [_at(ast.Expr(_call(CAUGHT, node)), node), _at(ast.Raise(), node)]
            node.body = [_at(ast.Try(node.body, [_at(ast.ExceptHandler(None, None, passing_on), node)], [], []), node)]

    def _part(self, parent: ast.AST, node: object, line: int, lines: set[int]) -> object:
        """What starts on a line of its own gets a mark of its own, if the run might not get to it."""
        if not isinstance(node, ast.AST) or isinstance(node, ast.JoinedStr):
            return node
        if isinstance(node, ast.expr):
            is_optional = isinstance(parent, ast.IfExp | ast.BoolOp | ast.Lambda)
            if node.lineno != line and (is_optional or isinstance(node, ast.Call)):
                call, lines = self._mark(node)
                self._within(node, node.lineno, lines)
                return _at(ast.BoolOp(ast.Or(), [call, node]), node)
            lines.add(node.lineno)
        self._within(node, line, lines)
        return node


def _call(name: str, place: ast.AST, *args: ast.expr) -> ast.expr:
    return _at(ast.Call(_at(ast.Name(name, ast.Load()), place), list(args), []), place)


def _at(node: _Node, place: ast.AST) -> _Node:
    return ast.copy_location(node, place)


def _is_docstring(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.Expr) and isinstance(getattr(statement.value, "value", None), str)


def _is_future(statement: ast.stmt) -> bool:
    return isinstance(statement, ast.ImportFrom) and statement.module == "__future__"


def is_compiled_by_others(node: ast.AST) -> bool:
    decorators = node.decorator_list if isinstance(node, ast.FunctionDef) else ()
    return any(word in ast.unparse(each) for each in decorators for word in _COMPILED_BY_OTHERS)
