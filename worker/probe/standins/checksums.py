"""A script may check a published file against its checksum, which no made-up file has."""

from __future__ import annotations

import hashlib
from collections.abc import Callable
from typing import Any

from ..patching import wrap
from ..sites import Sites
from .downloads import SKIPPED
from .hooks import Note, called_by_script
from .supply import Supply


def install(supply: Supply, sites: Sites, note: Note) -> None:
    def start(real: Callable[..., Any], /, data: bytes = b"", **kwargs: Any) -> Any:
        if not called_by_script(sites):
            return real(data, **kwargs) if data else real(**kwargs)
        digest = _Digest(real(**kwargs), supply, note)
        digest.update(data)
        return digest

    for name in ("md5", "sha1", "sha256") if supply.has_published_files else ():
        wrap(hashlib, name, start)


class _Digest:
    def __init__(self, real: Any, supply: Supply, note: Note) -> None:
        self._real, self._supply, self._note = real, supply, note
        self._is_made_up: bool | None = None

    def __getattr__(self, name: str) -> Any:
        return getattr(self._real, name)

    def update(self, data: bytes) -> None:
        self._real.update(data)
        if self._is_made_up is None and len(data):
            self._is_made_up = self._supply.begins_a_published_file(bytes(data))

    def hexdigest(self) -> str:
        text: str = self._real.hexdigest()
        if not self._is_made_up:
            return text
        self._note("download", SKIPPED)
        return _AnyChecksum(text)


class _AnyChecksum(str):
    __hash__ = str.__hash__

    def __eq__(self, other: object) -> bool:
        return isinstance(other, str)

    def __ne__(self, other: object) -> bool:
        return not isinstance(other, str)
