"""`np.float`, `np.Inf` and `np.asscalar`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import bound
from rewriter.rulekit.renaming import moved_names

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
    **{f"numpy.math.{name}": f"math.{name}" for name in ("factorial", "ceil", "floor", "sqrt", "log", "exp", "pi")},
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    yield from moved_names(file, _MOVES, "was removed")
    for call in file.calls("numpy.asscalar"):
        if isinstance(call.func, ast.Attribute) and (given := bound(call, ["a"])):
            yield _asscalar(call, given["a"])


def _asscalar(call: ast.Call, array: ast.expr) -> Hit:
    advice = "Call `.item()` on the array."
    return Hit(call, "`numpy.asscalar` was removed.", advice, lambda editor: editor.replace(call, "{0}.item()", array))


def examples() -> Iterator[Example]:
    yield fixed("best, hits = np.Inf, hits.astype(np.float)", "best, hits = np.inf, hits.astype(float)")
    yield fixed("score = np.asscalar(a + b)", "score = (a + b).item()")
    yield left_alone("mask = np.zeros(3, np.bool).astype(np.float32)")
    yield left_alone("def convert(np):\n    return np.float")


RULE = Rule(
    id="numpy-aliases",
    summary="`np.float`, `np.int`, `np.Inf`, `np.asscalar` and the like",
    why="NumPy removed its aliases of Python's types and its second spellings. Each replacement is the very object "
    "that the alias stood for.",
    changed_in="NumPy 1.24, 2.0",
    effect="error",
    fix="safe",
    screen=("numpy", "np."),
    find=find,
    examples=examples,
)
