"""A quick look, with `ast`, for lines that a run should have reached, and for lines that may hide a fault."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import Literal, NamedTuple

from rewriter.sources import Sources
from rewriter.translation import Unreadable, parse

Kind = Literal["backward", "step", "write", "retain", "handler"]
BACKWARD_NAMES = ("backward", "manual_backward")  # the second is Lightning's
_HARMLESS = ("requires_grad_", "detach_", "share_memory_")


class Sighting(NamedTuple):
    kind: Kind
    path: str
    line: int


def survey(sources: Sources, path: str) -> list[Sighting]:
    try:
        tree = parse(sources.read(path) or b"")
    except Unreadable:
        return []
    found = {Sighting(kind, path, _first_line(node)) for node in ast.walk(tree) for kind in _kinds(node)}
    return sorted(found, key=lambda sighting: (sighting.line, sighting.kind))


def _first_line(node: ast.AST) -> int:
    return node.body[-1].lineno if isinstance(node, ast.ExceptHandler) else getattr(node, "lineno", 0)


def _kinds(node: ast.AST) -> Iterator[Kind]:
    if isinstance(node, ast.AugAssign) or (isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)):
        yield "write"
    elif isinstance(node, ast.ExceptHandler):
        if not isinstance(node.body[-1], ast.Raise | ast.Continue | ast.Break | ast.Return):
            yield "handler"
    elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        name, keywords = node.func.attr, {each.arg for each in node.keywords}
        if name in BACKWARD_NAMES:
            yield "backward"
        elif name == "step" and not node.args:
            yield "step"
        elif (name.endswith("_") and not name.endswith("__") and name not in _HARMLESS) or "inplace" in keywords:
            yield "write"
        if "retain_graph" in keywords:
            yield "retain"
