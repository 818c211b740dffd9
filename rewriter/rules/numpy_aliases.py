"""`np.float`, `np.Inf` and `np.asscalar`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import bound, is_unpacking
from rewriter.rulekit.renaming import moved_names
from rewriter.rules._edits import written_as

_MOVES = {
    **{f"numpy.{name}": f"builtins.{name}" for name in ("float", "int", "complex", "object", "str")},
    **{f"numpy.{name}": "numpy.inf" for name in ("Inf", "Infinity", "infty", "PINF")},
    "numpy.NaN": "numpy.nan",
    "numpy.NAN": "numpy.nan",
    "numpy.float_": "numpy.float64",
    "numpy.complex_": "numpy.complex128",
    "numpy.unicode": "builtins.str",
    "numpy.unicode_": "numpy.str_",
    "numpy.string_": "numpy.bytes_",
    "numpy.product": "numpy.prod",
    "numpy.round_": "numpy.round",
    "numpy.bool8": "numpy.bool_",
    "numpy.int0": "numpy.intp",
    "numpy.alltrue": "numpy.all",
    "numpy.sometrue": "numpy.any",
    "numpy.cumproduct": "numpy.cumprod",
    "numpy.trapz": "numpy.trapezoid",
    "numpy.mat": "numpy.asmatrix",
    "numpy.lib.pad": "numpy.pad",
    "numpy.lib.arraypad.pad": "numpy.pad",
    "numpy.alen": "builtins.len",
    "numpy.warnings": "warnings",
    **{
        f"numpy.{name}": f"numpy.exceptions.{name}"
        for name in ("VisibleDeprecationWarning", "RankWarning", "ComplexWarning")
    },
    **{f"numpy.math.{name}": f"math.{name}" for name in ("factorial", "ceil", "floor", "sqrt", "log", "exp", "pi")},
}
_CALLS = {
    "numpy.in1d": "<numpy.isin>({0}, {1}).ravel()",
    "numpy.asfarray": "<numpy.asarray>({0}, <builtins.float>)",
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    yield from moved_names(file, _MOVES, "was removed")
    for call in file.calls("numpy.asscalar"):
        if isinstance(call.func, ast.Attribute) and (given := bound(call, ["a"])):
            yield _asscalar(call, given["a"])
    for node in file.references("numpy.NINF"):
        yield Hit(node, "`numpy.NINF` was removed.", "Use `-np.inf`.", written_as(node, "-<numpy.inf>"))
    for name, template in _CALLS.items():
        for call in file.calls(name):
            fits = isinstance(call.func, ast.Attribute) and not call.keywords and not is_unpacking(call)
            edit = written_as(call, template, *call.args) if fits and len(call.args) == template.count("{") else None
            yield Hit(call, f"`{name}` was removed.", f"Use `{template[1:].partition('>')[0]}`.", edit)


def _asscalar(call: ast.Call, array: ast.expr) -> Hit:
    advice = "Call `.item()` on the array."
    return Hit(call, "`numpy.asscalar` was removed.", advice, lambda editor: editor.replace(call, "{0}.item()", array))


def examples() -> Iterator[Example]:
    yield fixed("best, hits = np.Inf, hits.astype(np.float)", "best, hits = np.inf, hits.astype(float)")
    yield fixed("score = np.asscalar(a + b)", "score = (a + b).item()")
    yield fixed("found = np.in1d(hits, a)", "found = np.isin(hits, a).ravel()")
    yield left_alone("mask = np.zeros(3, np.bool).astype(np.float32)")
    yield left_alone("def convert(np):\n    return np.float")


RULE = Rule(
    id="numpy-aliases",
    summary="`np.float`, `np.int`, `np.Inf`, `np.asscalar` and the like",
    why="NumPy removed its aliases of Python's types and its second spellings. Each replacement gives what "
    "the old name gave.",
    changed_in="NumPy 1.24, 2.0",
    effect="error",
    fix="safe",
    screen=("numpy", "np."),
    find=find,
    examples=examples,
)
