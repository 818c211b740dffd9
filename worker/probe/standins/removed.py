"""Functions that libraries other than torch have dropped. They are supplied for the run, and reported."""

from __future__ import annotations

import importlib
import inspect
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from ..patching import wrap
from .hooks import ImportHooks, Note

_FILTERS = {"nearest": 0, "lanczos": 1, "bilinear": 2, "bicubic": 3, "cubic": 3}


def install(hooks: ImportHooks, note: Note) -> None:
    def report(name: str) -> None:
        note(f"removed:{name}", f"The script needs `{name}`, which is gone from the version installed here.")

    def supply(members: dict[str, Callable[[], Any]], module: Any) -> None:
        own = vars(module).get("__getattr__")

        def look_up(name: str) -> Any:
            if name in members:
                report(f"{module.__name__}.{name}")
                return members[name]()
            if own is None:
                raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
            return own(name)

        module.__getattr__ = look_up

    def load(original: Callable[..., Any], stream: object, *args: Any, **kwargs: Any) -> Any:
        if not args and "Loader" not in kwargs:
            report("yaml.load(stream)")
            args = (_member("yaml", "UnsafeLoader"),)
        return original(stream, *args, **kwargs)

    for name, members in _GONE.items():
        hooks.when_imported(name, partial(supply, members))
    hooks.when_imported("yaml", lambda module: wrap(module, "load", load))


def _member(module: str, name: str) -> Any:
    return getattr(importlib.import_module(module), name)


def _to_image(arr: Any, *_: object, **__: object) -> Any:
    """These functions have SciPy's names for their parameters."""
    values = _member("numpy", "asarray")(arr)
    if values.dtype != "uint8":  # SciPy stretched everything else to the whole range
        low, span = float(values.min()), float(values.max()) - float(values.min())
        values = ((values - low) * (255 / (span or 1)) + 0.5).clip(0, 255).astype("uint8")
    if values.ndim == 3 and values.shape[0] in (3, 4) and values.shape[2] not in (3, 4):
        values = values.transpose(1, 2, 0)
    return _member("PIL.Image", "fromarray")(values)


def _read_image(name: object, flatten: bool = False, mode: str | None = None) -> Any:
    image = _member("PIL.Image", "open")(name)
    return _member("numpy", "array")(image.convert("F" if flatten else mode or image.mode))


def _resize_image(arr: Any, size: Any, interp: str = "bilinear", mode: str | None = None) -> Any:
    image = _member("PIL.Image", "fromarray")(arr.astype("float32")) if mode == "F" else _to_image(arr)
    if isinstance(size, int | float):
        share = size / 100 if isinstance(size, int) else size
        size = (image.height * share, image.width * share)
    return _member("numpy", "array")(image.resize((int(size[1]), int(size[0])), _FILTERS[interp]))


def _image_metric(name: str) -> Callable[..., Any]:
    def measure(first: Any, second: Any, *args: Any, multichannel: bool = False, **options: Any) -> Any:
        function = _member("skimage.metrics", name)
        if "channel_axis" in inspect.signature(function).parameters:
            options["channel_axis"] = -1 if multichannel else None
            options.setdefault("data_range", 2 if first.dtype.kind == "f" else None)
        elif args:
            options["data_range"] = args[0]
        return function(first, second, **options)

    return measure


_GONE: dict[str, dict[str, Callable[[], Any]]] = {
    "time": {"clock": lambda: time.process_time},
    "PIL.Image": {"ANTIALIAS": lambda: 1, "LINEAR": lambda: 2, "CUBIC": lambda: 3},
    "scipy.misc": {
        "imread": lambda: _read_image,
        "imresize": lambda: _resize_image,
        "toimage": lambda: _to_image,
        "imsave": lambda: lambda name, arr, *_: _to_image(arr).save(name),
    },
    "scipy.ndimage": {"imread": lambda: _read_image},
    "skimage.measure": {
        "compare_ssim": lambda: _image_metric("structural_similarity"),
        "compare_psnr": lambda: _image_metric("peak_signal_noise_ratio"),
        "compare_mse": lambda: _image_metric("mean_squared_error"),
    },
    "sklearn.externals": {"joblib": lambda: importlib.import_module("joblib")},
}
