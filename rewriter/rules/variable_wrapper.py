"""`Variable(x)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, is_unpacking, keyword, variable
from rewriter.rules._evidence import (
    receiver,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_MAKERS = (
    *("zeros", "ones", "rand", "randn", "eye", "arange", "zeros_like", "ones_like", "from_numpy"),
    *("FloatTensor", "LongTensor", "cuda.FloatTensor", "cuda.LongTensor"),
)
_CONVERSIONS = ("cuda", "cpu", "float", "long", "double", "to", "type", "view", "unsqueeze", "zero_")
_MESSAGE = "`Variable` is no longer needed, but it does detach its argument."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.autograd.Variable", "torch.autograd.variable.Variable"):
        if len(call.args) != 1 or is_unpacking(call) or any(each.arg != "requires_grad" for each in call.keywords):
            continue
        wanted = call.keywords[0].value if call.keywords else ast.Constant(False)
        advice = "Write `x` if it needs no gradient, else `x.detach()`; add `.requires_grad_()` if it was asked for."
        if not _is_outside_graph(file, call.args[0]) or not isinstance(wanted, ast.Constant):
            yield Hit(call, _MESSAGE, advice)
        else:
            yield Hit(call, _MESSAGE, advice, partial(_unwrap, call, bool(wanted.value)))


def _is_outside_graph(file: SourceFile, node: ast.expr) -> bool:
    """And new: a variable would pass `requires_grad_()`, or a later `resize_`, on to its other holders."""
    if called_name(node) in _CONVERSIONS and (inner := receiver(node)):
        return _is_outside_graph(file, inner)
    if not isinstance(node, ast.Call):
        return isinstance(node, ast.Attribute) and node.attr == "data" and variable(node.value) != "self"
    dotted = file.resolve(node.func) or ""
    # `FloatTensor(tensor)` is an alias that stays in the graph.
    may_alias = dotted.endswith("Tensor") and len(node.args) == 1 and not isinstance(node.args[0], ast.List)
    is_made = dotted.removeprefix("torch.") in _MAKERS and dotted.startswith("torch.") and not may_alias
    return is_made and not keyword(node, "requires_grad") and not is_unpacking(node)


def _unwrap(call: ast.Call, needs_gradient: bool, editor: Editor) -> None:
    editor.replace(call, "{0}.requires_grad_()" if needs_gradient else "{0}", call.args[0])


def examples() -> Iterator[Example]:
    head = "import torch\nfrom torch.autograd import Variable\n"
    yield fixed(head + "state = Variable(torch.zeros(2).float())", head + "state = torch.zeros(2).float()")
    yield fixed(head + "w = Variable(torch.ones(2), requires_grad=True)", head + "w = torch.ones(2).requires_grad_()")
    yield reported(head + "state = Variable(state)")
    yield reported(head + "state = Variable(self.data)")
    yield left_alone("from sympy import Variable\nx = Variable('x')")


RULE = Rule(
    id="variable-wrapper",
    summary="`Variable(x)`",
    why="It still works, and it detaches `x`. Dropping it around a tensor that is part of a graph would let "
    "gradients through, so it is dropped only around one that is plainly new.",
    changed_in="torch 0.4",
    effect="tidy",
    fix="safe",
    screen=("Variable",),
    find=find,
    examples=examples,
)
