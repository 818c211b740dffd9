"""The images that Keras downloads, which some scripts train a torch model on: the true form, with made-up contents."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ..patching import wrap
from . import synthetic
from .hooks import ImportHooks, Note

TEST_SAMPLES = 10_000


class _Kind(NamedTuple):
    shape: tuple[int, int, int]
    classes: int
    samples: int


_KINDS = {
    "mnist": _Kind((1, 28, 28), 10, 60_000),
    "fashion_mnist": _Kind((1, 28, 28), 10, 60_000),
    "cifar10": _Kind((3, 32, 32), 10, 50_000),
    "cifar100": _Kind((3, 32, 32), 100, 50_000),
}


def install(hooks: ImportHooks, samples: int | None, note: Note) -> None:
    def load(name: str, real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        try:
            return real(*args, **kwargs)
        except Exception as error:  # Keras raises the base class
            if "URL fetch failure" not in str(error):
                raise
        note(f"dataset:keras-{name}", f"Synthetic images stood in for Keras's {name}.")
        kind = _KINDS[name]
        return _split(kind, samples or kind.samples, seed=0), _split(kind, samples or TEST_SAMPLES, seed=1)

    for name in _KINDS:
        hooks.when_imported(f"keras.src.datasets.{name}", partial(wrap, name="load_data", around=partial(load, name)))


def _split(kind: _Kind, count: int, seed: int) -> tuple[Any, Any]:
    pixels, labels = (each.numpy() for each in synthetic.images(count, kind.classes, kind.shape, seed))
    if kind.shape[0] == 1:
        return pixels[:, 0], labels.astype("uint8")
    return pixels.transpose(0, 2, 3, 1), labels[:, None].astype("uint8")
