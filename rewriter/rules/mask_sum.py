"""`(a > 0) + (b > 0)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import number
from rewriter.rules._evidence import (
    holds,
    is_comparison,
    restate,
    seen,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "overlapping-masks"  # two bool tensors were added, and both were true somewhere


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(1, 1)) is False:
        return
    for node in file.nodes(ast.BinOp, ast.AugAssign):
        if not isinstance(node.op, ast.Add) or _asks_for_either(file, node):
            continue
        sides = (node.left, node.right) if isinstance(node, ast.BinOp) else (node.target, node.value)
        is_plain = is_old and unreached(context, file, node) and all(holds(file, s, is_comparison) for s in sides)
        if seen(context, FACT, file, node) or is_plain:
            yield Hit(
                node,
                "Adding masks used to count them, and is now a logical or, which never gives 2.",
                "Use `&` for both, or add `.byte()` to count.",
                partial(_count, node) if is_old and isinstance(sides[0], _COUNTABLE[type(node)]) else None,
            )


# `masks[i] += other` would store the count in a bool tensor.
_COUNTABLE: dict[type, tuple[type, ...]] = {ast.BinOp: (ast.expr,), ast.AugAssign: (ast.Name, ast.Attribute)}


def _compared(file: SourceFile, node: ast.AST) -> tuple[type, float | None] | None:
    test = file.parent(node)
    if isinstance(test, ast.Compare) and test.left is node and len(test.ops) == 1:
        return type(test.ops[0]), number(test.comparators[0])
    return None


def _asks_for_either(file: SourceFile, node: ast.AST) -> bool:
    return _compared(file, node) in ((ast.Gt, 0), (ast.GtE, 1), (ast.Eq, 0), (ast.NotEq, 0))


def _count(node: ast.BinOp | ast.AugAssign, editor: Editor) -> None:
    file = editor.file
    if isinstance(node, ast.AugAssign):
        target = file.code(node.target)
        restate(editor, node, f"{target} = {target}.byte() + ({file.code(node.value)})")
    elif isinstance(test := file.parent(node), ast.Compare) and _is_pair_test(file, node):
        editor.replace(test, "{0} & {1}", node.left, node.right)
    else:
        editor.replace(node, "{0}.byte() + {1}", node.left, node.right)


def _is_pair_test(file: SourceFile, node: ast.BinOp) -> bool:
    """In `a + b + c == 2` the left side is a count, not a mask."""
    sides = (file.names.value(side) or side for side in (node.left, node.right))
    are_masks = all(isinstance(side, ast.Compare) or is_comparison(file, side) for side in sides)
    return are_masks and _compared(file, node) in ((ast.Eq, 2), (ast.Gt, 1), (ast.GtE, 2))


def examples() -> Iterator[Example]:
    start = "x = torch.tensor([1.0, 3.0, 5.0])\n"
    yield fixed(start + "inside = ((x > 2) + (x < 4)) == 2", start + "inside = (x > 2) & (x < 4)", torch=(1, 0))
    yield fixed(
        start + "votes = (x > 0) + (x > 2) + (x > 4)",
        start + "votes = ((x > 0).byte() + (x > 2)) + (x > 4)",
        torch=(1, 0),
    )
    yield reported("both = near + kept", facts={FACT: {"near + kept": True}})
    yield left_alone("either = (near + kept) > 0", torch=(1, 0), facts={FACT: {"near + kept": True}})
    yield left_alone("either = near + kept", torch=(1, 4), facts={FACT: {"near + kept": True}})


RULE = Rule(
    id="mask-sum",
    summary="Masks added to count them",
    why="Comparisons gave uint8 up to torch 1.1, so `(a > 0) + (b > 0)` counted to 2. On bool tensors `+` is a "
    "logical or, and `== 2` never holds.",
    changed_in="torch 1.2",
    effect="silent",
    fix="needs-fact",
    screen=("+",),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
