"""`F.softmax(x)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, is_unpacking, keyword
from rewriter.rules._evidence import (
    receiver,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_NAMES = ("softmax", "log_softmax", "softmin")
_LAYERS = ("torch.nn.Softmax", "torch.nn.LogSoftmax", "torch.nn.Softmin")
_MESSAGE = "Without `dim`, torch picks the dimension from the rank of the input, and warns."
_ADVICE = "Pass `dim=0` for 0, 1 or 3 dimensions, else `dim=1`. That is not always -1."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls(*(f"torch.nn.functional.{name}" for name in _NAMES)):
        if len(call.args) == 1 and not keyword(call, "dim") and not is_unpacking(call):
            rank = _rank(file, file.names.value(call.args[0]) or call.args[0])
            yield Hit(call, _MESSAGE, _ADVICE, partial(_name_dim, call, rank) if rank else None)
    for call in file.calls(*_LAYERS):
        if not call.args and not call.keywords:
            yield Hit(call, _MESSAGE, _ADVICE)


def _rank(file: SourceFile, node: ast.expr) -> int | None:
    if not isinstance(node, ast.Call) or called_name(node) not in ("view", "reshape") or is_unpacking(node):
        return None
    if any(isinstance(size, ast.Tuple | ast.List) for size in node.args) or len(node.args) < 2:
        return None
    return len(node.args) if receiver(node) and not file.resolve(node.func) else None


def _name_dim(call: ast.Call, rank: int, editor: Editor) -> None:
    editor.set_keyword(call, "dim", "0" if rank == 3 else "1")


def examples() -> Iterator[Example]:
    start = "scores = torch.arange(12.0)\n"
    yield fixed(start + "p = F.softmax(scores.view(2, 3, 2))", start + "p = F.softmax(scores.view(2, 3, 2), dim=0)")
    yield fixed(start + "p = F.log_softmax(scores.view(-1, 4))", start + "p = F.log_softmax(scores.view(-1, 4), dim=1)")
    yield reported("p = F.softmax(scores)")
    yield reported("import torch as th\np = th.nn.functional.softmax(th.reshape(scores, shape))")
    yield left_alone("p = F.softmax(scores, 1)")


RULE = Rule(
    id="implicit-softmax-dim",
    summary="`softmax` without `dim`",
    why="It still works, with a warning. The dimension that torch picks is 0 for an input with 0, 1 or 3 "
    "dimensions, and 1 otherwise, so `dim=-1` or `dim=1` may change the result. It is written out where the "
    "source shows the rank.",
    changed_in="torch 0.3",
    effect="tidy",
    fix="safe",
    screen=("oftm",),
    find=find,
    examples=examples,
)
