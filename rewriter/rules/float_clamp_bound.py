"""`clamp` of an integer tensor with a float bound."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import is_constant, number
from rewriter.rules._evidence import (
    is_integer_tensor,
    operation,
    seen,
    tensor_calls,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "float-bound"  # an integer tensor was clamped to a float; in place, torch refuses

_CLAMPS = ("clamp", "clamp_", "clamp_min", "clamp_min_", "clamp_max", "clamp_max_")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_old = context.old_torch.at_most(1, 8)
    for call in tensor_calls(file, *_CLAMPS):
        ways = seen(context, FACT, file, call)
        if not ways or not (parts := operation(file, call)) or (is_old is False and "in place" not in ways):
            continue
        bounds = [*parts[1], *(each.value for each in call.keywords if each.arg in ("min", "max"))]
        floats = [each for each in bounds if type(number(each)) is not int and not is_constant(each, None)]
        yield Hit(
            call,
            "A bound used to be cast to the integer type of the tensor.",
            "Make the bound an integer.",
            partial(_cast, floats) if is_old or "in place" in ways else None,
            holds_for_any_data=_was_cast(file, parts[0]),
        )


def _was_cast(file: SourceFile, tensor: ast.expr, depth: int = 4) -> bool:
    """To integers, by the script; or it is a part of such a tensor."""
    if is_integer_tensor(file, tensor):
        return True
    whole: ast.AST | None = None
    if isinstance(tensor, ast.Subscript) or (isinstance(tensor, ast.Attribute) and tensor.attr == "T"):
        whole = tensor.value
    elif isinstance(tensor, ast.Name) and len(bindings := file.names.bindings(tensor.id, tensor)) == 1:
        statement = file.statement(bindings[0])
        whole = statement.value if isinstance(statement, ast.Assign) else None
    return isinstance(whole, ast.expr) and depth > 0 and _was_cast(file, whole, depth - 1)


def _cast(bounds: list[ast.expr], editor: Editor) -> None:
    for each in bounds:
        editor.replace(each, f"{editor.name('builtins.int', each)}({{0}})", each)


def examples() -> Iterator[Example]:
    start = "column, width = torch.tensor([1, 9]), torch.tensor(6.5)\n"
    yield fixed(
        start + "column.clamp_(0, width - 1)",
        start + "column.clamp_(0, int(width - 1))",
        facts={FACT: {"column.clamp_(0, width - 1)": ["in place"]}},
    )
    yield left_alone("x.clamp_(0, width - 1)")
    yield left_alone("y = column.clamp(0, 2.5)", torch=(2, 0), facts={FACT: {"column.clamp(0, 2.5)": True}})


RULE = Rule(
    id="float-clamp-bound",
    summary="`clamp` of an integer tensor to a float bound",
    why="The bound used to be cast to the tensor's type. Now `clamp_` raises `result type Float can't be cast`, "
    "and `clamp` silently gives floats.",
    changed_in="torch 1.9",
    effect="silent",
    fix="needs-fact",
    screen=("clamp",),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
