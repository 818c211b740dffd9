"""A moving average over a whole `state_dict`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name, variable
from rewriter.rulekit.origins import origins
from rewriter.rules._evidence import RAISED, raised, receiver

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ERROR = "result type Float can't be cast to the desired output type Long"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, _ in file.method_calls("mul_", "add_") if RAISED in context.facts else ():
        statement, tensor = file.statement(call), _written(call)
        if raised(context, file, call, _ERROR) and isinstance(statement, ast.Expr) and _is_state(file, tensor):
            yield Hit(
                call,
                "BatchNorm's count of batches is an integer, which this used to round. It is now left as it is.",
                "Average only the floats.",
                partial(_for_floats, statement, file.code(tensor)),
            )


def _written(call: ast.expr) -> ast.expr:
    while inner := receiver(call):
        call = inner
    return call


def _is_state(file: SourceFile, tensor: ast.expr) -> bool:
    """The variable of a loop over a `state_dict`, or over a list that was made of one."""
    name = (variable(tensor) or "").partition(".")[0]
    for loop in (each for each in file.ancestors(tensor) if isinstance(each, ast.For)):
        if any(variable(each) == name for each in ast.walk(loop.target)):
            named = [each for each in ast.walk(loop.iter) if isinstance(each, ast.Name | ast.Attribute)]
            values = [loop.iter, *(value for each in named for value in origins(file, each) if value)]
            return any(called_name(node) == "state_dict" for value in values for node in ast.walk(value))
    return False


def _for_floats(statement: ast.stmt, tensor: str, editor: Editor) -> None:
    import libcst as cst

    from rewriter.rulekit.twins import CannotEdit

    line = editor.spot(statement).statement
    if not isinstance(line, cst.SimpleStatementLine) or len(line.body) > 1:
        raise CannotEdit("the statement shares its line with another")

    def guarded(line: Any) -> cst.If:
        body = cst.IndentedBlock([line.with_changes(leading_lines=())])
        return cst.If(cst.parse_expression(f"{tensor}.is_floating_point()"), body, leading_lines=line.leading_lines)

    editor.with_draft(statement, lambda draft, spot: draft.change(spot.at(spot.statement), guarded))


def examples() -> Iterator[Example]:
    loop = "for mean in teacher.state_dict().values():\n    "
    facts = {RAISED: {"mean.mul_(0.9)": _ERROR}}
    yield fixed(loop + "mean.mul_(0.9)", loop + "if mean.is_floating_point():\n        mean.mul_(0.9)", facts=facts)
    yield left_alone("for mean in counts:\n    mean.mul_(0.9)", facts=facts)


RULE = Rule(
    id="averaged-counters",
    summary="`mul_(decay)` on every entry of a `state_dict`",
    why="A mean teacher averages buffers as well as weights, and one of BatchNorm's is an integer. That count is read "
    "only where `momentum` is None.",
    changed_in="torch 1.3",
    effect="error",
    fix="needs-fact",
    screen=("state_dict",),
    find=find,
    examples=examples,
)
