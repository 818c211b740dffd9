"""Arguments that libraries other than torch no longer take. They are adapted for the run, and reported."""

from __future__ import annotations

import linecache
import re
from collections.abc import Callable
from functools import partial
from typing import Any

from ..patching import wrap
from ..sites import Sites
from . import keyword_only
from .hooks import ImportHooks, Note, called_by_script, member, when_asked_for
from .old_images import as_bytes, from_bytes_of
from .removed import reporter

# It changes a call's arguments in place, and returns how they were old, or nothing.
Adapter = Callable[[list[Any], dict[str, Any]], str | None]

_TAKES_THREE = re.compile(r"\s*\(?\w+, *\w+, *\w+\)? *= *[\w.]*findContours\(")


def install(hooks: ImportHooks, sites: Sites, note: Note) -> None:
    report = reporter(note)

    def adapt(dotted: str, adapter: Adapter, module: Any) -> None:
        def call(original: Callable[..., Any], /, *given: Any, **options: Any) -> Any:
            args = list(given)
            if called_by_script(sites) and (old := adapter(args, options)):
                report(f"{module.__name__}.{dotted}({old})")
            return original(*args, **options)

        kind, _, name = dotted.rpartition(".")
        when_asked_for(module, [kind or name], lambda _: wrap(getattr(module, kind) if kind else module, name, call))

    def contours(find: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        """OpenCV 3 gave the image too. Only the calling line shows which form the script expects."""
        found = find(*args, **options)
        if len(found) == 2 and _TAKES_THREE.match(_calling_line(sites)):
            report("cv2.findContours, with three results")
            return args[0], *found
        return found

    def score(work_out: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
        found = work_out(*args, **options)
        if type(found) is float and _calling_line(sites).rstrip(" ,)\n").endswith(").item("):
            report(f"sklearn.metrics.{work_out.__name__}, as a number of NumPy's")
            return member("numpy", "float64")(found)
        return found

    def adapt_scores(metrics: Any) -> None:
        names = [each for each in metrics.__all__ if each.endswith(("_score", "_error"))]
        when_asked_for(metrics, names, lambda name: wrap(metrics, name, score))

    def sample(draw: Callable[..., Any], table: Any, /, *args: Any, **options: Any) -> Any:
        try:
            return draw(table, *args, **options)
        except ValueError as error:
            if "Weighted sampling" not in str(error) or not hasattr(weights := options.get("weights"), "ndim"):
                raise
        report("DataFrame.sample, with very unequal weights")
        state, weights = options.get("random_state"), member("numpy", "asarray")(weights, float)
        generator = member("numpy.random", "RandomState")(state) if isinstance(state, int) else state
        count = args[0] if args else options.get("n") or round(options.get("frac", 1) * len(table))
        choose = (generator or member("numpy", "random")).choice
        return table.take(choose(len(table), count, replace=False, p=weights / weights.sum()))

    def fill(with_a_value: Callable[..., Any], table: Any, /, *args: Any, **options: Any) -> Any:
        if not (method := options.pop("method", None)):
            return with_a_value(table, *args, **options)
        report("fillna(method=), of pandas")
        return (table.ffill if method in ("ffill", "pad") else table.bfill)(**options)

    for kind in ("DataFrame", "Series"):
        hooks.when_imported("pandas", lambda pandas, kind=kind: wrap(getattr(pandas, kind), "fillna", fill))  # type: ignore[misc]

    def voxels(_refuse: object, image: Any, *_: object, **__: object) -> Any:
        report("get_data, of nibabel's images")
        return member("numpy", "asanyarray")(image.dataobj)

    hooks.when_imported("nibabel.dataobj_images", lambda module: wrap(module.DataobjImage, "get_data", voxels))

    def posterize(keep: Callable[..., Any], image: Any, bits: int) -> Any:
        """RandAugment draws 0 too."""
        if bits != 0:
            return keep(image, bits)
        report("PIL.ImageOps.posterize, with 0 bits")
        return image.point(lambda _: 0)

    def from_array(build: Callable[..., Any], obj: Any, mode: str | None = None) -> Any:
        try:
            return build(obj, mode)
        except (TypeError, ValueError):
            if not (mode in ("L", "P", "RGB") and getattr(obj, "dtype", None) == "int8"):
                raise
        report("PIL.Image.fromarray, with signed bytes")
        return from_bytes_of(obj, mode)

    class Colour(str):
        def __getitem__(self, digits: Any) -> str:
            if called_by_script(sites):
                report("Matplotlib's cycle of colours as hex strings")
            return str(self)[digits]

    def colours(by_key: Callable[..., Any], cycle: Any) -> Any:
        found = by_key(cycle)
        if called_by_script(sites) and all(isinstance(each, tuple) for each in found.get("color", [None])):
            found["color"] = [Colour(member("matplotlib.colors", "to_hex")(each)) for each in found["color"]]
        return found

    def compare_signatures(check: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        try:
            check(*args, **kwargs)
        except TypeError:
            report("@overrides, without its check of signatures")

    hooks.when_imported(
        "overrides.overrides", lambda module: wrap(module, "ensure_signature_is_compatible", compare_signatures)
    )
    hooks.when_imported("cycler", lambda module: wrap(module.Cycler, "by_key", colours))
    keyword_only.install(hooks, sites, report)
    hooks.when_imported("sklearn.metrics", adapt_scores)
    hooks.when_imported("PIL.ImageOps", lambda module: wrap(module, "posterize", posterize))
    hooks.when_imported("PIL.Image", lambda module: wrap(module, "fromarray", from_array))
    hooks.when_imported("cv2", lambda cv2: wrap(cv2, "findContours", contours))
    hooks.when_imported("pandas", lambda pandas: wrap(pandas.DataFrame, "sample", sample))
    for (module, *functions), adapter in _ADAPTERS.items():
        for dotted in functions:
            hooks.when_imported(module, partial(adapt, dotted, adapter))


def _calling_line(sites: Sites) -> str:
    return "".join(linecache.getline(frame.f_code.co_filename, frame.f_lineno) for frame in sites.frames()[-1:])


def _keyword(old: str, new: Callable[[Any], dict[str, Any]]) -> Adapter:
    def adapter(_: list[Any], options: dict[str, Any]) -> str | None:
        if old not in options:
            return None
        options.update(new(options.pop(old)))
        return f"{old}="

    return adapter


def _value(position: int, new: Callable[[Any], Any], old: str) -> Adapter:
    def adapter(args: list[Any], _: dict[str, Any]) -> str | None:
        if len(args) <= position or (value := new(args[position])) is args[position]:
            return None
        args[position] = value
        return old

    return adapter


def _dropped(*names: str) -> Adapter:
    """For options that choose how a result is reached."""
    return _all(*(_keyword(name, lambda _: {}) for name in names))


def _all(*adapters: Adapter) -> Adapter:
    return lambda args, options: ", ".join(filter(None, [each(args, options) for each in adapters])) or None


def _as_one_size(at: int) -> Adapter:
    """For a height and a width that came one by one."""

    def adapter(args: list[Any], options: dict[str, Any]) -> str | None:
        if "height" in options and "width" in options:
            options["size"] = options.pop("height"), options.pop("width")
        elif len(args) > at + 1 and isinstance(args[at], int):
            args[at : at + 2] = [(args[at], args[at + 1])]
        else:
            return None
        return "height, width"

    return adapter


def _by_name(kept: int, *names: str) -> Adapter:
    """For parameters that no longer take a position."""

    def adapter(args: list[Any], options: dict[str, Any]) -> str | None:
        if not kept < len(args) <= kept + len(names):
            return None
        options.update(zip(names, args[kept:], strict=False))
        del args[kept:]
        return f"{names[0]} by position"

    return adapter


def _without_loader(args: list[Any], options: dict[str, Any]) -> str | None:
    if len(args) > 1 or "Loader" in options:
        return None
    options["Loader"] = member("yaml", "UnsafeLoader")
    return "stream"


def _multinomial(args: list[Any], options: dict[str, Any]) -> str | None:
    """The one kind that is left. One class against the rest is another model."""
    return None if options.get("multi_class") == "ovr" else _dropped("multi_class")(args, options)


def _not_of_bytes(args: list[Any], options: dict[str, Any]) -> str | None:
    """TIFF still holds any type, and PNG 16 bits."""
    is_refused = len(args) > 1 and str(args[0]).lower().endswith((".png", ".jpg", ".jpeg", ".bmp", ".gif"))
    if not is_refused or getattr(args[1], "dtype", None) == "uint16":
        return None
    return _value(1, as_bytes, "an image that is not of bytes")(args, options)


def _style(name: Any) -> Any:
    is_old = isinstance(name, str) and name.startswith("seaborn") and "v0_8" not in name
    return name.replace("seaborn", "seaborn-v0_8") if is_old else name


_MULTICHANNEL = _keyword("multichannel", lambda value: {"channel_axis": -1 if value else None})
_ADAPTERS: dict[tuple[str, ...], Adapter] = {
    ("albumentations", "RandomResizedCrop.__init__"): _as_one_size(1),
    ("albumentations", "RandomSizedCrop.__init__"): _as_one_size(2),
    ("yaml", "load"): _without_loader,
    ("msgpack", "load", "loads", "unpack", "unpackb"): _keyword("encoding", lambda value: {"raw": value is None}),
    ("attr", "attrib", "ib"): _keyword("convert", lambda value: {"converter": value}),
    ("pandas", "read_csv", "read_table"): _keyword("delim_whitespace", lambda value: {"sep": r"\s+"} if value else {}),
    ("pandas", "read_csv"): _keyword("error_bad_lines", lambda value: {"on_bad_lines": "error" if value else "skip"}),
    ("pandas", "DataFrame.drop"): _by_name(2, "axis"),
    ("pandas", "concat"): _by_name(1, "axis"),
    ("sklearn.cluster", "KMeans.__init__"): _dropped("n_jobs", "precompute_distances"),
    ("sklearn.linear_model", "LogisticRegression.__init__"): _multinomial,
    ("sklearn.preprocessing", "OneHotEncoder.__init__"): _keyword("sparse", lambda value: {"sparse_output": value}),
    ("sklearn.preprocessing", "label_binarize"): _by_name(1, "classes"),
    ("sklearn.utils.class_weight", "compute_class_weight"): _by_name(1, "classes", "y"),
    ("sklearn.manifold", "TSNE.__init__"): _keyword("n_iter", lambda value: {"max_iter": value}),
    ("timm.scheduler", "CosineLRScheduler.__init__", "TanhLRScheduler.__init__"): _all(
        _keyword("t_mul", lambda value: {"cycle_mul": value}),
        _keyword("decay_rate", lambda value: {"cycle_decay": value}),
    ),
    ("scipy.signal", "get_window"): _value(0, lambda name: "hann" if name == "hanning" else name, "'hanning'"),
    ("skimage.metrics", "structural_similarity"): _MULTICHANNEL,
    ("skimage.transform", "rescale", "pyramid_reduce", "pyramid_expand"): _MULTICHANNEL,
    ("skimage.filters", "gaussian"): _MULTICHANNEL,
    ("skimage.io", "imsave"): _not_of_bytes,
    ("imageio", "imwrite", "imsave"): _not_of_bytes,
    ("matplotlib.pyplot", "hist"): _keyword("normed", lambda value: {"density": bool(value)}),
    ("matplotlib.style", "use"): _value(0, _style, "'seaborn'"),
    ("matplotlib.axes", "Axes.set_adjustable"): _value(
        1, lambda how: "box" if how == "box-forced" else how, "'box-forced'"
    ),
}
