"""`torch.arange(5)`, when it gave floats."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import keyword
from rewriter.rules._evidence import (
    next_method,
    seen,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "integer-range"  # the call had no dtype and gave integers

_CASTS = ("long", "int", "float", "double", "type", "type_as")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.arange") if context.old_torch.at_most(0, 3) else ():
        is_typed = keyword(call, "dtype") or keyword(call, "out") or next_method(file, call) in _CASTS
        if not is_typed and (seen(context, FACT, file, call) or unreached(context, file, call)):
            yield Hit(
                call,
                "`torch.arange` used to give floats, whatever its arguments.",
                "Pass `dtype=torch.float`.",
                partial(_make_float, call),
            )


def _make_float(call: ast.Call, editor: Editor) -> None:
    editor.set_keyword(call, "dtype", editor.name("torch.float", call))


def examples() -> Iterator[Example]:
    yield fixed("ramp = torch.arange(0, 4) / 4", "ramp = torch.arange(0, 4, dtype=torch.float) / 4", torch=(0, 3))
    yield left_alone("rows = torch.arange(0, 4).long()", torch=(0, 3))
    yield left_alone("rows = torch.arange(0, 4)", torch=(1, 0))


RULE = Rule(
    id="integer-arange",
    summary="`torch.arange` with integer arguments",
    why="`torch.arange` gave a float tensor up to torch 0.4.0. It now takes its type from its arguments, so a "
    "division that follows would be mistaken for an integer one.",
    changed_in="torch 0.4",
    effect="silent",
    fix="needs-fact",
    screen=("arange",),
    find=find,
    examples=examples,
    turn="first",
)
