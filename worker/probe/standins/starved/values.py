"""What a dataset would have read. It stays a placeholder until a statement needs it, which shows what form it has."""

from __future__ import annotations

import io
import numbers
import os
import re
from collections.abc import Callable, Iterator
from typing import Any

import torch

from ...tensors import Unwatched
from .. import synthetic
from ..hooks import member

MARK = "made-up-"
LARGEST_CONTAINER = 32  # a larger one is an index, and no part of a sample
ANOTHER_LOOK = 1000  # added to the class, for each further image of one sample

Form = Callable[["Samples"], Any]
Data = dict[str, Any]  # as `worker.stand_ins.Data`


class Lacking(str):
    """As text it names an image file, so that the dataset's own reader can open it."""

    samples: Samples
    label: int

    def __getitem__(self, _: object) -> Any:
        return self.samples.indexed()

    def __len__(self) -> int:
        return self.samples.count

    def __iter__(self) -> Iterator[str]:
        raise TypeError("the files that this would come from are missing")

    def __index__(self) -> int:
        return self.label

    __int__ = __index__

    def __reduce__(self) -> tuple[type, tuple[str]]:
        return str, (str.__str__(self),)

    def __deepcopy__(self, _: object) -> Lacking:
        return self


class Samples:
    """The made-up samples of one dataset."""

    def __init__(self, described: dict[str, Data], count: int) -> None:
        """`described` has the settings for each role: "images", "masks", "array" and "labels"."""
        self.count, self.classes = count, max(each["classes"] for each in described.values())
        self.form_of_entries: Form | None = None  # while set, a placeholder's entries are real values
        self.made: list[str] = []  # the role of each value made for this sample
        self._described = described
        self._number = self._names = 0

    def begin(self, index: object) -> None:
        distinct = self.classes * max(1, 2 * synthetic.SCENES // self.classes)
        self._number = int(index) % distinct if isinstance(index, numbers.Integral) else 0
        self._names, self.made = 0, []

    def lacking(self) -> Lacking:
        self._names += 1
        value = Lacking(f"{MARK}{self._number:05}-{self._names}.png")
        value.samples, value.label = self, self._number % self.classes
        return value

    def indexed(self) -> Any:
        return self.form_of_entries(self) if self.form_of_entries else self.lacking()

    def label(self) -> int:
        self._use("labels")
        return self._number % self.classes

    def image(self) -> torch.Tensor:
        """Two images of one sample must differ, or a patch could swap them unseen."""
        look = self._number % self.classes + ANOTHER_LOOK * self.made.count("images")
        return self._pixels(self._use("images"), look)

    def mask(self) -> torch.Tensor:
        return self._pixels(self._use("masks"), 0)

    def array(self) -> Any:
        data = self._use("array")
        shape, seed = tuple(data["shape"]), self._number * ANOTHER_LOOK + len(self.made)
        with Unwatched():
            if data["kind"] == "labels":
                return synthetic.labels(self._number + 1, self.classes, shape)[-1].numpy()
            centre = synthetic.rows(self.classes, self.classes, shape)[self._number % self.classes]
            noise = torch.rand(shape, generator=torch.Generator().manual_seed(seed), device="cpu")
            scale = {"uint8": 255, "int64": 10}.get(data["dtype"], 1)
            return ((0.7 * centre + 0.3 * noise) * scale).numpy().astype(data["dtype"] or "float32")

    def _use(self, role: str) -> Data:
        self.made.append(role)
        return self._described[role]

    def _pixels(self, data: Data, look: int) -> torch.Tensor:
        shape = (1, *(data["shape"] or (3, 128, 128)))[-3:]
        with Unwatched():
            if data["kind"] == "images":
                return synthetic.image(self._number, look, shape)
            inside = 255 if data["classes"] == 1 else 1
            return synthetic.mask(self._number, *shape[1:]).to(torch.uint8).expand(shape) * inside


def _rows(pixels: torch.Tensor) -> Any:
    return pixels.permute(1, 2, 0).squeeze(2).numpy().copy()


def _picture(pixels: torch.Tensor) -> Any:
    return member("PIL.Image", "fromarray")(_rows(pixels))


_IMAGE: list[Form] = [lambda s: _picture(s.image()), lambda s: _rows(s.image()), lambda s: s.image() / 255]
_MASK: list[Form] = [lambda s: _picture(s.mask()), lambda s: _rows(s.mask()), lambda s: s.mask()[0].long()]
_ARRAY: list[Form] = [Samples.array, lambda s: torch.as_tensor(s.array())]
_LABEL: list[Form] = [Samples.label, lambda s: member("numpy", "array")(s.label())]
_TEXT: list[Form] = [lambda s: str.__str__(s.lacking())]
_ROLES: dict[str, tuple[list[Form], Form]] = {  # by name: the forms to try, and the one that a sample ends with
    r"path|name|file|dir|(?<![a-z])(fn|key|line)(?![a-z])": (_TEXT, _TEXT[0]),
    r"mask|seg|annot": (_MASK, _MASK[-1]),
    r"label|target|class|cls|lbl|categ|pid|cam|(?<![a-z])(y|gt|c|id)(?![a-z])": ([*_LABEL, *_MASK], _LABEL[0]),
    r"(?<![a-z])(im|lr|hr)(?![a-z])|ima?g|frame|photo|pic": (_IMAGE, _IMAGE[-1]),
    r"": ([*_ARRAY, *_IMAGE[:2], _LABEL[0]], _ARRAY[-1]),
}


def _role(name: str) -> tuple[list[Form], Form]:
    return next(role for words, role in _ROLES.items() if re.search(words, name, re.IGNORECASE))


def forms_for(name: str) -> list[Form]:
    """Likeliest first."""
    return _role(name)[0]


def final_form(name: str) -> Form:
    return _role(name)[1]


def is_lacking(value: object, depth: int = 2) -> bool:
    """Whether it is a placeholder, was made from one, or holds one."""
    if isinstance(value, io.IOBase):
        value = getattr(value, "name", None)
    if isinstance(value, str | os.PathLike):
        return MARK in str(value)
    if type(value).__module__ == "numpy":
        return getattr(getattr(value, "dtype", None), "kind", "") == "U" and MARK in str(value)
    if depth and isinstance(value, dict | list | tuple) and len(value) <= LARGEST_CONTAINER:
        return any(is_lacking(each, depth - 1) for each in (value.values() if isinstance(value, dict) else value))
    return False


def is_empty(value: object) -> bool:
    is_array = type(value).__module__ == "numpy" and getattr(value, "size", 1) == 0
    return is_array or (isinstance(value, dict | list | tuple | set) and not value)


def is_missing_path(value: object) -> bool:
    looks_like_one = isinstance(value, os.PathLike) or (isinstance(value, str) and re.search(r"/|\.[a-z]", value))
    return bool(looks_like_one) and not os.path.lexists(str(value))


def filled(value: Any, name: str, make: Callable[[str], Any]) -> Any:
    """With `make(name)` in place of each placeholder. A dictionary's keys name its values."""
    if not is_lacking(value):
        return value
    if isinstance(value, dict):
        return {key: filled(each, str(key), make) for key, each in value.items()}
    if type(value) in (list, tuple):
        return type(value)(filled(each, name, make) for each in value)
    return make(name)
