"""`type(h) == Variable`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rules._evidence import RAISED, VARIABLE, is_trial, raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in file.nodes(ast.Compare):
        call, (test, *others) = node.left, node.ops
        is_type = isinstance(call, ast.Call) and file.resolve(call.func) == "builtins.type" and len(call.args) == 1
        is_equality = isinstance(test, ast.Eq | ast.Is | ast.NotEq | ast.IsNot) and not others
        if isinstance(call, ast.Call) and is_type and is_equality and file.resolve(node.comparators[0]) in VARIABLE:
            edit = partial(_edit, node, call.args[0], isinstance(test, ast.NotEq | ast.IsNot))
            # Newer code may lean on the test being false.
            is_old = context.old_torch.at_most(0, 3) or is_trial(context) or _has_failed(file, context, node)
            yield Hit(
                node, "No object has the type `Variable` any more.", "Use `isinstance`.", edit if is_old else None
            )


def _has_failed(file: SourceFile, context: Context, test: ast.Compare) -> bool:
    around = (each for each in ast.walk(file.names.scope(test)) if isinstance(each, ast.expr | ast.For))
    return any(raised(context, file, each, "iteration over a 0-d tensor") for each in around)


def _edit(node: ast.Compare, value: ast.expr, is_negated: bool, editor: Editor) -> None:
    test = editor.name("builtins.isinstance", node)
    editor.replace(node, f"{'not ' * is_negated}{test}({{0}}, {{1}})", value, node.comparators[0])


def examples() -> Iterator[Example]:
    head = "from torch.autograd import Variable\n"
    yield fixed(
        head + "is_pair = type(h) is not Variable", head + "is_pair = not isinstance(h, Variable)", torch=(0, 3)
    )
    code = head + "cut = Variable(h.data) if {} else tuple(repackage(v) for v in h)"
    facts = {RAISED: {"(repackage(v) for v in h)": "TypeError: iteration over a 0-d tensor"}}
    yield fixed(code.format("type(h) == Variable"), code.format("isinstance(h, Variable)"), facts=facts)
    yield reported(head + "is_single = type(h) == Variable")
    yield left_alone("from sympy import Variable\nis_free = type(h) == Variable")


RULE = Rule(
    id="variable-type",
    summary="`type(h) == Variable`",
    why="The test is now always false. Code that detaches a recurrent state by it takes the tensor for a tuple, and "
    "ends with `iteration over a 0-d tensor`. Other code takes the wrong branch with no error.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("Variable",),
    find=find,
    examples=examples,
    may_be_silent_up_to=(0, 3),
)
