"""How a stand-in says that it was used."""

from __future__ import annotations

from collections.abc import Callable

Note = Callable[[str, str], None]  # a key, and a sentence for the report


def one_rank(note: Note) -> None:
    note("distributed", "Distributed training ran as rank 0 of 1, in one process.")
