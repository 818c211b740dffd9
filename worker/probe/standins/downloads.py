"""A download to a file does nothing. The script then misses the file, and it is made up like any other."""

from __future__ import annotations

import gzip
import inspect
import io
import os
import urllib.request
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .hooks import ImportHooks, Note, called_by_script, is_there, member

SKIPPED = "The script's downloads, and its checks of them, were skipped."
_EMPTY = {".zip": b"PK\x05\x06" + bytes(18), **dict.fromkeys((".tar.gz", ".tgz"), gzip.compress(bytes(10240), mtime=0))}


def install(hooks: ImportHooks, sites: Sites, note: Note) -> None:
    def skip(owner: object, name: str, answer: object = None, is_for_anyone: bool = False) -> None:
        def instead(real: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
            if not (is_for_anyone or called_by_script(sites)) or _has_archive(real, args, kwargs):
                return real(*args, **kwargs)
            note("download", SKIPPED)
            return answer

        wrap(owner, name, instead)

    def retrieve(real: Callable[..., Any], url: str, filename: Any = None, *args: Any, **kwargs: Any) -> Any:
        if not filename or not str(url).startswith(("http", "ftp")) or not called_by_script(sites):
            return real(url, filename, *args, **kwargs)
        note("download", SKIPPED)
        return filename, None

    def get(real: Callable[..., Any], url: str, *args: Any, **kwargs: Any) -> Any:
        """Only an archive can be empty, and so leave the files that the script wants to be missed."""
        ending = next((each for each in _EMPTY if str(url).endswith(each)), None)
        if ending is None or not called_by_script(sites):
            return real(url, *args, **kwargs)
        note("download", SKIPPED)
        response = member("requests", "Response")()
        response.status_code, response.raw = 200, io.BytesIO(_EMPTY[ending])
        response.headers["content-length"] = str(len(_EMPTY[ending]))
        return response

    def for_vision(datasets: Any) -> None:
        for name in ("download_url", "download_and_extract_archive", "download_file_from_google_drive"):
            skip(datasets.utils, name)
        skip(datasets.utils, "check_integrity", True)
        skip(datasets.voc, "download_and_extract_archive", is_for_anyone=True)
        # A subclass with a constructor of its own calls these.
        for kind in (datasets.MNIST, datasets.CIFAR10, datasets.SVHN):
            skip(kind, "download")
            skip(kind, "_check_exists" if kind is datasets.MNIST else "_check_integrity", True)

    def for_text(module: Any) -> None:
        download = vars(module.Dataset)["download"].__func__

        def instead(kind: Any, root: str, check: str | None = None) -> Any:
            names = (url[1] if isinstance(url, tuple) else os.path.basename(url) for url in kind.urls)
            if all(is_there(os.path.join(root, kind.name, name)) for name in names):
                return download(kind, root, check)
            note("download", SKIPPED)
            return os.path.join(root, kind.name, kind.dirname)

        module.Dataset.download = classmethod(instead)

    wrap(urllib.request, "urlretrieve", retrieve)
    hooks.when_imported("requests", lambda requests: wrap(requests, "get", get))
    hooks.when_imported("torchvision.datasets", for_vision)
    for package in ("torchtext", "torchtext.legacy"):
        hooks.when_imported(f"{package}.data.dataset", for_text)


def _has_archive(function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> bool:
    """Then a download only unpacks it, and real data wins."""
    given = inspect.signature(function).bind(*args, **kwargs).arguments
    given = {**given, **{name: getattr(given.get("self"), name, given.get(name)) for name in ("root", "filename")}}
    folder = given.get("download_root") or given["root"]
    name = given["filename"] or os.path.basename(given.get("url", ""))
    unpacks = function.__name__ in ("download", "download_and_extract_archive")
    return bool(unpacks and folder and name) and os.path.isfile(os.path.join(os.path.expanduser(folder), name))
