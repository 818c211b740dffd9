"""The datasets that scikit-learn downloads, or has dropped: their true form, with made-up contents."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from ..patching import wrap
from . import synthetic
from .hooks import Note, member
from .removed import reporter, supply

NEWSGROUPS, DIGITS = 20, 10
DIGITS_IN_ALL = 70_000  # scripts cut them at 60,000
FEWEST_SAMPLES = 400

_REGRESSIONS = {"load_boston": (506, 13), "fetch_california_housing": (20_640, 8)}
_OF_DIGITS = ("mnist_784", "mnist original", "fashion-mnist")


class SklearnData:
    def __init__(self, samples: int | None, note: Note) -> None:
        self._samples, self._note = max(samples or 0, FEWEST_SAMPLES), note

    def install(self, datasets: Any) -> None:
        gone = {
            "fetch_mldata": lambda name, **_: self._digits(name, int),
            "load_boston": self._regression("load_boston"),
        }
        lacking = {name: partial(gone.get, name) for name in gone if name not in vars(datasets)}
        supply(reporter(self._note), lacking, datasets)
        for name, made_up in {
            "fetch_20newsgroups": self._newsgroups,
            "fetch_california_housing": self._regression("fetch_california_housing"),
        }.items():
            wrap(datasets, name, _unless_cached(made_up))
        wrap(datasets, "fetch_openml", self._openml)

    def _newsgroups(
        self, *_: object, subset: str = "train", categories: Sequence[str] | None = None, **options: Any
    ) -> Any:
        names = sorted(categories or (f"group.{synthetic.word(each)}" for each in range(NEWSGROUPS)))
        target = synthetic.labels(self._samples, len(names), ()).numpy()
        texts = [
            f"{synthetic.words(3 * label, 3)} {synthetic.words(7 * at, synthetic.sentence_length(at) - 3)}"
            for at, label in enumerate(target)
        ]
        return self._given("20newsgroups", texts, target, options, target_names=names)

    def _openml(self, fetch: Callable[..., Any], name: str = "", *args: Any, **options: Any) -> Any:
        cache = Path(member("sklearn.datasets", "get_data_home")(options.get("data_home")), "openml")
        if cache.is_dir() or str(name).lower() not in _OF_DIGITS:
            return fetch(name, *args, **options)
        return self._digits(name, str, **options)

    def _digits(self, name: str, label_type: type, **options: Any) -> Any:
        if name.lower() not in _OF_DIGITS:
            raise OSError(f"The dataset {name!r} cannot be downloaded, and its form is not known.")
        pixels, labels = synthetic.images(DIGITS_IN_ALL, DIGITS, (1, 28, 28))
        return self._given(name, pixels.flatten(1).numpy(), labels.numpy().astype(label_type), options)

    def _regression(self, name: str) -> Callable[..., Any]:
        def made_up(*_: object, **options: Any) -> Any:
            count, width = _REGRESSIONS[name]
            rows = synthetic.rows(count, DIGITS, (width,)).double().numpy()
            columns = importlib.import_module("numpy").array([synthetic.word(each) for each in range(width)])
            return self._given(name, rows, rows[:, :4].sum(1), options, feature_names=columns)

        return made_up

    def _given(self, name: str, data: Any, target: Any, options: dict[str, Any], **fields: Any) -> Any:
        self._note(f"dataset:{name}", f"Synthetic data stood in for scikit-learn's {name}.")
        if options.get("return_X_y"):
            return data, target
        return member("sklearn.utils", "Bunch")(data=data, target=target, DESCR="", **fields)


def _unless_cached(made_up: Callable[..., Any]) -> Callable[..., Any]:
    def fetch(real: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        try:
            return real(*args, **{**options, "download_if_missing": False})
        except OSError:
            return made_up(*args, **options)

    return fetch
