"""Draws in the limit of a branch such as `if h.norm() > 25: h *= 25 / h.norm()`, so that a short run passes it.

The branch sees the new limit too. Forced without that, its write would change nothing, and no check could fail.
"""

from __future__ import annotations

import ast
import builtins
import math
from typing import Any

import torch

from ..tensors import Unwatched
from .hooks import Note

MARGIN = 0.1  # of the first value seen

_MEASURE, _LIMIT = "gradmend_measure", "gradmend_limit"


class Limits:
    def __init__(self, limits: list[list[str]], note: Note) -> None:
        """Each is a path, the code of a comparison, and that of the side which is its limit."""
        self._limits = {(path, code): limit for path, code, limit in limits}
        self._drawn_in: dict[str, float] = {}
        self._note = note

    def change(self, tree: ast.Module, path: str) -> None:
        if not any(each == path for each, _ in self._limits):
            return
        vars(builtins).update({_MEASURE: self._measure, _LIMIT: self._limit})
        for branch in [node for node in ast.walk(tree) if isinstance(node, ast.If)]:
            for test in [node for node in ast.walk(branch.test) if isinstance(node, ast.Compare)]:
                if limit := self._limits.get((path, ast.unparse(test))):
                    _rewrite(branch, test, limit, path)
        ast.fix_missing_locations(tree)

    def _measure(self, key: str, said: str, is_upper: bool, value: Any, limit: Any) -> bool:
        if key not in self._drawn_in and torch.is_grad_enabled() and (first := _extreme(value, is_upper)):
            # Rounded, so that two versions of a script agree on it.
            self._drawn_in[key] = float(f"{first + abs(first) * (-MARGIN if is_upper else MARGIN):.2g}")
            self._note(f"limit:{key}", f"The limit of {said} was drawn in, so that the run passed it.")
        limit = self._limit(key, limit)
        return value > limit if is_upper else value < limit  # type: ignore[no-any-return]

    def _limit(self, key: str, given: Any) -> Any:
        return self._drawn_in.get(key, given)


def _extreme(value: object, is_upper: bool) -> float:
    """0 for what is no measure, such as a count."""
    if isinstance(value, torch.Tensor) and value.is_floating_point() and value.numel():
        with Unwatched(), torch.no_grad():
            value = float(value.max() if is_upper else value.min())
    is_a_measure = isinstance(value, float) or type(value).__name__ == "float32"
    return float(value) if is_a_measure and math.isfinite(value) else 0  # type: ignore[arg-type]


def _rewrite(branch: ast.If, test: ast.Compare, limit: str, path: str) -> None:
    def is_the_limit(node: ast.AST) -> bool:
        is_read = isinstance(node, ast.expr) and not isinstance(getattr(node, "ctx", None), ast.Store | ast.Del)
        return is_read and ast.unparse(node) == limit

    uses = [node for statement in branch.body for node in ast.walk(statement) if is_the_limit(node)]
    # With the count in the key, a patch that reads the limit elsewhere is noticed.
    code = ast.unparse(test)
    key = ast.Constant(f"{path}:{code}:{len(uses)}")
    sides, is_upper = [test.left, test.comparators[0]], isinstance(test.ops[0], ast.Gt | ast.GtE)
    if is_the_limit(sides[0]):
        sides, is_upper = sides[::-1], not is_upper
    calls: dict[ast.AST, ast.expr] = {use: _call(_LIMIT, key, use) for use in uses}
    calls[test] = _call(_MEASURE, key, ast.Constant(f"`{code}` in {path}"), ast.Constant(is_upper), *sides)

    class Replacing(ast.NodeTransformer):
        def visit(self, node: ast.AST) -> Any:
            return ast.copy_location(calls[node], node) if node in calls else self.generic_visit(node)

    Replacing().visit(branch)


def _call(name: str, *arguments: Any) -> ast.expr:
    return ast.Call(ast.Name(name, ast.Load()), list(arguments), [])
