"""Tests such as `step % 1000 == 0` hold the second time that they are made, so that a short run enters their branch."""

from __future__ import annotations

import ast
import builtins
from collections import Counter

_DUE = "gradmend_is_due"


class Hurrying(ast.NodeTransformer):
    def __init__(self, places: list[list[object]]) -> None:
        """A place is a test's path, line and offset."""
        self._places = [tuple(place) for place in places]
        self._path = ""
        self._times: Counter[int] = Counter()

    def change(self, tree: ast.Module, path: str) -> None:
        if any(place[0] == path for place in self._places):
            self._path = path
            vars(builtins)[_DUE] = self._is_due
            ast.fix_missing_locations(self.visit(tree))

    def visit_Compare(self, node: ast.expr) -> ast.expr:
        if (place := (self._path, node.lineno, node.col_offset)) not in self._places:
            return node
        due = ast.Call(ast.Name(_DUE, ast.Load()), [ast.Constant(self._places.index(place))], [])
        return ast.copy_location(ast.BoolOp(ast.Or(), [due, node]), node)

    def visit_UnaryOp(self, node: ast.expr) -> ast.expr:
        return self.visit_Compare(node)

    def _is_due(self, number: int) -> bool:
        self._times[number] += 1
        return self._times[number] == 2
