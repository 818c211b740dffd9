"""Where uploads are kept."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from datetime import datetime
from typing import BinaryIO, Protocol

from sqlalchemy import Engine, delete, insert, select

from service.store.tables import BlobChunkRow

_CHUNK_BYTES = 1024 * 1024


class BlobStore(Protocol):
    def put(self, key: str, content: BinaryIO) -> None: ...

    def read(self, key: str) -> Iterator[bytes]:
        """The content in pieces; none for an unknown key."""

    def delete(self, key: str) -> None:
        """Does nothing for an unknown key."""

    def keys(self, prefix: str, *, before: datetime) -> Sequence[str]:
        """Those that were begun before that time."""


class DatabaseBlobStore:
    """A transaction for each chunk, so that a large upload neither fills memory nor holds up the heartbeats."""

    def __init__(self, database: Engine) -> None:
        self._database = database

    def put(self, key: str, content: BinaryIO) -> None:
        for position, data in enumerate(iter(lambda: content.read(_CHUNK_BYTES), b"")):
            with self._database.begin() as connection:
                connection.execute(insert(BlobChunkRow).values(key=key, position=position, data=data))

    def read(self, key: str) -> Iterator[bytes]:
        for position in itertools.count():
            with self._database.connect() as connection:
                data = connection.scalar(select(BlobChunkRow.data).filter_by(key=key, position=position))
            if data is None:
                return
            yield data

    def delete(self, key: str) -> None:
        with self._database.begin() as connection:
            connection.execute(delete(BlobChunkRow).filter_by(key=key))

    def keys(self, prefix: str, *, before: datetime) -> Sequence[str]:
        is_wanted = (BlobChunkRow.key.startswith(prefix), BlobChunkRow.position == 0, BlobChunkRow.created_at < before)
        with self._database.connect() as connection:
            return connection.scalars(select(BlobChunkRow.key).where(*is_wanted)).all()
