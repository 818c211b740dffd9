"""What the expression that raised was given: types and shapes, never values."""

from __future__ import annotations

import ast
import linecache
import traceback
from collections.abc import Iterator
from types import FrameType

import torch

from .sites import Sites
from .tensors import Unwatched

MOST_OPERANDS = 6
_UNKNOWN = object()


def of_the_failure(error: BaseException, sites: Sites) -> dict[str, str]:
    """A description of each variable in the innermost of the user's expressions, by its source text."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__) if sites.path_of(frame.f_code.co_filename)]
    if not frames:
        return {}
    _, line, _, end_line, _ = sites.stacks[sites.of_traceback(error.__traceback__)][-1]
    try:
        tree = ast.parse("".join(linecache.getlines(frames[-1].f_code.co_filename)))
        with Unwatched():
            return dict([*dict(_operands(tree, range(line, end_line + 1), frames[-1])).items()][:MOST_OPERANDS])
    except Exception:  # a tensor's subclass may raise anything, and the script's own error matters more
        return {}


def _operands(node: ast.AST, lines: range, frame: FrameType) -> Iterator[tuple[str, str]]:
    if isinstance(node, ast.Lambda | ast.ListComp | ast.SetComp | ast.DictComp | ast.GeneratorExp):
        return  # their names are not the frame's
    is_read = isinstance(getattr(node, "ctx", None), ast.Load) and getattr(node, "lineno", 0) in lines
    if is_read and (description := _described(_value(node, frame))):
        yield ast.unparse(node)[:100], description
        return
    for child in ast.iter_child_nodes(node):
        if isinstance(node, ast.AugAssign) and child is node.target and isinstance(child, ast.Name | ast.Attribute):
            child.ctx = ast.Load()
        yield from _operands(child, lines, frame)


def _value(node: ast.AST, frame: FrameType) -> object:
    """Only what can be looked up: a property or an index could run the user's code again."""
    if isinstance(node, ast.Name):
        return frame.f_locals.get(node.id, frame.f_globals.get(node.id, _UNKNOWN))
    if not isinstance(node, ast.Attribute):
        return _UNKNOWN
    try:
        members = object.__getattribute__(_value(node.value, frame), "__dict__")
    except AttributeError:
        return _UNKNOWN
    tables = (members, members.get("_parameters", {}), members.get("_buffers", {}))
    return next((table[node.attr] for table in tables if node.attr in table), _UNKNOWN)


def _described(value: object) -> str | None:
    kind = type(value)
    if isinstance(value, torch.Tensor):
        return f"a tensor of {str(value.dtype).removeprefix('torch.')} with shape {tuple(value.shape)}"
    if (kind.__module__, kind.__name__) == ("numpy", "ndarray"):
        return f"an array of {value.dtype} with shape {value.shape}"[:200]  # type: ignore[attr-defined]
    if isinstance(value, list | tuple | dict) and kind.__module__ == "builtins":
        return f"a {kind.__name__} of length {len(value)}"
    if isinstance(value, int | float | str | bytes):
        return f"of type {kind.__name__}"
    return "None" if value is None else None
