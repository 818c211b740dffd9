"""Facts about values that the legacy rules need, and that the source alone does not give."""

from __future__ import annotations

import os
import sys
from types import CodeType, FrameType, TracebackType

from ..compiler import Compiler
from ..coverage import Coverage
from ..options import Options
from ..sites import Sites
from ..watcher import Watcher
from . import (
    arithmetic,
    calls,
    distances,
    edge_values,
    elements,
    libraries,
    masks,
    optimizer_states,
    python_division,
    schedules,
)
from .fills import IntegerFills
from .idle_gradients import IdleGradients
from .ledger import Ledger
from .reshaped_copies import ReshapedCopies

_VISION_DATASETS = {"torchvision.datasets.cifar", "torchvision.datasets.mnist"}


class Facts:
    def __init__(self, options: Options, sites: Sites, watcher: Watcher, coverage: Coverage) -> None:
        self.ledger = Ledger(sites)
        self._options, self._sites, self._watcher, self._coverage = options, sites, watcher, coverage
        self._raised_at: set[tuple[CodeType, int]] = set()

    def install(self, compiler: Compiler) -> None:
        IntegerFills(self.ledger, self._sites, self._watcher).install(self._options.old_code)
        if not self._options.old_code:  # a script for current torch pays for nothing below
            return
        self.ledger.hear_from_forks()
        for family in (arithmetic, masks, edge_values, elements):
            family.install(self.ledger, self._watcher)
        elements.note_keys(self.ledger, self._sites)
        calls.install(self.ledger, self._sites)
        distances.install(self.ledger, self._watcher, self._sites.here)
        optimizer_states.install(self.ledger, self._sites.here)
        libraries.install(self.ledger, self._sites)
        schedules.install(self.ledger)
        python_division.install(self.ledger, compiler)
        IdleGradients(self.ledger, self._sites).install()
        ReshapedCopies(self.ledger, self._sites, self._watcher).install()
        self._coverage.on_error = self._on_error

    def _on_error(self, error: BaseException, traceback: TracebackType) -> None:
        """A bare `except:` may swallow the error of a removed API, and take a path that it never used to."""
        if (place := (traceback.tb_frame.f_code, traceback.tb_lasti)) not in self._raised_at:
            self._raised_at.add(place)
            site = self._sites.of_traceback(traceback)
            self.ledger.note("raised", f"{type(error).__name__}: {error}"[:500], site)
            if "boolean masks" in str(error):
                masks.note_byte_variables(self.ledger, traceback.tb_frame, site)
            if isinstance(error, ImportError) and _lies_beside(error.name or "", traceback.tb_frame):
                self.ledger.note("sibling-module", error.name or "", site)
            if isinstance(error, ModuleNotFoundError) and self._is_of_the_project(error.name or ""):
                self.ledger.note("own-module-missing", site=site)
            if isinstance(error, AttributeError) and _VISION_DATASETS & {
                each.__module__ for each in type(error.obj).__mro__
            }:
                self.ledger.note("vision-dataset", site=site)

    def _is_of_the_project(self, module: str) -> bool:
        folders = getattr(sys.modules.get(module.rpartition(".")[0]), "__path__", ())
        return any(map(self._sites.is_in_the_project, folders))


def _lies_beside(name: str, frame: FrameType) -> bool:
    beside = os.path.join(os.path.dirname(frame.f_code.co_filename), name)
    is_itself = f"{beside}.py" == frame.f_code.co_filename  # a wrapper, named after the package that it wraps
    is_there = (os.path.isfile(f"{beside}.py") and not is_itself) or os.path.isfile(f"{beside}/__init__.py")
    return is_there and bool(frame.f_globals.get("__package__"))
