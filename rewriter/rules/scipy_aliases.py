"""`scipy.array`, `scipy.finfo` and the other names that SciPy took from NumPy."""

from __future__ import annotations

from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.renaming import moved_names

_SAME = """
    absolute all allclose amax amin angle any append arange arctan arctan2 argmax argmin argsort around array asarray
    average bincount ceil clip concatenate conj convolve copy corrcoef cos cosh cov cross cumsum delete diag diff dot
    dstack dtype e einsum empty exp expand_dims eye finfo float32 float64 floor full hamming hanning histogram hstack
    identity iinfo imag inf insert int32 int64 interp isfinite isinf isnan kron linspace load loadtxt log1p logical_and
    logical_not logical_or logspace matrix maximum mean median meshgrid mgrid minimum multiply nan ndarray newaxis
    nonzero ones ones_like outer percentile pi polyfit polyval prod random ravel real repeat reshape roll save savetxt
    shape sign sin sinh size sort square squeeze stack std sum tan tanh tile trace transpose uint8 unique var vstack
    where zeros zeros_like
"""
# SciPy's forms of these gave a complex result where NumPy's of the same name give nan.
_COMPLEX = ("sqrt", "log", "log2", "log10", "logn", "power", "arccos", "arcsin", "arctanh")
_MOVES = {
    **{f"scipy.{name}": f"numpy.{name}" for name in _SAME.split()},
    **{f"scipy.{name}": f"numpy.lib.scimath.{name}" for name in _COMPLEX},
    **{f"scipy.{name}": f"numpy.random.{name}" for name in ("rand", "randn")},
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    yield from moved_names(file, _MOVES, "was removed")


def examples() -> Iterator[Example]:
    usual = "import numpy as np\nimport scipy\n"
    yield fixed(usual + "tiny = scipy.finfo(float).eps", usual + "tiny = np.finfo(float).eps")
    yield fixed(usual + "root = scipy.sqrt(-1)", usual + "root = np.lib.scimath.sqrt(-1)")
    yield fixed("from scipy import interp", "from numpy import interp")
    yield fixed("from scipy import ones, pi as PI", "from numpy import ones, pi as PI")
    yield fixed(
        "from scipy import ones, sparse, sqrt, zeros",
        "from scipy import sparse\nfrom numpy import ones, zeros\nfrom numpy.lib.scimath import sqrt",
    )
    yield left_alone("import scipy.sparse as sp\nloops = sp.eye(3)")
    yield left_alone("import scipy as sp\nimport scipy.sparse as sp\nloops = sp.eye(3)")


RULE = Rule(
    id="scipy-aliases",
    summary="`scipy.array`, `scipy.finfo`, `scipy.sqrt` and the like",
    why="SciPy no longer offers NumPy's functions under its own name. Each replacement is the function that the old "
    "name stood for.",
    changed_in="SciPy 1.12",
    effect="error",
    fix="safe",
    screen=("scipy",),
    find=find,
    examples=examples,
)
