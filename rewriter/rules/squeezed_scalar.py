"""`squeeze()` of a tensor with one element, which used to keep one dimension."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._evidence import RAISED, raised, sources_of

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ERRORS = ("Dimension specified as 0 but tensor has no dimensions", "len() of a 0-d tensor")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if RAISED not in context.facts or context.old_torch.at_most(0, 3) is False:
        return
    for use in (call for call in file.nodes(ast.Call) if raised(context, file, call, *_ERRORS)):
        squeezes = {each for each in sources_of(file, use, depth=1) if called_name(each) == "squeeze"}
        if (
            len(squeezes) == 1
            and isinstance(squeeze := next(iter(squeezes)), ast.Call)
            and not _is_mended(file, squeeze)
        ):
            yield Hit(
                squeeze,
                "`squeeze` used to leave one dimension. It now leaves none, so the result has no length.",
                "Wrap it in `torch.atleast_1d`.",
                partial(_keep_a_dimension, squeeze),
            )
        elif not squeezes and context.old_torch.at_most(0, 3) and file.resolve(use.func) == "builtins.len":
            message = "A loss used to have one dimension. It now has none, and so no length."
            yield Hit(use, message, "Wrap it in `torch.atleast_1d`.", partial(_keep_a_dimension, use.args[0]))


def _is_mended(file: SourceFile, squeeze: ast.Call) -> bool:
    return called_name(file.parent(squeeze) or squeeze) == "atleast_1d"


def _keep_a_dimension(tensor: ast.expr, editor: Editor) -> None:
    editor.replace(tensor, editor.name("torch.atleast_1d", tensor) + "({0})", tensor)


def examples() -> Iterator[Example]:
    old, facts = "best = torch.ones(1, 1).squeeze()\ncount = best.size(0)", {RAISED: {"best.size(0)": _ERRORS[0]}}
    yield fixed(old, "best = torch.atleast_1d(torch.ones(1, 1).squeeze())\ncount = best.size(0)", facts=facts)
    yield left_alone(old, torch=(1, 0), facts=facts)
    facts = {RAISED: {"len(loss)": _ERRORS[1]}}
    yield fixed("count = len(loss)", "count = len(torch.atleast_1d(loss))", torch=(0, 3), facts=facts)


RULE = Rule(
    id="squeezed-scalar",
    summary="The length of a tensor that `squeeze()` or a reduction has left with no dimension",
    why="Tensors had at least one dimension, so a batch of one sample kept its length.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("squeeze", "len"),
    find=find,
    examples=examples,
    relies_on=("ranks",),
)
