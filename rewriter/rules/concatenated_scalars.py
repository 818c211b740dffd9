"""`torch.cat(losses)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, called_name, keyword, number
from rewriter.rules._evidence import (
    RAISED,
    raised,
    seen,
    sources_of,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "joined-scalars"  # tensors with no dimensions were joined: only those, or some


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.cat"):
        dim = argument(call, 1, "dim")
        kinds = seen(context, FACT, file, call)
        if kinds and (dim is None or number(dim) in (0, -1)):
            yield Hit(
                call,
                "Losses and sums used to have one element. They now have no dimensions, and cannot be concatenated.",
                "Use `torch.stack`.",
                partial(_stack, call, kinds == {"only"}),
            )
        elif dim and number(dim) == 1 and _joins_stacks_of_scalars(file, context, call):
            message = "A stack of losses used to be a column. It now has one dimension, so there is no second to join."
            yield Hit(call, message, "Use `torch.column_stack`.", partial(_side_by_side, call, dim))


def _joins_stacks_of_scalars(file: SourceFile, context: Context, call: ast.Call) -> bool:
    has_failed = raised(context, file, call, "expected to be in range of [-1, 0], but got 1")
    parts = getattr(argument(call, 0, "tensors"), "elts", ())
    are_stacks = bool(parts) and all("stack" in map(called_name, sources_of(file, each, 1)) for each in parts)
    return has_failed and are_stacks and context.old_torch.at_most(0, 3) is not False


def _side_by_side(call: ast.Call, dim: ast.expr, editor: Editor) -> None:
    editor.replace(call.func, editor.name("torch.column_stack", call))
    editor.drop_argument(keyword(call, "dim") or dim)


def _stack(call: ast.Call, are_all_scalars: bool, editor: Editor) -> None:
    editor.replace(call.func, editor.name("torch.stack" if are_all_scalars else "torch.hstack", call))
    if not are_all_scalars and (dim := keyword(call, "dim") or argument(call, 1, "dim")):
        editor.drop_argument(dim)


def examples() -> Iterator[Example]:
    start = "curve = torch.stack(losses)\n"
    facts = {RAISED: {"torch.cat([curve, curve], 1)": "expected to be in range of [-1, 0], but got 1"}}
    yield fixed(
        start + "both = torch.cat([curve, curve], 1)",
        start + "both = torch.column_stack([curve, curve])",
        torch=(0, 3),
        facts=facts,
    )
    yield fixed(
        "loss = torch.cat(losses).sum()",
        "loss = torch.stack(losses).sum()",
        facts={FACT: {"torch.cat(losses)": ["only"]}},
    )
    yield fixed(
        "terms = torch.cat([x.sum(), rest], 0)",
        "terms = torch.hstack([x.sum(), rest])",
        facts={FACT: {"torch.cat([x.sum(), rest], 0)": ["some"]}},
    )
    yield left_alone("batch = torch.cat(rows)")


RULE = Rule(
    id="concatenated-scalars",
    summary="`torch.cat` of tensors with no dimensions",
    why="Up to torch 0.3 a loss had the shape (1,), so a list of them could be concatenated. `torch.stack` gives "
    "the same vector.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("cat",),
    find=find,
    examples=examples,
)
