"""Arguments that libraries other than torch no longer take. They are adapted for the run, and reported."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .hooks import ImportHooks, Note, called_by_script, member
from .old_images import as_bytes
from .removed import reporter

# It changes a call's arguments in place, and returns how they were old, or nothing.
Adapter = Callable[[list[Any], dict[str, Any]], str | None]


def install(hooks: ImportHooks, sites: Sites, note: Note) -> None:
    report = reporter(note)

    def adapt(dotted: str, adapter: Adapter, module: Any) -> None:
        def call(original: Callable[..., Any], /, *given: Any, **options: Any) -> Any:
            args = list(given)
            if called_by_script(sites) and (old := adapter(args, options)):
                report(f"{module.__name__}.{dotted}({old})")
            return original(*args, **options)

        kind, _, name = dotted.rpartition(".")
        wrap(getattr(module, kind) if kind else module, name, call)

    for (module, *functions), adapter in _ADAPTERS.items():
        for dotted in functions:
            hooks.when_imported(module, partial(adapt, dotted, adapter))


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


def _without_loader(args: list[Any], options: dict[str, Any]) -> str | None:
    if len(args) > 1 or "Loader" in options:
        return None
    options["Loader"] = member("yaml", "UnsafeLoader")
    return "stream"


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
    ("yaml", "load"): _without_loader,
    ("pandas", "read_csv", "read_table"): _keyword("delim_whitespace", lambda value: {"sep": r"\s+"} if value else {}),
    ("sklearn.manifold", "TSNE.__init__"): _keyword("n_iter", lambda value: {"max_iter": value}),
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
