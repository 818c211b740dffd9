"""Python 2's `/` between integers."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.callers import unseen_calls
from rewriter.rulekit.calls import called_name, number
from rewriter.rules._division import Division, by_function, dividend, divisions, is_meant_as_fraction
from rewriter.rules._evidence import (
    is_trial,
    seen,
    sources_of,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "python-division"  # what was divided: floats, integers or share (a number from 0 to 1)

_ADVICE = "Write `//` where both sides are integers."
_EITHER = (
    "a // b if all(isinstance(n, int) or str(getattr(n, 'dtype', '')).startswith(('int', 'uint')) for n in (a, b)) "
    "else a / b"
)


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if not context.is_python2 or any(file.names.imported(a) == "__future__.division" for a in file.nodes(ast.alias)):
        return
    for node in divisions(file, ast.Div):
        kinds = seen(context, FACT, file, node)
        if not kinds and unreached(context, file, node) and isinstance(node, ast.BinOp):
            if _is_integer(file, node.left) and _is_integer(file, node.right):
                kinds = {"integers"}
            elif context.lines_run is not None and not any(map(_is_float, sources_of(file, node))):
                yield Hit(node, "If both sides are integers, Python 2 rounded this quotient down.", _ADVICE)
        if not kinds - {"floats"} or called_name(file.parent(node) or node) == "int":
            continue
        if _may_be_given_floats(file, context, node):
            kinds = kinds | {"floats"}
        edit = partial(_floor, node)
        if "floats" in kinds:
            message = "This divides both floats and integers, whose quotient Python 2 rounded down."
            yield Hit(node, message, _ADVICE, by_function(node, _EITHER) if is_trial(context) else None)
        elif kinds == {"share"} and is_meant_as_fraction(file, node):
            message = "Python 2 rounded this share down to 0, which looks like an old bug. It is now a fraction."
            yield Hit(node, message, "Keep it, unless the rounding was meant.", edit if is_trial(context) else None)
        else:
            yield Hit(node, "Python 2 rounded the quotient of two integers down.", _ADVICE, edit)


def _may_be_given_floats(file: SourceFile, context: Context, node: Division) -> bool:
    arguments = (each for call in unseen_calls(file, context, dividend(node)) for each in call.args)
    return any(_is_float(each) or called_name(each) == "item" for each in arguments)


def _is_integer(file: SourceFile, node: ast.expr) -> bool:
    if isinstance(node, ast.BinOp) and isinstance(node.op, ast.Add | ast.Sub | ast.Mult | ast.FloorDiv):
        return _is_integer(file, node.left) and _is_integer(file, node.right)
    node = file.names.value(node) or node
    if isinstance(node, ast.Subscript) and not isinstance(node.slice, ast.Slice):
        return isinstance(node.value, ast.Attribute) and node.value.attr == "shape"
    if isinstance(node, ast.Call):
        is_size = called_name(node) == "size" and len(node.args) == 1
        return is_size or file.resolve(node.func) in ("builtins.len", "builtins.int")
    return type(number(node)) is int


def _is_float(node: ast.AST) -> bool:
    return type(number(node)) is float or called_name(node) in ("float", "mean", "sqrt", "exp", "log", "norm")


def _floor(node: Division, editor: Editor) -> None:
    import libcst as cst

    kind = cst.FloorDivide if isinstance(node, ast.BinOp) else cst.FloorDivideAssign
    editor.change(
        node,
        lambda twin: twin.with_changes(operator=kind(twin.operator.whitespace_before, twin.operator.whitespace_after)),
    )


def examples() -> Iterator[Example]:
    yield fixed("pad = kernel / 2", "pad = kernel // 2", python2=True, facts={FACT: {"kernel / 2": ["integers"]}})
    yield fixed("width /= 2", "width //= 2", python2=True, facts={FACT: {"width /= 2": ["integers"]}})
    yield fixed("batches = len(data) / 32", "batches = len(data) // 32", python2=True)
    yield reported("print(right / total)", python2=True, facts={FACT: {"right / total": ["share"]}})
    yield left_alone("batches = len(data) / 32")
    yield left_alone("from __future__ import division\nbatches = len(data) / 32", python2=True)


RULE = Rule(
    id="python2-division",
    summary="`/` between Python or NumPy integers, in Python 2 code",
    why="Python 2 gave 3 for `7 / 2`, unless the file imported `division` from `__future__`. Sizes and indices "
    "now raise, and a schedule such as `0.1 ** (epoch / 30)` silently turns smooth.",
    changed_in="Python 3",
    effect="silent",
    fix="needs-fact",
    screen=("/",),
    find=find,
    examples=examples,
)
