"""Torchvision's datasets, where their files are missing: the true shapes and classes, through the user's transforms."""

from __future__ import annotations

import importlib
import inspect
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch

from ..patching import wrap
from ..tensors import Unwatched
from . import synthetic
from .hooks import ImportHooks, Note


class Kind(NamedTuple):
    shape: tuple[int, int, int]
    classes: int
    sizes: tuple[int, int]  # of the training and test sets
    layout: str  # how the class keeps its samples; "files" are read one by one
    names: str = ""  # of the classes, where torchvision reads them from the files


_DIGITS = Kind((1, 28, 28), 10, (60_000, 10_000), "tensor")
_PHOTOS = Kind((3, 256, 256), 100, (10_000, 2_000), "files")
_CIFAR_NAMES = "airplane automobile bird cat deer dog frog horse ship truck"
_STL_NAMES = "airplane bird car cat deer dog horse monkey ship truck"
KINDS = {
    "MNIST": _DIGITS,  # and its subclasses, such as FashionMNIST
    "QMNIST": _DIGITS._replace(layout="files"),
    "USPS": Kind((1, 16, 16), 10, (7_291, 2_007), "grey"),
    "CIFAR10": Kind((3, 32, 32), 10, (50_000, 10_000), "channels last", _CIFAR_NAMES),
    "SVHN": Kind((3, 32, 32), 10, (73_257, 26_032), "channels first"),
    "STL10": Kind((3, 96, 96), 10, (5_000, 8_000), "channels first", _STL_NAMES),
    "Omniglot": Kind((1, 105, 105), 20, (19_280, 13_180), "files"),
    "CelebA": Kind((3, 218, 178), 2, (162_770, 19_962), "files"),
    "LSUN": _PHOTOS._replace(classes=1),
    "LSUNClass": _PHOTOS._replace(classes=1),
    "ImageNet": _PHOTOS._replace(classes=1000),
    "Places365": _PHOTOS._replace(classes=365),
    "Caltech101": _PHOTOS,
    "Caltech256": _PHOTOS,
    "Food101": _PHOTOS,
    "Flowers102": _PHOTOS,
    "GTSRB": _PHOTOS._replace(shape=(3, 48, 48), classes=43),
    "VOCSegmentation": _PHOTOS._replace(shape=(3, 375, 500), classes=21),
}
_HELD_OUT_SHARE = 4  # evaluation teaches nothing, so its sets are small


class VisionDatasets:
    def __init__(self, samples: int | None, held_out: int | None, note: Note) -> None:
        self._samples, self._held_out, self._note = samples, held_out, note

    def install(self, hooks: ImportHooks) -> None:
        hooks.when_imported("torchvision.datasets", self._replace)

    def _replace(self, datasets: Any) -> None:
        for name, kind in KINDS.items():
            if (real := getattr(datasets, name, None)) is None:
                continue
            wrap(real, "__init__", partial(self._build, name, kind, datasets.VisionDataset))
            if kind.layout == "files":
                wrap(real, "__getitem__", partial(_item, name, kind))
                wrap(real, "__len__", lambda length, dataset: _made_up(dataset) or length(dataset))
                wrap(real, "extra_repr", lambda describe, dataset: "" if _made_up(dataset) else describe(dataset))

    def _build(
        self, name: str, kind: Kind, base: Any, build: Callable[..., None], /, *args: Any, **kwargs: Any
    ) -> None:
        call = inspect.signature(build).bind(*args, **kwargs)
        call.apply_defaults()
        if "download" in call.arguments:
            call.arguments["download"] = False
        try:
            return build(*call.args, **call.kwargs)
        except Exception as error:
            lacks_files = isinstance(error, RuntimeError | OSError | ImportError) or type(error).__module__ == "lmdb"
            if not lacks_files:
                raise
        dataset, given = args[0], {**call.arguments, **call.arguments.get("kwargs", {})}
        base.__init__(
            dataset, given["root"], given.get("transforms"), given.get("transform"), given.get("target_transform")
        )
        for option in ("train", "split", "target_type"):
            if option in given:
                vars(dataset).setdefault(option, given[option])
        lineage = [each.__name__ for each in type(dataset).__mro__ if each.__module__.startswith("torchvision.")]
        classes = 100 if "CIFAR100" in lineage else len(getattr(dataset, "classes", ())) or kind.classes
        part = f"{given.get('split', '')}{given.get('image_set', '')}{given.get('classes', '')}"
        held_out = given.get("train") is False or "test" in part or ("val" in part and "train" not in part)
        count = kind.sizes[held_out]
        if self._samples:
            count = min(count, (self._held_out or self._samples // _HELD_OUT_SHARE) if held_out else self._samples)
        with Unwatched():
            _fill(dataset, kind._replace(classes=classes), count)
        size = "x".join(map(str, kind.shape))
        text = f"{lineage[0]} is not in the project. Synthetic {size} images went through the script's transforms."
        return self._note(f"dataset:{lineage[0]}", text)


def _made_up(dataset: object) -> int:
    return int(vars(dataset).get("gradmend_count", 0))


def _fill(dataset: Any, kind: Kind, count: int) -> None:
    if not hasattr(dataset, "classes"):
        known = kind.names.split()
        dataset.classes = known if len(known) == kind.classes else [f"class{at}" for at in range(kind.classes)]
    if not hasattr(type(dataset), "class_to_idx"):
        dataset.class_to_idx = {name: number for number, name in enumerate(dataset.classes)}
    if kind.layout == "files":
        dataset.gradmend_count = count
        dataset.targets = [number % kind.classes for number in range(count)]
        return
    pixels, labels = synthetic.images(count, kind.classes, kind.shape)
    if kind.layout == "tensor":
        dataset.data, dataset.targets = pixels[:, 0], labels
    elif kind.layout == "channels first":
        dataset.data, dataset.labels = pixels.numpy(), labels.numpy()
    else:
        pixels = pixels[:, 0] if kind.layout == "grey" else pixels.permute(0, 2, 3, 1).contiguous()
        dataset.data, dataset.targets = pixels.numpy(), labels.tolist()


def _picture(pixels: torch.Tensor) -> Any:
    return importlib.import_module("PIL.Image").fromarray(pixels.permute(1, 2, 0).squeeze(2).numpy())


def _item(name: str, kind: Kind, read: Callable[[Any, int], Any], dataset: Any, index: int) -> Any:
    if not _made_up(dataset):
        return read(dataset, index)
    target: Any = dataset.targets[index]
    with Unwatched():
        pixels = synthetic.image(int(index), target, kind.shape)
        picture = _picture((pixels > 127).to(torch.uint8) * 255 if name == "Omniglot" else pixels)
        if name == "VOCSegmentation":
            target = _picture(synthetic.mask(int(index), *kind.shape[1:]).to(torch.uint8) * target)
        elif name == "CelebA" and dataset.target_type in ("attr", ["attr"]):
            target = (torch.arange(40, device="cpu") + target) % 2
    return dataset.transforms(picture, target) if dataset.transforms else (picture, target)
