"""Functions that libraries other than torch have dropped. They are supplied for the run, and reported."""

from __future__ import annotations

import collections
import importlib
import inspect
import math
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from . import old_albumentations, old_audio, old_graphs
from .hooks import ImportHooks, Note, member
from .old_images import image_metric, read_image, resize_image, to_image
from .old_modules import OldModules

Report = Callable[[str], None]


def reporter(note: Note) -> Report:
    return lambda name: note(
        f"removed:{name}", f"The script needs `{name}`, which is gone from the version installed here."
    )


def install(hooks: ImportHooks, note: Note) -> None:
    report = reporter(note)
    for name, members in _GONE.items():
        hooks.when_imported(name, partial(supply, report, members))
    for (name, kind), methods in _GONE_METHODS.items():
        bound = {method: partial(partial, function) for method, function in methods.items()}
        hooks.when_imported(name, partial(_supply_attributes, report, kind, bound))
    for (name, kind), attributes in _GONE_ATTRIBUTES.items():
        hooks.when_imported(name, partial(_supply_attributes, report, kind, attributes))
    OldModules(report).install(hooks.when_imported)


def supply(
    report: Report,
    members: Mapping[str, Callable[[], Any]],
    module: Any,
    is_refused: Callable[[], bool] = lambda: False,
) -> None:
    own = vars(module).get("__getattr__")

    def look_up(name: str) -> Any:
        if name in members and not is_refused():
            report(f"{module.__name__}.{name}")
            return members[name]()
        if own is None:
            raise AttributeError(f"module {module.__name__!r} has no attribute {name!r}")
        return own(name)

    module.__getattr__ = look_up


def _supply_attributes(report: Report, kind: str, getters: Mapping[str, Callable[[Any], Any]], module: Any) -> None:
    for name, getter in getters.items():
        if not hasattr(owner := getattr(module, kind), name):
            setattr(owner, name, _Supplied(getter, partial(report, f"{kind}.{name}")))


class _Supplied:
    """Unlike a property, it gives way to an attribute that the script sets."""

    def __init__(self, getter: Callable[[Any], Any], report: Callable[[], None]) -> None:
        self._getter, self._report = getter, report

    def __get__(self, instance: object, owner: type | None = None) -> Any:
        if instance is None:
            return self
        self._report()
        return self._getter(instance)


class _MixedIndex:
    """pandas' `ix`: by label, and by position where an axis is not labelled with integers."""

    def __init__(self, table: Any) -> None:
        self._table = table

    def __getitem__(self, key: Any) -> Any:
        return self._table.loc[self._labels(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self._table.loc[self._labels(key)] = value

    def _labels(self, key: Any) -> Any:
        def along(part: Any, axis: Any) -> Any:
            ends = [each for each in (part.start, part.stop) if each is not None] if isinstance(part, slice) else part
            is_position = member("numpy", "asarray")(ends).dtype.kind in "iu" and axis.dtype.kind not in "iuf"
            return axis[part] if is_position else part

        return tuple(map(along, key, self._table.axes)) if isinstance(key, tuple) else along(key, self._table.index)


def members_from(module: str, *names: str, **renamed: str) -> dict[str, Callable[[], Any]]:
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


def _adam_of_transformers(params: Any, lr: float = 1e-3, *, correct_bias: bool = True, **given: Any) -> Any:
    """Torch's always corrects the bias. The setting is kept, so that a patch which changes it is noticed."""
    optimizer = member("torch.optim", "AdamW")(params, lr, **{"eps": 1e-6, "weight_decay": 0.0, **given})
    for group in optimizer.param_groups:
        group["correct_bias"] = correct_bias
    return optimizer


def _text_size(font: Any, text: str, *_: object, **__: object) -> Any:
    return font.getbbox(text)[2:]


_GONE: dict[str, dict[str, Callable[[], Any]]] = {
    "time": {"clock": lambda: time.process_time},
    "inspect": {"getargspec": lambda: _argument_spec},
    "fractions": {"gcd": lambda: math.gcd},
    "PIL": members_from("PIL", PILLOW_VERSION="__version__"),
    "PIL.Image": {"ANTIALIAS": lambda: 1, "LINEAR": lambda: 2, "CUBIC": lambda: 3},
    **old_albumentations.FUNCTIONS,
    **old_audio.FUNCTIONS,
    "matplotlib.cm": members_from("matplotlib.pyplot", "get_cmap"),
    "networkx": old_graphs.FUNCTIONS,
    "scipy": {
        "misc": partial(importlib.import_module, "scipy.misc"),
        **members_from(
            "numpy", "array", "asarray", "zeros", "ones", "arange", "linspace", "interp", "random", "newaxis"
        ),
        **members_from("numpy", "mean", "std", "dot", "exp", "argmax", "float32", "float64", "inf", "pi"),
    },
    "scipy.integrate": members_from(
        "scipy.integrate", simps="simpson", trapz="trapezoid", cumtrapz="cumulative_trapezoid"
    ),
    "scipy.misc": {
        "fromimage": lambda: member("numpy", "array"),
        "imread": lambda: read_image,
        "imresize": lambda: resize_image,
        "toimage": lambda: to_image,
        "imsave": lambda: lambda name, arr, *_: to_image(arr).save(name),
        "imrotate": lambda: lambda arr, angle, *_, **__: member("numpy", "array")(to_image(arr).rotate(angle, 2)),
        **members_from("scipy.special", "logsumexp", "comb", "factorial"),
    },
    "scipy.ndimage": {"imread": lambda: read_image},
    "scipy.signal": members_from(
        "scipy.signal.windows",
        *(
            "gaussian",
            "hann",
            "hamming",
            "kaiser",
            "blackman",
            "blackmanharris",
            "bartlett",
            "boxcar",
            "triang",
            "tukey",
        ),
        hanning="hann",
    ),
    "skimage.color": members_from("skimage.color", rgb2grey="rgb2gray", grey2rgb="gray2rgb"),
    "skimage.measure": {
        "compare_ssim": lambda: image_metric("structural_similarity"),
        "compare_psnr": lambda: image_metric("peak_signal_noise_ratio"),
        "compare_nrmse": lambda: image_metric("normalized_root_mse"),
        "compare_mse": lambda: image_metric("mean_squared_error"),
    },
    "skimage.draw": {
        "circle": lambda: lambda r, c, radius, shape=None: member("skimage.draw", "disk")((r, c), radius, shape=shape)
    },
    "skimage.morphology": members_from("skimage.segmentation", "watershed"),
    "skimage.util": members_from("numpy", "pad"),
    "timm.data.transforms": members_from("timm.data.transforms", _pil_interp="str_to_pil_interp"),
    "sklearn.metrics": members_from("sklearn.metrics", calinski_harabaz_score="calinski_harabasz_score"),
    "sklearn": {"cross_validation": partial(importlib.import_module, "sklearn.model_selection")},
    "sklearn.externals": {name: partial(importlib.import_module, name) for name in ("joblib", "six")},
    **{name: {"AdamW": lambda: _adam_of_transformers} for name in ("transformers", "transformers.optimization")},
}
_OF_PANDAS: dict[str, Callable[..., Any]] = {
    "append": _append,
    "iteritems": lambda table: table.items(),
    "as_matrix": lambda table: table.to_numpy(),
    "get_values": lambda table: table.to_numpy(),
    "applymap": lambda table, function: table.map(function),
}
_GONE_METHODS: dict[tuple[str, str], dict[str, Callable[..., Any]]] = {
    ("pandas", "DataFrame"): _OF_PANDAS,
    ("pandas", "Series"): _OF_PANDAS,
    ("networkx", "Graph"): old_graphs.METHODS,
    ("PIL.ImageDraw", "ImageDraw"): {"textsize": lambda draw, text, font=None: draw.textbbox((0, 0), text, font)[2:]},
    ("PIL.ImageFont", "FreeTypeFont"): {"getsize": _text_size},
    ("matplotlib.backend_bases", "FigureCanvasBase"): {
        "set_window_title": lambda _canvas, _title: None,
        "tostring_rgb": lambda canvas: member("numpy", "asarray")(canvas.buffer_rgba())[..., :3].tobytes(),
    },
}
_GONE_ATTRIBUTES: dict[tuple[str, str], dict[str, Callable[[Any], Any]]] = {
    ("h5py", "Dataset"): {"value": lambda dataset: dataset[()]},
    ("networkx", "Graph"): old_graphs.ATTRIBUTES,
    ("pandas", "DataFrame"): {"ix": _MixedIndex},
    ("pandas", "Series"): {"ix": _MixedIndex},
    **{("scipy.sparse", kind): {"A": lambda matrix: matrix.toarray()} for kind in ("spmatrix", "sparray")},
}
