"""A browser empties a form's file inputs. So the files of a refused form are kept a while, and not sent twice."""

from __future__ import annotations

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import BinaryIO, cast

from sqlalchemy import Engine, Select, delete, select
from sqlalchemy.orm import sessionmaker

from service.store.blobs import BlobStore
from service.store.tables import now
from service.web.tables import KeptFileRow

_LIFETIME = timedelta(hours=1)
_MOST_FOR_EACH_OWNER = 6


class KeptFiles:
    def __init__(self, database: Engine, blobs: BlobStore) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._blobs = blobs

    def keep(self, owner: str | None, filename: str, content: BinaryIO) -> KeptFileRow:
        kept = KeptFileRow(id=uuid.uuid4().hex, owner=owner, filename=filename, expires_at=now() + _LIFETIME)
        with self._sessions.begin() as session:  # first, so that the sweep finds whatever is stored
            session.add(kept)
        content.seek(0)
        self._blobs.put(_blob_key(kept.id), content)
        newest_first = select(KeptFileRow).filter_by(owner=owner).order_by(KeptFileRow.expires_at.desc())
        self._drop_all(newest_first.offset(_MOST_FOR_EACH_OWNER))
        return kept

    def find(self, owner: str | None, kept_id: str) -> KeptFileRow | None:
        if not kept_id.isalnum():
            return None
        query = select(KeptFileRow).filter_by(id=kept_id, owner=owner).where(KeptFileRow.expires_at > now())
        with self._sessions() as session:
            return session.scalar(query)

    @contextmanager
    def opened(self, kept: KeptFileRow) -> Iterator[BinaryIO]:
        with tempfile.TemporaryFile() as file:
            file.writelines(self._blobs.read(_blob_key(kept.id)))
            file.seek(0)
            yield cast(BinaryIO, file)

    def drop(self, kept: KeptFileRow) -> None:
        self._blobs.delete(_blob_key(kept.id))
        with self._sessions.begin() as session:
            session.execute(delete(KeptFileRow).filter_by(id=kept.id))

    def sweep(self) -> None:
        self._drop_all(select(KeptFileRow).where(KeptFileRow.expires_at <= now()))

    def _drop_all(self, query: Select[KeptFileRow]) -> None:
        with self._sessions() as session:
            found = session.scalars(query).all()
        for kept in found:
            self.drop(kept)


def _blob_key(kept_id: str) -> str:
    return f"kept/{kept_id}"
