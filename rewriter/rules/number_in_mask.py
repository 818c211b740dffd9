"""`labels = x > 0; labels[unknown] = 255`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.origins import origins
from rewriter.rules._evidence import seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "number-in-mask"  # a number other than 0 and 1 was written to a bool tensor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(1, 1)) is False or FACT not in context.facts:
        return
    stores = [(node, node.value) for node in file.nodes(ast.Subscript) if isinstance(node.ctx, ast.Store)]
    writes: list[tuple[ast.expr, ast.expr]] = [*stores, *file.method_calls("masked_fill_", "masked_fill", "fill_")]
    for node, mask in writes:
        if seen(context, FACT, file, node):
            made = origins(file, mask)
            is_new = all(isinstance(each, ast.Compare | ast.UnaryOp | ast.BinOp) for each in made)
            yield Hit(
                node,
                "A comparison gave uint8, which could hold this number. It now gives bool, which stores True.",
                "Add `.byte()` where the mask is made.",
                partial(_widen, made) if is_old and is_new else None,
            )


def _widen(masks: list[ast.expr | None], editor: Editor) -> None:
    for mask in filter(None, masks):
        editor.replace(mask, "{0}.byte()", mask)


def examples() -> Iterator[Example]:
    code = "y = torch.tensor([0, 1, 2])\nlabels = {}\nlabels[y == 0] = 255"
    facts = {FACT: {"labels[y == 0]": True}}
    yield fixed(code.format("y > 1"), code.format("(y > 1).byte()"), torch=(1, 0), facts=facts)
    yield reported("labels[y == 0] = 255", torch=(1, 0), facts=facts)
    yield left_alone(code.format("y > 1"), torch=(1, 4), facts=facts)


RULE = Rule(
    id="number-in-mask",
    summary="A number above 1 stored in the result of a comparison",
    why="Comparisons gave uint8 up to torch 1.1, so their result could take a third class, a weight, or 255 for "
    "`ignore_index`. A bool tensor turns each of these into True.",
    changed_in="torch 1.2",
    effect="silent",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
