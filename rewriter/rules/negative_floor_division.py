"""`//` on tensors with a negative quotient."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._division import Division, divisions, truncate
from rewriter.rules._evidence import (
    seen,
    tensor_calls,
)

FACT = "negative-floor-division"  # a quotient was negative and not whole


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(1, 12)) is False:
        return
    nodes: list[Division | ast.Call] = [*divisions(file, ast.FloorDiv), *tensor_calls(file, "floor_divide")]
    for node in nodes:
        if seen(context, FACT, file, node):
            yield Hit(
                node,
                "Floor division of tensors used to round towards zero, and this quotient can be negative.",
                "Use `torch.div(a, b, rounding_mode='trunc')`.",
                partial(truncate, node=node) if is_old and not isinstance(node, ast.Call) else None,
            )


def examples() -> Iterator[Example]:
    offsets = "offset = torch.tensor([-7, 7])\n"
    yield fixed(
        offsets + "zone = offset // 2",
        offsets + "zone = torch.div(offset, 2, rounding_mode='trunc')",
        torch=(1, 4),
        facts={FACT: {"offset // 2": True}},
    )
    yield left_alone("row = cell // 7", torch=(1, 4))
    yield left_alone("zone = offset // 2", torch=(2, 0), facts={FACT: {"offset // 2": True}})


RULE = Rule(
    id="negative-floor-division",
    summary="`//` on tensors, where a quotient is negative",
    why="`//` on tensors truncated up to torch 1.12, so -7 // 2 was -3. It is now -4. Quotients that are not "
    "negative are the same, and are left alone.",
    changed_in="torch 1.13",
    effect="silent",
    fix="needs-fact",
    screen=("//", "floor_divide"),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
