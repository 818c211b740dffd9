"""API keys. Only a hash of each secret is kept, and a revoked key keeps its row, so keyless mode never returns."""

from __future__ import annotations

import secrets
from collections.abc import Sequence

from sqlalchemy import Engine, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, sessionmaker

from service.store.tables import JobRow, KeyRow, digest, now

_PREFIX = "gm_"  # lets a secret scanner recognise one


class NoSuchKey(Exception):
    pass


class Keys:
    def __init__(self, database: Engine) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._exist = False

    def create(self, name: str, *, inherit: str | None = None) -> tuple[KeyRow, str]:
        """A new key and its secret. It takes over the jobs of the key with the id `inherit`."""
        secret = _PREFIX + secrets.token_urlsafe(32)
        with self._sessions.begin() as session:
            key = _add(session, name, secret)
            if inherit is not None:
                session.execute(update(JobRow).filter_by(owner=_find(session, inherit).owner).values(owner=key.owner))
        return key, secret

    def accept(self, name: str, secret: str) -> None:
        """Makes a key of a given secret. One that is known already stays as it is, even if revoked."""
        try:
            with self._sessions.begin() as session:
                _add(session, name, secret)
        except IntegrityError:
            pass

    def revoke(self, key_id: str) -> None:
        with self._sessions.begin() as session:
            key = _find(session, key_id)
            key.revoked_at = key.revoked_at or now()

    def all(self) -> Sequence[KeyRow]:
        with self._sessions() as session:
            return session.scalars(select(KeyRow).order_by(KeyRow.created_at)).all()

    def check(self, secret: str) -> KeyRow | None:
        """The live key with this secret."""
        with self._sessions() as session:
            return session.scalar(select(KeyRow).filter_by(secret_hash=digest(secret), revoked_at=None))

    def exist(self) -> bool:
        """Whether a key was ever made."""
        if not self._exist:
            with self._sessions() as session:
                self._exist = session.scalar(select(KeyRow.id).limit(1)) is not None
        return self._exist

    def adopt_ownerless_jobs(self) -> None:
        """For a keyless upload that was still under way when the first key was made."""
        with self._sessions.begin() as session:
            _adopt_ownerless_jobs(session)


def _add(session: Session, name: str, secret: str) -> KeyRow:
    key = KeyRow(id=secrets.token_hex(6), name=name, secret_hash=digest(secret), created_at=now())
    session.add(key)
    _adopt_ownerless_jobs(session)
    return key


def _adopt_ownerless_jobs(session: Session) -> None:
    if first := session.scalar(select(KeyRow).order_by(KeyRow.created_at).limit(1)):
        session.execute(update(JobRow).filter_by(owner=None).values(owner=first.owner))


def _find(session: Session, key_id: str) -> KeyRow:
    key = session.get(KeyRow, key_id) if key_id.isalnum() else None
    if key is None:
        raise NoSuchKey(f"No key has the id {key_id!r}. `gradmend keys list` shows the ids.")
    return key
