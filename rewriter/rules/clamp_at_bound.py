"""`clamp` of a value that lies exactly on a bound."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.callers import may_be_none
from rewriter.rulekit.calls import called_name, is_constant, variable
from rewriter.rules._evidence import (
    operation,
    seen,
    tensor_calls,
    unused_name,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "at-bound"  # a value that needs a gradient was equal to a bound

_NOT_PLAIN = (ast.Call, ast.IfExp, ast.BoolOp, ast.Compare, ast.NamedExpr, ast.Dict, ast.Set)
_PARAMETERS = {"clamp": ("min", "max"), "clip": ("min", "max"), "clamp_min": ("min",), "clamp_max": ("max",)}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(1, 13)) is False:
        return
    for call in tensor_calls(file, *_PARAMETERS, *(f"{name}_" for name in _PARAMETERS)):
        if not seen(context, FACT, file, call) or not (parts := operation(file, call)):
            continue
        names = _PARAMETERS.get(called_name(call) or "", ())
        given = dict(zip(names, parts[1], strict=False)) | {each.arg or "": each.value for each in call.keywords}
        bounds = {name: value for name, value in given.items() if not is_constant(value, None)}
        can_repeat = not any(isinstance(each, _NOT_PLAIN) for value in bounds.values() for each in ast.walk(value))
        can_repeat &= not any(may_be_none(file, value) for value in bounds.values())
        can_edit = is_old and bounds and set(bounds) <= set(names) and can_repeat
        yield Hit(
            call,
            "A value exactly on a bound used to pass its gradient on. It now gets none, and may stay there for good.",
            "Use `torch.where(x < low, low, x)`.",
            partial(_as_where, call, parts[0], bounds) if can_edit else None,
        )


def _as_where(call: ast.Call, tensor: ast.expr, bounds: dict[str, ast.expr], editor: Editor) -> None:
    where = editor.name("torch.where", call)
    first = again = "{0}"
    if variable(tensor) is None:  # evaluate it once
        again = unused_name(editor.file, "unclamped")
        first = f"({again} := {{0}})"
    template = again
    for index, (name, value) in reversed(list(enumerate(bounds.items()))):
        limit = editor.file.code(value)
        test = f"{again if index else first} {'<' if name == 'min' else '>'} {limit}"
        template = f"{where}({test}, {limit}, {template})"
    editor.replace(call, template, tensor)


def examples() -> Iterator[Example]:
    code = "gate = torch.tensor([0.0, 0.5, 2.0], requires_grad=True)\nopen_ = {}\nopen_.sum().backward()"
    yield fixed(
        code.format("gate.clamp(min=0)"),
        code.format("torch.where(gate < 0, 0, gate)"),
        torch=(1, 4),
        facts={FACT: {"gate.clamp(min=0)": True}},
    )
    yield fixed(
        code.format("torch.clamp(gate * 2, 0, 1)"),
        code.format("torch.where((unclamped := (gate * 2)) < 0, 0, torch.where(unclamped > 1, 1, unclamped))"),
        torch=(1, 4),
        facts={FACT: {"torch.clamp(gate * 2, 0, 1)": True}},
    )
    yield left_alone("p = p.clamp(min=1e-7)", torch=(1, 4))


RULE = Rule(
    id="clamp-at-bound",
    summary="`clamp` of a value exactly on a bound",
    why="A value equal to a bound used to get a gradient of 1, and now gets 0. So `clamp(min=0)` freezes a "
    "parameter that starts at zero.",
    changed_in="torch 2",
    effect="silent",
    fix="needs-fact",
    screen=("clamp", "clip"),
    find=find,
    examples=examples,
)
