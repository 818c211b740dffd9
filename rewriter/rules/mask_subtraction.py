"""`1 - (a > b)`."""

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
    next_method,
    restate,
    seen,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "subtracted-mask"  # the sides, left and right, that were bool tensors


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_newer = context.old_torch.at_most(1, 1) is False
    for node in file.nodes(ast.BinOp, ast.AugAssign, ast.UnaryOp):
        if not (sides := _sides(node)):
            continue
        names = seen(context, FACT, file, node)
        if not names and unreached(context, file, node):
            names = {name for name, side in sides.items() if holds(file, side, is_comparison)}
        if masks := [side for name, side in sides.items() if name in names]:
            yield Hit(
                node,
                "Comparisons now give bool tensors, which cannot be subtracted.",
                "Invert a mask with `~`, or add `.byte()` to count with it.",
                None if is_newer and _may_wrap_round(node, masks) else partial(_edit, node, masks, is_newer),
            )


def _sides(node: ast.AST) -> dict[str, ast.expr]:
    match node:
        case ast.BinOp(left, ast.Sub(), right) | ast.AugAssign(left, ast.Sub(), right):
            return {"left": left, "right": right}
        case ast.UnaryOp(ast.USub(), operand):
            return {"left": operand}
    return {}


def _may_wrap_round(node: ast.AST, masks: list[ast.expr]) -> bool:
    """In uint8, -1 is 255. Old code computed that too, but newer code never ran, and would mean -1."""
    sides = _sides(node)
    return sides["left"] in masks and not isinstance(number(sides.get("right")), float)


def _edit(node: ast.AST, masks: list[ast.expr], is_newer: bool, editor: Editor) -> None:
    file = editor.file
    if isinstance(node, ast.BinOp) and number(node.left) == 1:
        is_counted = _is_summed(file, node) or (not is_newer and _goes_to_numpy(file, node))
        editor.replace(node, "1 - {0}.byte()" if is_counted else "~{0}", node.right)
    elif isinstance(node, ast.AugAssign) and node.target in masks:
        target = file.code(node.target)
        restate(editor, node, f"{target} = {target}.byte() - ({file.code(node.value)}).byte()")
    elif isinstance(node, ast.BinOp) and len(masks) == 2:
        editor.replace(node, "{0}.byte() - {1}.byte()", *masks)
    else:
        editor.replace(masks[0], "{0}.byte()", masks[0])


def _goes_to_numpy(file: SourceFile, node: ast.AST, follows_names: bool = True) -> bool:
    """NumPy indexes and adds otherwise with bools, and no run looks into it."""
    around = file.parent(node)
    if isinstance(around, ast.Attribute) and around.attr in ("data", "cpu"):
        return _goes_to_numpy(file, file.call_of(around) or around, follows_names)
    if follows_names and isinstance(around, ast.Assign) and isinstance(name := around.targets[0], ast.Name):
        return any(_goes_to_numpy(file, use, False) for use in file.names.uses(name.id, name))
    return next_method(file, node) == "numpy"


def _is_summed(file: SourceFile, node: ast.AST) -> bool:
    around = file.parent(node)
    return isinstance(around, ast.BinOp) and isinstance(around.op, ast.Add | ast.Sub)


def examples() -> Iterator[Example]:
    start = "words = torch.tensor([3, 1, 0])\n"
    yield fixed(start + "padding = 1 - (words > 0)", start + "padding = ~(words > 0)", torch=(1, 0))
    yield fixed(
        start + "ones = words.gt(0) - words.gt(1)",
        start + "ones = words.gt(0).byte() - words.gt(1).byte()",
        torch=(1, 0),
    )
    array = "padding = {}\narray = padding.cpu().numpy()"
    yield fixed(start + array.format("1 - (words > 0)"), start + array.format("1 - (words > 0).byte()"), torch=(1, 0))
    yield fixed("padding = 1 - present", "padding = ~present", facts={FACT: {"1 - present": ["right"]}})
    yield reported(start + "sign = words.gt(1) - words.lt(1)", torch=(2, 0))
    yield left_alone("padding = 1 - present")
    yield left_alone("sign = 1 - (epoch > 3)")


RULE = Rule(
    id="mask-subtraction",
    summary="Subtraction with the result of a comparison",
    why="Comparisons gave uint8 up to torch 1.1, and `1 - mask` inverted one. On a bool tensor it raises. On a "
    "mask that really is uint8, `1 -` is still right and `~` is not.",
    changed_in="torch 1.2",
    effect="error",
    fix="needs-fact",
    screen=("-",),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
