"""Which browsers have shown an API key. The key's secret is kept nowhere."""

from __future__ import annotations

import secrets
from datetime import timedelta

from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import sessionmaker

from service.store.tables import KeyRow, digest, now
from service.web.tables import SignInRow


def new_cookie() -> str:
    return secrets.token_urlsafe(32)


class SignIns:
    def __init__(self, database: Engine, hours: float) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._lifetime = timedelta(hours=hours)

    def begin(self, key: KeyRow) -> str:
        """Returns a new cookie, so that one which was planted earlier gains nothing."""
        cookie = new_cookie()
        with self._sessions.begin() as session:
            session.add(SignInRow(cookie_hash=digest(cookie), key_id=key.id, expires_at=now() + self._lifetime))
        return cookie

    def key_of(self, cookie: str) -> KeyRow | None:
        """None once the sign-in has expired or the key is revoked."""
        is_live = (SignInRow.cookie_hash == digest(cookie), SignInRow.expires_at > now(), KeyRow.revoked_at.is_(None))
        with self._sessions() as session:
            return session.scalar(select(KeyRow).join(SignInRow).where(*is_live))

    def end(self, cookie: str) -> None:
        with self._sessions.begin() as session:
            session.execute(delete(SignInRow).filter_by(cookie_hash=digest(cookie)))

    def sweep(self) -> None:
        with self._sessions.begin() as session:
            session.execute(delete(SignInRow).where(SignInRow.expires_at <= now()))
