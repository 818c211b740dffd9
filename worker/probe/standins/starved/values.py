"""What a dataset would have read. It stays a placeholder until a statement needs it, which shows what form it has."""

from __future__ import annotations

import io
import math
import numbers
import os
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import torch

from ...tensors import Unwatched
from .. import synthetic
from ..hooks import member

MARK = "made-up-"
LARGEST_CONTAINER = 32  # a larger one is an index, and no part of a sample
WORDS, SENTENCE = 7, 12
FRAMES = 16
ANOTHER_LOOK = 1000  # added to the class, for each further image of one sample
LARGEST_RESHAPED = 1 << 22

_RESHAPED = re.compile(r"(?:cannot reshape array of size \d+ into shape \(|shape '\[)([-\w, ]+)")
_OF_A_MASK = re.compile(r"mask|label|lbl|annot|seg|ground|(?<![a-z])gt", re.IGNORECASE)

Form = Callable[["Samples"], Any]
Data = dict[str, Any]  # as `worker.stand_ins.Data`


class Lacking(str):
    """As text it names an image file, so that the dataset's own reader can open it."""

    samples: Samples
    label: int
    hint: str  # the name of the variable or key that it stands for

    def __getitem__(self, key: object) -> Any:
        return self.samples.entry(self.hint, key)

    def __len__(self) -> int:
        return self.samples.count

    def __iter__(self) -> Iterator[Any]:
        if self.samples.is_stepping:
            raise TypeError("the files that this would come from are missing")
        return (self[at] for at in range(len(self)))

    def __int__(self) -> int:
        return self.label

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
        self.is_stepping = False
        self.made: list[str] = []  # the role of each value made for this sample
        self._described = described
        self._number = self._names = 0

    @property
    def width(self) -> int:
        return int((self._described["array"]["shape"] or [1])[-1])

    def begin(self, index: object) -> None:
        distinct = self.classes * max(1, 2 * synthetic.SCENES // self.classes)
        self._number = int(index) % distinct if isinstance(index, numbers.Integral) else 0
        self._names, self.made = 0, []

    def lacking(self, hint: str = "") -> Lacking:
        self._names += 1
        value = Lacking(f"{MARK}{self._number:05}-{self._names}-{re.sub(r'[^A-Za-z]', '', hint)[:20]}.png")
        value.samples, value.label, value.hint = self, self._number % self.classes, hint
        return value

    def entry(self, hint: str, key: object) -> Any:
        if self.form_of_entries:
            return self.form_of_entries(self)
        if self.is_stepping or not isinstance(key, numbers.Integral):
            return self.lacking(key if type(key) is str else hint)
        # A sampler reads the index from outside: its labels, or pairs as in ImageFolder.
        label = int(key) % self.classes
        return label if final_form(hint) is Samples.label else (self.lacking(hint), label)

    def label(self) -> Any:
        """A class's number, unless the settings give it another shape."""
        if self._described["labels"]["kind"] == "masks":
            return self._pixels(self._use("labels"), 0)[0].long()
        return self.array("labels") if self._described["labels"]["shape"] else self._class()

    def _class(self) -> int:
        self._use("labels")
        return int(self._number % self.classes)

    def tokens(self) -> list[int]:
        """Each tells the next, and the class. None is 0, which often pads."""
        self._use("labels")
        return [1 + (self._number % self.classes + at * (1 + len(self.made) % 2)) % WORDS for at in range(SENTENCE)]

    def image(self) -> torch.Tensor:
        """Two images of one sample must differ, or a patch could swap them unseen."""
        look = self._number % self.classes + ANOTHER_LOOK * self.made.count("images")
        return self._pixels(self._use("images"), look)

    def mask(self) -> torch.Tensor:
        return self._pixels(self._use("masks"), 0)

    def array(self, role: str = "array", shape: tuple[int, ...] = ()) -> Any:
        """A sample's second array, and each later one, may have settings of its own."""
        place = 1 + sum(each.startswith("array") for each in self.made)
        data = self._use(f"array{place}" if role == "array" and f"array{place}" in self._described else role)
        shape, seed = shape or tuple(data["shape"]), self._number * ANOTHER_LOOK + len(self.made)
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


def _numpy(values: object) -> Any:
    return member("numpy", "array")(values)


def _picture(pixels: torch.Tensor) -> Any:
    return member("PIL.Image", "fromarray")(_rows(pixels))


_IMAGE: list[Form] = [lambda s: _picture(s.image()), lambda s: _rows(s.image()), lambda s: s.image() / 255]
_MASK: list[Form] = [lambda s: _picture(s.mask()), lambda s: _rows(s.mask()), lambda s: s.mask()[0].long()]
_ARRAY: list[Form] = [Samples.array, lambda s: torch.as_tensor(s.array())]
_LABEL: list[Form] = [Samples.label, lambda s: _numpy(s.label()), lambda s: _numpy([s.label()])]
_TOKENS: list[Form] = [Samples.tokens, lambda s: _numpy(s.tokens()), lambda s: torch.tensor(s.tokens(), device="cpu")]
_CLIP: list[Form] = [
    lambda s: [_picture(s.image()) for _ in range(FRAMES)],
    lambda s: _numpy([_rows(s.image()) for _ in range(FRAMES)]),
    lambda s: torch.stack([s.image() for _ in range(FRAMES)], 1) / 255,
]
_TEXT: list[Form] = [lambda s: str.__str__(s.lacking())]
_ROLES: dict[str, tuple[list[Form], Form]] = {  # by name: the forms to try, and the one that a sample ends with
    r"path|name|file|dir|(?<![a-z])(fn|key|line)(?![a-z])": (_TEXT, _TEXT[0]),
    r"buf|byte|blob": ([], _TEXT[0]),  # still encoded: the statement that decodes it is left out too
    r"length|lens?(?![a-z])": ([lambda _: SENTENCE], lambda _: SENTENCE),
    r"token|word|sent|text|caption|question": (_TOKENS, _TOKENS[-1]),
    r"mask|seg|annot": (_MASK, _MASK[-1]),
    r"label|target|class|cls|lbl|categ|pid|cam|(?<![a-z])(y|gt|c|id)(?![a-z])": ([*_LABEL, *_MASK], _LABEL[0]),
    r"clip|video|frames": (_CLIP, _CLIP[-1]),
    r"(?<![a-z])(im|lr|hr)(?![a-z])|ima?g|frame|photo|pic": (_IMAGE, _IMAGE[-1]),
    r"": ([*_ARRAY, *_IMAGE[:2], _LABEL[0]], _ARRAY[-1]),
}


def _role(name: str) -> tuple[list[Form], Form]:
    return next(role for words, role in _ROLES.items() if re.search(words, name, re.IGNORECASE))


def forms_for(name: str) -> list[Form]:
    """Likeliest first."""
    return _role(name)[0]


def forms_asked_for(errors: list[Exception]) -> Iterator[Form]:
    """A refused `reshape` names the shape."""
    for found in filter(None, (_RESHAPED.search(str(error)) for error in list(errors))):
        shape = tuple(int(each) for each in re.findall(r"-?\d+", found[1].replace("newaxis", "-1")))
        if all(each > 0 for each in shape) and 0 < math.prod(shape) <= LARGEST_RESHAPED:
            yield partial(Samples.array, shape=shape)
            yield partial(_tensor, shape=shape)
            return


def _tensor(samples: Samples, shape: tuple[int, ...]) -> torch.Tensor:
    return torch.as_tensor(samples.array(shape=shape))


def final_form(name: str) -> Form:
    return _role(name)[1]


def is_a_mask(variables: str, path: str) -> bool:
    """For an image file. The variables that it is read into say more than its path."""
    masks = [each for each in variables.split() if _OF_A_MASK.search(each)]
    images = [each for each in variables.split() if each not in masks and final_form(each) is _IMAGE[-1]]
    if bool(masks) != bool(images):
        return bool(masks)
    return bool(_OF_A_MASK.search(" ".join(path.split(os.sep)[-3:])))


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
