"""Where facts are written down: a name, the site that it holds for, and a word of detail."""

from __future__ import annotations

import contextlib
import json
import os
from typing import Any

import torch

from ..sites import Sites

PIPE_BYTES = 1 << 20


class Ledger:
    def __init__(self, sites: Sites) -> None:
        self._sites = sites
        self._entries: dict[tuple[str, int, str], None] = {}
        self._process = os.getpid()
        self._pipe: tuple[int, int] | None = None

    def hear_from_forks(self) -> None:
        """A script may load its data in processes of its own, and their facts would end with them."""
        self._pipe = os.pipe()
        for end in self._pipe:
            os.set_blocking(end, False)

    def note(self, name: str, detail: str = "", site: int | None = None) -> None:
        entry = name, self._sites.here() if site is None else site, detail
        if entry not in self._entries and self._pipe and os.getpid() != self._process:
            line = json.dumps([name, self._sites.stacks[entry[1]][-1:], detail])
            with contextlib.suppress(OSError):  # the pipe is full
                os.write(self._pipe[1], f"{line}\n".encode())
        self._entries[entry] = None

    def findings(self) -> list[dict[str, Any]]:
        if self._pipe:
            with contextlib.suppress(OSError, ValueError):  # it is empty, or a line is torn
                for name, stack, detail in map(json.loads, os.read(self._pipe[0], PIPE_BYTES).splitlines()):
                    self._entries[name, self._sites.intern(stack), detail] = None
        return [{"name": name, "site": site, "detail": detail} for name, site, detail in self._entries if site]


def is_integral(value: object) -> bool:
    if isinstance(value, torch.Tensor):
        return not (value.is_floating_point() or value.is_complex())
    return isinstance(value, int)
