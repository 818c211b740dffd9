"""Binary cross entropy of shapes such as (N, 1) and (N,)."""

from __future__ import annotations

import ast
import math
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.callers import unseen_calls
from rewriter.rulekit.calls import argument
from rewriter.rules._evidence import (
    RAISED,
    seen,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "bce"  # the call's reduction, after the word "weighted" if it has weights

_SIZES = re.compile(
    r"target size \(torch.Size\(\[([\d, ]*)\]\)\) that is different to the input size \(torch.Size\(\[([\d, ]*)"
)
_MESSAGE = "Binary cross entropy used to pair up the elements of two shapes of equal size. It now wants one shape."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.nodes(ast.Call) if RAISED in context.facts else ():
        if not (sizes := _SIZES.search(str(context.fact(RAISED, file, call)))):
            continue
        target_shape, input_shape = ([int(size) for size in re.findall(r"\d+", each)] for each in sizes.groups())
        given, target = argument(call, 0, "input"), argument(call, 1, "target")
        if given is None or target is None or math.prod(target_shape) != math.prod(input_shape):
            continue
        modes = seen(context, FACT, file, call)
        if modes <= {"mean", "sum"} or (len(target_shape) == 1 and not any("none" in mode for mode in modes)):
            pairs = ((given, input_shape), (target, target_shape))
            is_shared = any(unseen_calls(file, context, side) for side in (given, target))
            shaped = [(side, "-1") for side, shape in pairs if len(shape) != 1 or is_shared]
        elif modes == {"none"} and input_shape and set(input_shape[1:]) <= {1}:  # the result had the input's shape
            shaped = [(target, ", ".join(["-1", *map(str, input_shape[1:])]))]
        else:
            yield Hit(call, _MESSAGE, "Give the target, and any weights, the shape of the input.")
            continue
        yield Hit(call, _MESSAGE, "Give both the same shape.", partial(_reshape, shaped))


def _reshape(shaped: list[tuple[ast.expr, str]], editor: Editor) -> None:
    for side, shape in shaped:
        editor.replace(side, f"{{0}}.reshape({shape})", side)


def examples() -> Iterator[Example]:
    error = "Using a target size (torch.Size([{}])) that is different to the input size (torch.Size([2, 1]))"
    start = "p, label = torch.tensor([[0.2], [0.7]]), torch.tensor([0.0, 1.0])\nloss = "
    call = "F.binary_cross_entropy(p, label)"
    yield fixed(
        start + call,
        start + "F.binary_cross_entropy(p.reshape(-1), label)",
        facts={RAISED: {call: error.format(2)}},
    )
    each = "F.binary_cross_entropy(p, label, reduction='none')"
    yield fixed(
        start + each,
        start + "F.binary_cross_entropy(p, label.reshape(-1, 1), reduction='none')",
        facts={RAISED: {each: error.format(2)}, FACT: {each: ["none"]}},
    )
    yield left_alone(call, facts={RAISED: {call: error.format(3)}})


RULE = Rule(
    id="bce-shapes",
    summary="Binary cross entropy of shapes such as (N, 1) and (N,)",
    why="It compared the two element by element, with a warning, and now raises. MSE and L1 losses broadcast such "
    "shapes to N by N, which is the subject of `loss-broadcast`.",
    changed_in="torch 1.6",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
