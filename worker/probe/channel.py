"""The lines of JSON messages from the host, and back to it."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from typing import Any


class Channel:
    def __init__(self, descriptor: int) -> None:
        self._descriptor = descriptor

    def send(self, kind: str, **body: Any) -> None:
        # The leading newline ends whatever a killed run left half written.
        data = memoryview(b"\n" + json.dumps({"kind": kind, **body}).encode() + b"\n")
        while data:
            data = data[os.write(self._descriptor, data) :]


class Requests:
    """An empty line is no request. Like anything else that comes during a run, it stops that run."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor = descriptor
        self._unread = bytearray()

    @property
    def has_unread(self) -> bool:
        return bool(self._unread)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        while chunk := os.read(self.descriptor, 1 << 20):
            self._unread += chunk
            while b"\n" in self._unread:
                line, _, self._unread = self._unread.partition(b"\n")
                if line:
                    yield json.loads(line)
