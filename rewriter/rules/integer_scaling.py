"""An integer tensor times a Python float."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, left_alone, reported
from rewriter.rules._evidence import (
    is_trial,
    seen,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "integer-scaling"  # an integer tensor met a Python float, and the result may not be whole


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in file.nodes(ast.BinOp) if context.old_torch.at_most(1, 2) is not False else ():
        if seen(context, FACT, file, node):
            yield Hit(
                node,
                "Arithmetic of an integer tensor with a float used to stay integer, which is usually an old bug.",
                "Add `.float()` to the tensor if the fraction is meant, or `.long()` to the result if it is not.",
                partial(_keep_integer, node) if is_trial(context) else None,
            )


def _keep_integer(node: ast.BinOp, editor: Editor) -> None:
    editor.replace(node, "{0}.long()", node)


def examples() -> Iterator[Example]:
    facts = {FACT: {"counts * 0.5": True}}
    yield reported("half = counts * 0.5", torch=(1, 0), facts=facts)
    yield left_alone("half = counts * 0.5", torch=(1, 4), facts=facts)


RULE = Rule(
    id="integer-scaling",
    summary="An integer tensor combined with a Python float",
    why="Up to torch 1.2 the float was cast to the tensor's type, so `counts * 0.5` was 0. That is rarely what "
    "the author meant, so it is reported and not restored.",
    changed_in="torch 1.3",
    effect="silent",
    fix="report",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
