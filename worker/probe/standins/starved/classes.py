"""Watches the project's dataset classes. One that fails for lack of a file is from then on run in pieces."""

from __future__ import annotations

import ast
import builtins
import contextlib
import functools
import inspect
import os
import re
import zlib
from collections import defaultdict
from collections.abc import Callable
from types import FunctionType
from typing import Any

import torch

from ...compiler import Compiler
from ...coverage import Coverage
from ...sites import Sites, all_frames
from .. import synthetic
from ..hooks import Note
from ..misses import Misses
from .pieces import body_of
from .stepping import Call, is_for_lack_of_a_file, is_the_scripts_own
from .values import Data, Samples, filled, is_a_mask, is_lacking

PREFIX = "Dataset:"  # of the paths in `StandIns.data` that describe such samples
USUAL_COUNT = 128
HELD_OUT_SHARE = 4

_WATCH = "__gradmend_watch_class__"
_SAMPLES = "gradmend_samples"
_DEFAULTS: dict[str, Data] = {
    "images": {"kind": "images", "shape": (3, 128, 128)},
    "masks": {"kind": "masks", "shape": (1, 128, 128)},
    "array": {"kind": "array", "shape": (16,)},
    "labels": {"kind": "labels", "shape": ()},
}
_HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|test|eval|dev)(set|ing)?(?![a-z])", re.IGNORECASE)
_IMAGE_FILE = re.compile(r"\.(png|jpe?g|bmp|tiff?|ppm|pgm|webp)$", re.IGNORECASE)
_READ_NO_IMAGES = ("numpy", "scipy.io", "h5py", "pandas", "torch.serialization", "gzip", "zipfile", "tarfile")


class StarvedDatasets:
    def __init__(self, data: list[Data], samples: int | None, held_out: int | None, sites: Sites, note: Note) -> None:
        self.lacks = self.served = 0
        self.is_in_a_sample, self.has_returned_a_lack, self.targets = False, False, ""
        self._data = {each["path"].removeprefix(PREFIX): each for each in data if each["path"].startswith(PREFIX)}
        self._count = samples or USUAL_COUNT
        self._held_out = held_out or max(self._count // HELD_OUT_SHARE, 1)
        self._sites, self._note = sites, note
        self._inside: list[Any] = []  # the datasets whose methods are running
        self._left_out: dict[str, dict[ast.AST, None]] = defaultdict(dict)
        self._images: dict[str, bool] = {}  # the files that were made, and whether each is a mask

    def install(self, compiler: Compiler, coverage: Coverage, misses: Misses) -> None:
        self._coverage = coverage
        if self._data:
            vars(builtins)[_WATCH] = self._watch
            compiler.add(_decorate_classes)
            misses.before_read, misses.is_excused = self._before_read, self._excuse

    def left_out(self, filename: str, node: ast.stmt | ast.expr) -> None:
        self.lacks += 1
        path = self._sites.path_of(filename) or filename
        self._left_out[path][node] = None
        self._coverage.left_out[path].update(range(node.lineno, (node.end_lineno or node.lineno) + 1))

    def note_what_was_left_out(self) -> None:
        """The key stands for the statements' text, so that a patch which changes one is noticed."""
        for path, nodes in self._left_out.items():
            texts = sorted(set(map(ast.unparse, nodes)))
            text = f"A dataset in {path} could not read its files. {len(texts)} of its statements were left out."
            self._note(f"left-out:{path}:{zlib.crc32(repr(texts).encode(errors='replace')):08x}", text)

    def _watch(self, kind: Any) -> Any:
        is_indexed = hasattr(kind, "__getitem__") and hasattr(kind, "__len__")
        is_dataset = isinstance(kind, type) and (is_indexed or issubclass(kind, torch.utils.data.Dataset))
        if is_dataset and not issubclass(kind, torch.nn.Module | dict | list | tuple):
            for name, method in list(vars(kind).items()):
                is_special = name.startswith("__") and name not in ("__init__", "__getitem__", "__len__")
                if isinstance(method, FunctionType) and not is_special:
                    setattr(kind, name, self._watched(kind, method))
        return kind

    def _watched(self, kind: type, method: FunctionType) -> Callable[..., Any]:
        @functools.wraps(method)
        def call(*args: Any, **kwargs: Any) -> Any:
            if not (args and isinstance(dataset := args[0], kind) and hasattr(dataset, "__dict__")):
                return method(*args, **kwargs)
            is_outermost = not any(each is dataset for each in self._inside)
            was_in_a_sample = self.is_in_a_sample
            self.is_in_a_sample |= method.__name__ == "__getitem__"
            self._inside.append(dataset)
            try:
                return self._call(kind, method, args, kwargs, is_outermost)
            finally:
                self._inside.pop()
                self.is_in_a_sample = was_in_a_sample

        return call

    def _call(
        self, kind: type, method: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any], is_outermost: bool
    ) -> Any:
        dataset, name = args[0], method.__name__
        if _SAMPLES not in vars(dataset):
            lacks = self.lacks
            try:
                with self._coverage.forgetting_errors():
                    result = method(*args, **kwargs)
                if not (is_outermost and self.lacks > lacks and _has_come_to_nothing(name, dataset, result)):
                    return result
            except Exception as error:
                has_missed = self.lacks > lacks or is_for_lack_of_a_file(error)
                if is_the_scripts_own(error) or not (is_outermost and has_missed):
                    raise
            vars(dataset)[_SAMPLES] = self._samples_for(dataset, (*args[1:], *kwargs.values()), kwargs)
        samples: Samples = vars(dataset)[_SAMPLES]
        if (body := body_of(method, kind.__name__)) is None:
            return method(*args, **kwargs)
        if gives_the_sample := is_outermost and name == "__getitem__":
            if isinstance(index := args[-1], int) and index >= len(dataset):  # a `for` over the dataset ends by this
                raise IndexError(index)
            samples.begin(index)
        call = Call(method.__code__.co_filename, _variables(kind, method, args, kwargs), dataset, samples, self)
        samples.is_stepping, lacks, targets = True, self.lacks, self.targets
        try:
            with self._coverage.forgetting_errors():
                result = call.run(body, gives_the_sample)
        finally:
            samples.is_stepping = not is_outermost
            for role in samples.made if is_outermost else ():
                self._note_use(role)
        self.targets = targets
        if self.is_in_a_sample and (form := samples.form_of_entries):
            result = filled(result, "", lambda _: form(samples))
        self.has_returned_a_lack = is_lacking(result)
        if self.is_in_a_sample and not self.has_returned_a_lack:
            self.lacks = lacks  # it has made up for them, so they excuse no error of its caller's
        return samples.count if name == "__len__" and (is_lacking(result) or result <= 0) else result

    def _samples_for(self, dataset: object, given: tuple[object, ...], keywords: dict[str, Any]) -> Samples:
        words = " ".join([type(dataset).__name__, *(each for each in given if isinstance(each, str))])
        is_held_out = any(value is False for name, value in keywords.items() if "train" in name.lower())
        is_held_out |= bool(_HELD_OUT.search(words)) and "train" not in words.lower()
        counts = [each["count"] for each in self._data.values() if each["count"]]
        described = {role: {"classes": 2, "dtype": None, **usual} for role, usual in _DEFAULTS.items()} | self._data
        return Samples(described, max(counts, default=self._held_out if is_held_out else self._count))

    def _note_use(self, role: str) -> None:
        data = self._data.get(role) or _DEFAULTS[role]
        shape = f" of shape {'x'.join(map(str, data['shape']))}" if data["shape"] else ""
        what = "arrays" if data["kind"] == "array" else data["kind"]
        self._note(f"data:{PREFIX}{role}", f"Synthetic {what}{shape} stood in for what a dataset could not read.")

    def _excuse(self) -> bool:
        self.lacks += bool(self._inside)
        return bool(self._inside)

    def _before_read(self, path: str) -> None:
        """Puts an image where a starved dataset looks for one."""
        samples = vars(self._inside[-1]).get(_SAMPLES) if self._inside and self.is_in_a_sample else None
        if samples is None or not _IMAGE_FILE.search(path) or (os.path.lexists(path) and path not in self._images):
            return
        if any(str(frame.f_globals.get("__name__")).startswith(_READ_NO_IMAGES) for frame in all_frames()):
            self.lacks += 1
            return
        self.served += 1
        if self._images.get(path) == (is_mask := is_a_mask(self.targets, os.path.relpath(path))):
            return
        picture = synthetic.png(samples.mask() if is_mask else samples.image())
        with contextlib.suppress(OSError):
            if path in self._images:  # a name that the script meant to turn into its mask's
                os.remove(path)
            os.makedirs(os.path.dirname(path), exist_ok=True)
            with open(path, "xb") as file:
                file.write(picture)
            self._images[path] = is_mask


def _decorate_classes(tree: ast.Module, _path: str) -> None:
    for node in ast.walk(tree):
        if isinstance(node, ast.ClassDef):
            node.decorator_list.append(ast.copy_location(ast.Name(_WATCH, ast.Load()), node))


def _has_come_to_nothing(method: str, dataset: Any, result: object) -> bool:
    if method in ("__getitem__", "__len__"):
        return result is None
    with contextlib.suppress(TypeError, AttributeError):  # it has no length, or not yet
        return len(dataset) == 0
    return False


def _variables(kind: type, method: FunctionType, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
    """One table for all, so that a comprehension sees the method's own."""
    given = inspect.signature(method).bind(*args, **kwargs)
    given.apply_defaults()
    cells = zip(method.__code__.co_freevars, method.__closure__ or (), strict=True)
    return {
        **method.__globals__,
        **{name: cell.cell_contents for name, cell in cells},
        "super": lambda *pair: super(*(pair or (kind, args[0]))),
        **given.arguments,
    }
