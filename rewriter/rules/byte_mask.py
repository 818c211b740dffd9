"""A uint8 mask where only a bool one is taken."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument
from rewriter.rules._evidence import (
    RAISED,
    holds,
    is_byte_tensor,
    raised,
    tensor_calls,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_TAKERS = ("masked_fill", "masked_fill_", "masked_select", "masked_scatter", "masked_scatter_")
_ERRORS = ("only supports boolean masks", "expected BoolTensor for mask")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in tensor_calls(file, *_TAKERS):
        mask = argument(call, 1 if file.resolve(call.func) else 0, "mask")
        if mask and (raised(context, file, call, *_ERRORS) or holds(file, mask, is_byte_tensor)):
            yield Hit(call, "This mask must now be a bool tensor.", "Add `.bool()`.", partial(_make_bool, mask))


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
    yield left_alone("scores = scores.masked_fill(words == 0, -9)")


RULE = Rule(
    id="byte-mask",
    summary="A uint8 mask in `masked_fill`, `masked_select` or `masked_scatter`",
    why="Masks were uint8 tensors. These functions now take only bool ones. Indexing and `torch.where` still take "
    "uint8, with a warning, and are left alone.",
    changed_in="torch 2.1",
    effect="error",
    fix="needs-fact",
    screen=("masked_",),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
