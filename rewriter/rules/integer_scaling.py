"""An integer tensor times a Python float."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, left_alone, reported
from rewriter.rulekit.origins import origins
from rewriter.rules._evidence import (
    is_trial,
    seen,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "integer-scaling"  # an integer tensor met a Python float, and the result may not be whole


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in file.nodes(ast.BinOp) if context.old_torch.at_most(1, 2) is not False else ():
        was_float = context.old_torch.at_most(0, 4) and any(_is_drawn(file, each) for each in (node.left, node.right))
        if seen(context, FACT, file, node) and not was_float:
            yield Hit(
                node,
                "Arithmetic of an integer tensor with a float used to stay integer, which is usually an old bug.",
                "Add `.float()` to the tensor if the fraction is meant, or `.long()` to the result if it is not.",
                partial(_keep_integer, node) if is_trial(context) else None,
            )


def _is_drawn(file: SourceFile, node: ast.expr) -> bool:
    """`torch.randint` gave floats before 1.0. The name may be bound again, as in `n = n / 2.0`."""
    calls = [each for each in origins(file, node) if isinstance(each, ast.Call)]
    drawn = [each for each in calls if file.resolve(each.func) == "torch.randint"]
    return bool(calls) and calls == drawn and not any(x.arg == "dtype" for each in drawn for x in each.keywords)


def _keep_integer(node: ast.BinOp, editor: Editor) -> None:
    editor.replace(node, "{0}.long()", node)


def examples() -> Iterator[Example]:
    facts = {FACT: {"counts * 0.5": True}}
    yield reported("half = counts * 0.5", torch=(1, 0), facts=facts)
    drawn = "counts = torch.randint(1, 9, size)\ncounts = counts * 0.5"
    yield reported(drawn, torch=(1, 0), facts=facts)
    yield left_alone(drawn, torch=(0, 4), facts=facts)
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
