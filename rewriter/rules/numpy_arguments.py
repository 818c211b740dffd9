"""Arguments that NumPy used to take."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, is_constant, keyword
from rewriter.rules._evidence import RAISED, raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_STACKS = ("numpy.stack", "numpy.hstack", "numpy.vstack", "numpy.dstack", "numpy.column_stack")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("numpy.array"):
        copy = keyword(call, "copy")
        if copy and is_constant(copy.value, False) and {each.arg for each in call.keywords} <= {"copy", "dtype"}:
            yield Hit(call, "`copy=False` now forbids a copy.", "Use `np.asarray`.", partial(_as_array, call, copy))
    for call in file.calls(*_STACKS):
        if call.args and raised(context, file, call, 'must be passed as a "sequence"'):
            yield Hit(
                call, "NumPy no longer stacks an iterator.", "Make it a list.", partial(_cast, call.args[0], "list")
            )
    for call in file.calls("numpy.linspace", "numpy.logspace"):
        if (count := argument(call, 2, "num")) and raised(context, file, call, "cannot be interpreted as an integer"):
            yield Hit(call, "The number of points must be an integer.", "Use `int`.", partial(_cast, count, "int"))
    for call in file.calls("numpy.set_printoptions"):
        if (limit := keyword(call, "threshold")) and file.resolve(limit.value) == "numpy.nan":
            yield Hit(call, "The threshold cannot be NaN.", "Use `np.inf`.", partial(_name, limit.value, "numpy.inf"))
    for call in file.calls("numpy.fromstring"):
        if not argument(call, 3, "sep"):
            yield Hit(call, "`fromstring` no longer reads bytes.", "Use `frombuffer`.", partial(_from_buffer, call))
    for node in file.attributes("tostring"):
        if raised(context, file, node, "has no attribute 'tostring'"):
            yield Hit(node, "`tostring` was removed.", "Use `tobytes`.", partial(_to_bytes, node))


def _as_array(call: ast.Call, copy: ast.keyword, editor: Editor) -> None:
    _name(call.func, "numpy.asarray", editor)
    editor.drop_argument(copy)


def _cast(value: ast.expr, kind: str, editor: Editor) -> None:
    editor.replace(value, f"{editor.name(f'builtins.{kind}', value)}({{0}})", value)


def _name(node: ast.expr, dotted: str, editor: Editor) -> None:
    editor.replace(node, editor.name(dotted, node))


def _from_buffer(call: ast.Call, editor: Editor) -> None:
    _name(call.func, "numpy.frombuffer", editor)
    editor.replace(call, "{0}.copy()", call)  # `fromstring` gave an array that could be written to


def _to_bytes(node: ast.Attribute, editor: Editor) -> None:
    editor.rename(node, "tobytes")


def examples() -> Iterator[Example]:
    yield fixed("action = np.array(action, copy=False)", "action = np.asarray(action)")
    yield fixed(
        "rows = np.vstack(map(load, names))",
        "rows = np.vstack(list(map(load, names)))",
        facts={RAISED: {"np.vstack(map(load, names))": 'arrays to stack must be passed as a "sequence" type'}},
    )
    yield fixed(
        "rows = np.stack(load(name) for name in names)",
        "rows = np.stack(list((load(name) for name in names)))",
        facts={RAISED: {"np.stack(load(name) for name in names)": 'must be passed as a "sequence" type'}},
    )
    yield fixed(
        "steps = np.linspace(0, 1, n / 2)",
        "steps = np.linspace(0, 1, int(n / 2))",
        facts={RAISED: {"np.linspace(0, 1, n / 2)": "'float' object cannot be interpreted as an integer"}},
    )
    yield fixed("np.set_printoptions(threshold=np.nan)", "np.set_printoptions(threshold=np.inf)")
    yield fixed("pixels = np.fromstring(raw, np.uint8)", "pixels = np.frombuffer(raw, np.uint8).copy()")
    yield fixed(
        "raw = a.tostring()", "raw = a.tobytes()", facts={RAISED: {"a.tostring": "has no attribute 'tostring'"}}
    )
    yield left_alone("row = np.fromstring(line, sep=' ')")


RULE = Rule(
    id="numpy-arguments",
    summary="`copy=False`, stacking an iterator, `fromstring` and the like",
    why="Each edit spells out what NumPy used to do by itself.",
    changed_in="NumPy 1.14 to 2.3",
    effect="error",
    fix="needs-fact",
    screen=("numpy", "np.", "tostring"),
    find=find,
    examples=examples,
)
