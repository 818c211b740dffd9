"""A uint8 mask where only a bool one is taken."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, number
from rewriter.rules._evidence import (
    RAISED,
    holds,
    is_byte_tensor,
    raised,
    seen,
    tensor_calls,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_TAKERS = ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_")
_ERRORS = ("only supports boolean masks", "expected BoolTensor for mask")
_VARIABLES = "byte-variable"
_MESSAGE, _ADVICE = "This mask must now be a bool tensor.", "Add `.bool()`."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in tensor_calls(file, *_TAKERS):
        mask = argument(call, 1 if file.resolve(call.func) else 0, "mask")
        if mask and (raised(context, file, call, *_ERRORS) or holds(file, mask, is_byte_tensor)):
            yield Hit(call, _MESSAGE, _ADVICE, partial(_make_bool, mask))
    for target in file.nodes(ast.Subscript):
        if isinstance(target.ctx, ast.Store) and (mask := _mask_of_a_fill(file, context, target)):
            yield Hit(target, _MESSAGE, _ADVICE, partial(_make_bool, mask))


def _mask_of_a_fill(file: SourceFile, context: Context, target: ast.Subscript) -> ast.expr | None:
    """`x[mask] = 0` is a `masked_fill_`, as long as the mask is the only tensor in the index."""
    parts = target.slice.elts if isinstance(target.slice, ast.Tuple) else [target.slice]
    parts = [each for each in parts if not isinstance(each, ast.Slice | ast.Constant) and number(each) is None]
    if not raised(context, file, target, *_ERRORS):
        statement = file.parent(target)
        fills = isinstance(statement, ast.Assign) and number(statement.value) is not None
        return parts[0] if fills and len(parts) == 1 and holds(file, parts[0], is_byte_tensor) else None
    if len(parts) > 1:
        masks = seen(context, _VARIABLES, file, target)
        parts = [each for each in parts if masks.intersection(map(ast.unparse, ast.walk(each)))]
    return parts[0] if len(parts) == 1 else None


def _make_bool(mask: ast.expr, editor: Editor) -> None:
    editor.replace(mask, "{0}.bool()", mask)


def examples() -> Iterator[Example]:
    start = "mask = torch.ByteTensor([0, 1])\n"
    yield fixed(
        start + "scores = torch.ones(2).masked_fill(mask, -9)",
        start + "scores = torch.ones(2).masked_fill(mask.bool(), -9)",
    )
    yield fixed(
        "kept = torch.masked_select(x, mask)",
        "kept = torch.masked_select(x, mask.bool())",
        facts={RAISED: {"torch.masked_select(x, mask)": "masked_select: expected BoolTensor for mask"}},
    )
    scores = start + "scores = torch.ones(2, 2)\n"
    yield fixed(scores + "scores[:, mask] = -9", scores + "scores[:, mask.bool()] = -9")
    yield fixed(
        scores + "row = 1\nscores[row, mask] = -9",
        scores + "row = 1\nscores[row, mask.bool()] = -9",
        facts={RAISED: {"scores[row, mask]": _ERRORS[0]}, _VARIABLES: {"scores[row, mask]": ["mask"]}},
    )
    yield left_alone(scores + "scores[mask] += 1")
    yield left_alone("scores = scores.masked_fill(words == 0, -9)")


RULE = Rule(
    id="byte-mask",
    summary="A uint8 mask in `masked_fill`, `masked_select`, `masked_scatter` or `x[mask] = 0`",
    why="Masks were uint8 tensors. These functions now take only bool ones, and so does assigning one number through a "
    "mask. Other indexing and `torch.where` still take uint8, with a warning, and are left alone.",
    changed_in="torch 2.1",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("bytes",),
)
