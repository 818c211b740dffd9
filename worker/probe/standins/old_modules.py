"""Whole modules that libraries other than torch have dropped. They are supplied for the run, and reported."""

from __future__ import annotations

import importlib.util
import re
import sys
from collections.abc import Callable
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

from . import old_albumentations
from .hooks import member

# Where each one's contents are now.
_MOVED = {
    **old_albumentations.MODULES,
    "sklearn.cross_validation": "sklearn.model_selection",
    "sklearn.grid_search": "sklearn.model_selection",
    "sklearn.tree.tree": "sklearn.tree._classes",
    "sklearn.utils.linear_assignment_": "scipy.optimize",
    "sklearn.externals.joblib": "joblib",
    "sklearn.externals.six": "six",
    "scipy.sparse.linalg.eigen.arpack": "scipy.sparse.linalg",
    "scipy.misc.pilutil": "scipy.misc",
    "skimage.measure.simple_metrics": "skimage.measure",
}
_OF_A_TRANSFORMER = re.compile(r"transformers\.(modeling|tokenization|configuration)_(?P<family>\w+)")
_NO_LONGER_PACKAGES = ("scipy.sparse.linalg.eigen",)


def _linear_assignment(costs: Any) -> Any:
    return member("numpy", "column_stack")(member("scipy.optimize", "linear_sum_assignment")(costs))


def _new_name(name: str) -> str:
    """Empty if there is none. scikit-learn 0.22 put an underscore before the names of most of its modules."""
    package, _, last = name.rpartition(".")
    if found := _OF_A_TRANSFORMER.fullmatch(name):
        return _within_its_family(found["family"], last)
    if name in _MOVED or not package.startswith("sklearn.") or last.startswith("_"):
        return _MOVED.get(name, "")
    private = f"{package}._{last}"
    return private if importlib.util.find_spec(private) else ""


def _within_its_family(family: str, module: str) -> str:
    """transformers 4 gave each family of models a package."""
    package = f"transformers.models.{family}"
    is_there = importlib.util.find_spec(package) and importlib.util.find_spec(f"{package}.{module}")
    return f"{package}.{module}" if is_there else ""


class OldModules:
    """The last to be asked, so that an installed module always wins."""

    def __init__(self, report: Callable[[str], None]) -> None:
        self._report = report

    def install(self, when_imported: Callable[[str, Callable[[Any], None]], None]) -> None:
        sys.meta_path.append(self)
        for name in _NO_LONGER_PACKAGES:
            when_imported(name, lambda module: vars(module).setdefault("__path__", []))

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if _new_name(name) else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        new = importlib.import_module(_new_name(module.__name__))
        self._report(module.__name__)
        vars(module)["__getattr__"] = lambda name: (
            _linear_assignment if name == "linear_assignment" else getattr(new, name)
        )
