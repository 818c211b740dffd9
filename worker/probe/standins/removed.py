"""Functions that libraries other than torch have dropped. They are supplied for the run, and reported."""

from __future__ import annotations

import collections
import importlib
import inspect
import math
import time
from collections.abc import Callable
from functools import partial
from typing import Any

from .hooks import ImportHooks, Note, member
from .old_images import image_metric, read_image, resize_image, to_image

Report = Callable[[str], None]


def reporter(note: Note) -> Report:
    return lambda name: note(
        f"removed:{name}", f"The script needs `{name}`, which is gone from the version installed here."
    )


def install(hooks: ImportHooks, note: Note) -> None:
    report = reporter(note)
    for name, members in _GONE.items():
        hooks.when_imported(name, partial(_supply, report, members))
    for (name, kind), methods in _GONE_METHODS.items():
        hooks.when_imported(name, partial(_supply_methods, report, kind, methods))


def _supply(report: Report, members: dict[str, Callable[[], Any]], module: Any) -> None:
    own = vars(module).get("__getattr__")

    def look_up(name: str) -> Any:
        if name in members:
            report(f"{module.__name__}.{name}")
            return members[name]()
        if own is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return own(name)

    module.__getattr__ = look_up


def _supply_methods(report: Report, kind: str, methods: dict[str, Callable[..., Any]], module: Any) -> None:
    def reported(name: str, method: Callable[..., Any]) -> property:
        def look_up(instance: object) -> Any:
            report(f"{kind}.{name}")
            return partial(method, instance)

        return property(look_up)

    for name, method in methods.items():
        if not hasattr(owner := getattr(module, kind), name):
            setattr(owner, name, reported(name, method))


def _from(module: str, *names: str, **renamed: str) -> dict[str, Callable[[], Any]]:
    return {old: partial(member, module, new) for old, new in {**{name: name for name in names}, **renamed}.items()}


def _append(table: Any, other: Any, ignore_index: bool = False, **options: Any) -> Any:
    pandas = importlib.import_module("pandas")
    parts = other if isinstance(other, list) else [other]
    is_row = [table.ndim == 2 and not isinstance(each, pandas.DataFrame) for each in parts]
    parts = [pandas.DataFrame([each]) if row else each for each, row in zip(parts, is_row, strict=True)]
    return pandas.concat([table, *parts], ignore_index=ignore_index, **options)


def _argument_spec(function: Callable[..., Any]) -> Any:
    full = inspect.getfullargspec(function)
    return collections.namedtuple("ArgSpec", "args varargs keywords defaults")(*full[:4])  # type: ignore[call-arg]


def _text_size(font: Any, text: str, *_: object, **__: object) -> Any:
    return font.getbbox(text)[2:]


_GONE: dict[str, dict[str, Callable[[], Any]]] = {
    "time": {"clock": lambda: time.process_time},
    "inspect": {"getargspec": lambda: _argument_spec},
    "fractions": {"gcd": lambda: math.gcd},
    "PIL": _from("PIL", PILLOW_VERSION="__version__"),
    "PIL.Image": {"ANTIALIAS": lambda: 1, "LINEAR": lambda: 2, "CUBIC": lambda: 3},
    "matplotlib.cm": _from("matplotlib.pyplot", "get_cmap"),
    "scipy.misc": {
        "imread": lambda: read_image,
        "imresize": lambda: resize_image,
        "toimage": lambda: to_image,
        "imsave": lambda: lambda name, arr, *_: to_image(arr).save(name),
        "imrotate": lambda: lambda arr, angle, *_, **__: member("numpy", "array")(to_image(arr).rotate(angle, 2)),
        **_from("scipy.special", "logsumexp", "comb", "factorial"),
    },
    "scipy.ndimage": {"imread": lambda: read_image},
    "scipy.signal": _from("scipy.signal.windows", "gaussian", "hann", "hamming"),
    "skimage.color": _from("skimage.color", rgb2grey="rgb2gray", grey2rgb="gray2rgb"),
    "skimage.measure": {
        "compare_ssim": lambda: image_metric("structural_similarity"),
        "compare_psnr": lambda: image_metric("peak_signal_noise_ratio"),
        "compare_mse": lambda: image_metric("mean_squared_error"),
    },
    "sklearn": {"cross_validation": partial(importlib.import_module, "sklearn.model_selection")},
    "sklearn.externals": {name: partial(importlib.import_module, name) for name in ("joblib", "six")},
}
_OF_PANDAS: dict[str, Callable[..., Any]] = {
    "append": _append,
    "iteritems": lambda table: table.items(),
    "as_matrix": lambda table: table.to_numpy(),
    "get_values": lambda table: table.to_numpy(),
}
_GONE_METHODS: dict[tuple[str, str], dict[str, Callable[..., Any]]] = {
    ("pandas", "DataFrame"): _OF_PANDAS,
    ("pandas", "Series"): _OF_PANDAS,
    ("PIL.ImageFont", "FreeTypeFont"): {"getsize": _text_size},
    ("matplotlib.backend_bases", "FigureCanvasBase"): {
        "set_window_title": lambda _canvas, _title: None,
        "tostring_rgb": lambda canvas: member("numpy", "asarray")(canvas.buffer_rgba())[..., :3].tobytes(),
    },
}
