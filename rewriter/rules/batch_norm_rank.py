"""`BatchNorm2d` on vectors, or `BatchNorm1d` on images."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name
from rewriter.rules._evidence import seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

# Where the layer was built: the dimensions of an input that it refused, and `named` if code picks layers by its class.
FACT = "norm-rank"

_FOR_RANK = {"2": "BatchNorm1d", "3": "BatchNorm1d", "4": "BatchNorm2d", "5": "BatchNorm3d"}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls(*(f"torch.nn.{name}" for name in sorted(set(_FOR_RANK.values())))):
        details, is_old = seen(context, FACT, file, call), context.old_torch.at_most(0, 3)
        # Three dimensions may be an image whose batch was forgotten.
        can_edit = "named" not in details and (is_old or (is_old is None and "3" not in details))
        for name in {_FOR_RANK.get(rank) for rank in details} - {None, called_name(call)}:
            yield Hit(
                call,
                "Batch normalisation used to take inputs of any rank. This layer refuses the one that it gets.",
                f"Use `{name}`.",
                partial(_edit, call.func, f"torch.nn.{name}") if can_edit else None,
            )


def _edit(function: ast.expr, dotted: str, editor: Editor) -> None:
    editor.replace(function, editor.name(dotted, function))


def examples() -> Iterator[Example]:
    facts = {FACT: {"nn.BatchNorm2d(8)": ["2"]}}
    yield fixed("norm = nn.BatchNorm2d(8)", "norm = nn.BatchNorm1d(8)", facts=facts)
    yield reported("norm = nn.BatchNorm2d(8)", torch=(1, 4), facts=facts)
    yield reported("norm = nn.BatchNorm2d(8)", facts={FACT: {"nn.BatchNorm2d(8)": ["2", "named"]}})
    yield left_alone("norm = nn.BatchNorm2d(8)")


RULE = Rule(
    id="batch-norm-rank",
    summary="`BatchNorm2d` on vectors, `BatchNorm1d` on images",
    why="The three classes compute the same, and differ only in the ranks that they let through.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("BatchNorm",),
    find=find,
    examples=examples,
    relies_on=("values",),
)
