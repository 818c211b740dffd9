"""Arguments that NumPy used to take."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, is_constant, is_unpacking, keyword
from rewriter.rules._edits import cast, renamed_argument, with_keyword, written_as
from rewriter.rules._evidence import RAISED, raised, sources_of

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_STACKS = ("numpy.stack", "numpy.hstack", "numpy.vstack", "numpy.dstack", "numpy.column_stack")
_KEYWORDS = {
    **{f"numpy.{name}": ("interpolation", "method") for name in ("percentile", "quantile", "nanpercentile")},
    **{f"numpy.{name}": ("normed", "density") for name in ("histogram", "histogram2d")},
    "numpy.reshape": ("newshape", "shape"),
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("numpy.array"):
        copy = keyword(call, "copy")
        if copy and is_constant(copy.value, False) and {each.arg for each in call.keywords} <= {"copy", "dtype"}:
            yield Hit(call, "`copy=False` now forbids a copy.", "Use `np.asarray`.", partial(_as_array, call, copy))
    for call in file.calls(*_STACKS):
        if call.args and raised(context, file, call, 'must be passed as a "sequence"'):
            yield Hit(call, "NumPy no longer stacks an iterator.", "Make it a list.", cast(call.args[0], "list"))
    for call in file.calls("numpy.linspace", "numpy.logspace"):
        if (count := argument(call, 2, "num")) and raised(context, file, call, "cannot be interpreted as an integer"):
            yield Hit(call, "The number of points must be an integer.", "Use `int`.", cast(count, "int"))
    for call in file.calls("numpy.set_printoptions"):
        if (limit := keyword(call, "threshold")) and file.resolve(limit.value) == "numpy.nan":
            yield Hit(call, "The threshold cannot be NaN.", "Use `np.inf`.", partial(_name, limit.value, "numpy.inf"))
    for call in file.calls("numpy.fromstring"):
        named = keyword(call, "sep")
        if (not argument(call, 3, "sep") or (named and is_constant(named.value, ""))) and not is_unpacking(call):
            yield Hit(call, "`fromstring` no longer reads bytes.", "Use `frombuffer`.", partial(_from_buffer, call))
    for node in file.attributes("tostring"):
        if raised(context, file, node, "has no attribute 'tostring'"):
            yield Hit(node, "`tostring` was removed.", "Use `tobytes`.", partial(_to_bytes, node))
    for function, (old, new) in _KEYWORDS.items():
        for given in filter(None, (keyword(call, old) for call in file.calls(function))):
            yield Hit(given, f"`{old}=` was renamed.", f"Use `{new}=`.", renamed_argument(given, new))
    for call in file.calls("numpy.sum"):
        if len(call.args) == 1 and not call.keywords and isinstance(call.args[0], ast.GeneratorExp):
            yield Hit(
                call, "`np.sum` no longer takes a generator.", "Use `sum`.", written_as(call.func, "<builtins.sum>")
            )
    for call, array in file.method_calls("ptp"):
        if not call.args and not call.keywords and raised(context, file, call.func, "ptp"):
            yield Hit(
                call, "The method `ptp` was removed.", "Use `np.ptp`.", written_as(call, "<numpy.ptp>({0})", array)
            )
    yield from _loads_of_objects(file, context)


def _loads_of_objects(file: SourceFile, context: Context) -> Iterator[Hit]:
    """An archive raises only where one of its arrays is read."""
    failed = [node for node in file.nodes(ast.Call, ast.Subscript) if raised(context, file, node, "allow_pickle")]
    loads = list(file.calls("numpy.load"))
    read = (node.value if isinstance(node, ast.Subscript) else node for node in failed)
    near = {each for node in read for each in ([node] if node in loads else sources_of(file, node))}
    for call in loads:
        if call in near and not argument(call, 2, "allow_pickle"):
            message = "This file holds pickled objects, which `np.load` now refuses unless told. They can run code."
            yield Hit(
                call, message, "Pass `allow_pickle=True`, if you trust it.", with_keyword(call, "allow_pickle", "True")
            )


def _as_array(call: ast.Call, copy: ast.keyword, editor: Editor) -> None:
    _name(call.func, "numpy.asarray", editor)
    editor.drop_argument(copy)


def _name(node: ast.expr, dotted: str, editor: Editor) -> None:
    editor.replace(node, editor.name(dotted, node))


def _from_buffer(call: ast.Call, editor: Editor) -> None:
    _name(call.func, "numpy.frombuffer", editor)
    if separator := keyword(call, "sep"):
        editor.drop_argument(separator)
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
        "pixels = np.fromstring(raw, dtype='uint8', sep='')", "pixels = np.frombuffer(raw, dtype='uint8').copy()"
    )
    yield fixed(
        "raw = a.tostring()", "raw = a.tobytes()", facts={RAISED: {"a.tostring": "has no attribute 'tostring'"}}
    )
    yield fixed(
        "table = np.load(path).item()",
        "table = np.load(path, allow_pickle=True).item()",
        facts={RAISED: {"np.load(path)": "Object arrays cannot be loaded when allow_pickle=False"}},
    )
    yield fixed(
        "with np.load(path) as archive:\n    pairs = list(archive.items())",
        "with np.load(path, allow_pickle=True) as archive:\n    pairs = list(archive.items())",
        facts={RAISED: {"list(archive.items())": "Object arrays cannot be loaded when allow_pickle=False"}},
    )
    yield fixed("n = np.sum(p.numel() for p in weights)", "n = sum(p.numel() for p in weights)")
    yield fixed("cut = np.percentile(x, 9, interpolation='lower')", "cut = np.percentile(x, 9, method='lower')")
    yield left_alone("row = np.fromstring(line, sep=' ')")


RULE = Rule(
    id="numpy-arguments",
    summary="`copy=False`, stacking an iterator, `fromstring` and the like",
    why="Each edit spells out what NumPy used to do by itself.",
    changed_in="NumPy 1.14 to 2.4",
    effect="error",
    fix="needs-fact",
    screen=("numpy", "np.", "tostring", "ptp"),
    find=find,
    examples=examples,
)
