"""A method's source, and its statements and expressions compiled one by one in their true places."""

from __future__ import annotations

import ast
import copy
import functools
import linecache
from types import CodeType, FunctionType
from typing import NamedTuple

VALUE = "__gradmend_value__"

_NEEDS_A_FRAME = (ast.Yield, ast.YieldFrom, ast.Global, ast.Nonlocal, ast.Await)


class Mention(NamedTuple):
    """A variable, or with `attribute` one of its attributes."""

    variable: str
    attribute: str | None = None

    @property
    def name(self) -> str:
        return self.attribute or self.variable


@functools.cache
def _tree_of(filename: str) -> ast.Module:
    return ast.parse("".join(linecache.getlines(filename)))


@functools.cache
def body_of(method: FunctionType, owner: str) -> list[ast.stmt] | None:
    """None if it cannot be run in pieces."""
    code = method.__code__
    for node in ast.walk(_tree_of(code.co_filename)):
        if isinstance(node, ast.FunctionDef) and (node.name, node.lineno) == (code.co_name, code.co_firstlineno):
            parts = list(ast.walk(node := copy.deepcopy(node)))
            for part in parts:
                if isinstance(part, ast.Attribute) and part.attr.startswith("__") and not part.attr.endswith("__"):
                    part.attr = f"_{owner.lstrip('_')}{part.attr}"
            return None if any(isinstance(part, _NEEDS_A_FRAME) for part in parts) else node.body
    return None


@functools.cache
def compiled(node: ast.stmt | ast.expr, filename: str) -> CodeType:
    """An expression leaves its value in VALUE, and a target takes its own from there."""
    statement = node = copy.deepcopy(node)
    if isinstance(node, ast.expr):
        is_target = isinstance(getattr(node, "ctx", None), ast.Store)
        value = ast.Name(VALUE, ast.Load() if is_target else ast.Store())
        statement = ast.Assign([node], value) if is_target else ast.Assign([value], node)
        ast.fix_missing_locations(ast.copy_location(statement, node))
    code: CodeType = compile(ast.Module([statement], []), filename, "exec")  # type: ignore[list-item]
    return code


@functools.cache
def mentions(node: ast.AST, context: type[ast.expr_context]) -> tuple[Mention, ...]:
    found = []
    for part in ast.walk(node):
        match part:
            case ast.Name(name, context()):
                found.append(Mention(name))
            case ast.Attribute(ast.Name(name), attribute, context()):
                found.append(Mention(name, attribute))
            case ast.AugAssign(ast.Name(name)) if context is ast.Load:
                found.append(Mention(name))
            case ast.AugAssign(ast.Attribute(ast.Name(name), attribute)) if context is ast.Load:
                found.append(Mention(name, attribute))
    return tuple(dict.fromkeys(found))


def gives_up(statements: list[ast.stmt]) -> bool:
    """Whether it is a branch for a sample that is of no use."""
    last = statements[-1] if statements else None
    returns_nothing = isinstance(last, ast.Return) and (last.value is None or ast.unparse(last.value) == "None")
    return returns_nothing or isinstance(last, ast.Raise | ast.Continue)
