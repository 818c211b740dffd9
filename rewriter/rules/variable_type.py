"""`type(h) == Variable`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_VARIABLE = ("torch.autograd.Variable", "torch.autograd.variable.Variable")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in file.nodes(ast.Compare):
        call, (test, *others) = node.left, node.ops
        is_type = isinstance(call, ast.Call) and file.resolve(call.func) == "builtins.type" and len(call.args) == 1
        is_equality = isinstance(test, ast.Eq | ast.Is | ast.NotEq | ast.IsNot) and not others
        if isinstance(call, ast.Call) and is_type and is_equality and file.resolve(node.comparators[0]) in _VARIABLE:
            edit = partial(_edit, node, call.args[0], isinstance(test, ast.NotEq | ast.IsNot))
            yield Hit(node, "No object has the type `Variable` any more.", "Use `isinstance`.", edit)


def _edit(node: ast.Compare, value: ast.expr, is_negated: bool, editor: Editor) -> None:
    test = editor.name("builtins.isinstance", node)
    editor.replace(node, f"{'not ' * is_negated}{test}({{0}}, {{1}})", value, node.comparators[0])


def examples() -> Iterator[Example]:
    head = "from torch.autograd import Variable\n"
    yield fixed(head + "is_single = type(h) == Variable", head + "is_single = isinstance(h, Variable)")
    yield fixed(head + "is_pair = type(h) is not Variable", head + "is_pair = not isinstance(h, Variable)")
    yield left_alone("from sympy import Variable\nis_free = type(h) == Variable")


RULE = Rule(
    id="variable-type",
    summary="`type(h) == Variable`",
    why="The test is now always false. Code that detaches a recurrent state by it takes the tensor for a tuple, and "
    "ends with `iteration over a 0-d tensor`.",
    changed_in="torch 0.4",
    effect="error",
    fix="safe",
    screen=("Variable",),
    find=find,
    examples=examples,
)
