"""`torch.full(size, 1)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, is_unpacking, keyword, number
from rewriter.rules._evidence import (
    RAISED,
    next_method,
    seen,
    unreached,
)

FACT = "integer-fill"  # the call had an int fill and no dtype; a detail says what then happened to the result

_CASTS = ("long", "int", "float", "double", "byte", "bool", "type", "type_as")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_old = context.old_torch.at_most(1, 5)
    for call in file.calls("torch.full"):
        if keyword(call, "dtype") or keyword(call, "out") or is_unpacking(call) or next_method(file, call) in _CASTS:
            continue
        uses = seen(context, FACT, file, call)
        fill = argument(call, 1, "fill_value")
        is_integer = bool(uses) or type(number(fill and (file.names.value(fill) or fill))) is int
        has_stopped = "used as a float" in uses and bool(context.facts.get(RAISED))
        if has_stopped or (is_old and is_integer) or (is_old is None and "truncates" in uses):
            yield _hit(call, is_certain=True)
        elif "truncates" in uses or (is_old and fill and number(fill) is None and unreached(context, file, call)):
            yield _hit(call, is_certain=False)


def _hit(call: ast.Call, is_certain: bool) -> Hit:
    return Hit(
        call,
        "`torch.full` with an integer fill used to give a float tensor, and now gives an integer one.",
        "Pass `dtype=torch.float`.",
        (lambda editor: editor.set_keyword(call, "dtype", editor.name("torch.float", call))) if is_certain else None,
    )


def examples() -> Iterator[Example]:
    yield fixed(
        "label = torch.full((8,), 1)\nlabel.fill_(0.9)",
        "label = torch.full((8,), 1, dtype=torch.float)\nlabel.fill_(0.9)",
        facts={FACT: {"torch.full((8,), 1)": ["truncates"]}},
    )
    yield fixed("half = torch.full((2,), 1) / 2", "half = torch.full((2,), 1, dtype=torch.float) / 2", torch=(1, 4))
    yield reported("label = torch.full((8,), real_label)", torch=(1, 4))
    yield left_alone("lengths = torch.full((8,), 1)")
    yield left_alone("lengths = torch.full((8,), 1).long()", torch=(1, 4))


RULE = Rule(
    id="integer-full",
    summary="`torch.full` with an integer fill",
    why="`torch.full(size, 1)` made a float tensor up to torch 1.5, and now makes an int64 one. Losses refuse "
    "such a target, and `fill_(0.9)` silently stores 0. The type is set where the tensor is made, since a "
    "later cast would come after the truncation.",
    changed_in="torch 1.7",
    effect="silent",
    fix="needs-fact",
    screen=("full",),
    find=find,
    examples=examples,
    turn="first",
)
