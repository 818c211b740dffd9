"""Today's training stacks. `install` makes them run as one process; `sight` lets the tracer see through them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from . import accelerate, compiling, data_parallel, lightning, ranks
from .notes import Note


def install(note: Note, when_imported: Callable[[str, Callable[[Any], None]], None]) -> None:
    """The stand-ins, for traced and plain runs alike. `note` is called for each one that the script really uses."""
    ranks.install(note)
    data_parallel.install(note)
    compiling.install(note)
    for name in lightning.CONNECTORS:
        when_imported(name, lambda module: lightning.install(module, note))
    when_imported("accelerate.accelerator", lambda module: accelerate.install(module, note))
