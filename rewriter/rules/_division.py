"""Shared by the rules on division."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING

from rewriter.rulekit import Edit, SourceFile
from rewriter.rulekit.calls import called_name
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import restate, sources_of

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

Division = ast.BinOp | ast.AugAssign

FACT = "division"  # what was divided: floats, integers, numbers (two scalars) or share (a scalar from 0 to 1)

_SHOWING = ("print", "format", "info", "debug", "write", "add_scalar")


def divisions(file: SourceFile, operator: type[ast.operator]) -> list[Division]:
    return [node for node in file.nodes(ast.BinOp, ast.AugAssign) if isinstance(node.op, operator)]


def dividend(node: Division) -> ast.expr:
    return node.left if isinstance(node, ast.BinOp) else node.target


def is_meant_as_fraction(file: SourceFile, node: Division) -> bool:
    """For a quotient that stayed within 0 and 1. `correct / total` is one; `epoch / 30` early in a run is not."""
    is_shown = any(called_name(each) in _SHOWING for each in file.ancestors(node))
    return is_shown or any(called_name(each) == "sum" for each in sources_of(file, dividend(node)))


def by_function(node: Division | ast.Call, quotient: str) -> Edit | None:
    """`quotient` is in terms of `a` and `b`. Too clumsy for a patch, it shows whether the old behaviour matters."""
    template = f"(lambda a, b: {quotient})({{0}}, {{1}})"
    return written_as(node, template, node.left, node.right) if isinstance(node, ast.BinOp) else None


def truncate(editor: Editor, node: Division | ast.Call) -> None:
    file = editor.file
    mode = file.quoted("trunc", node)
    if isinstance(node, ast.Call):
        editor.set_keyword(node, "rounding_mode", mode)
    elif isinstance(node, ast.BinOp):
        template = f"{editor.name('torch.div', node)}({{0}}, {{1}}, rounding_mode={mode})"
        editor.replace(node, template, node.left, node.right)
    else:
        target, divisor = file.code(node.target), file.code(node.value)
        if isinstance(node.target, ast.Subscript):  # the index may give a copy
            restate(
                editor, node, f"{target} = {editor.name('torch.div', node)}({target}, {divisor}, rounding_mode={mode})"
            )
        else:
            restate(editor, node, f"{target}.div_({divisor}, rounding_mode={mode})")
