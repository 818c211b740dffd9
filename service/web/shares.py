"""Links that show one job to anyone who has them, until they expire or are revoked."""

from __future__ import annotations

import re
import secrets
from collections.abc import Sequence
from datetime import timedelta

from sqlalchemy import Engine, delete, select
from sqlalchemy.orm import sessionmaker

from service.backend import Backend
from service.store.tables import now
from service.web.settings import read_web_settings
from service.web.tables import ShareRow

_TOKEN = re.compile(r"[A-Za-z0-9_-]{32}")


def share_path(token: str) -> str:
    return f"/shared/{token}"


def share_job(backend: Backend, job_id: str) -> str:
    """The path of a new link that lasts as long as the settings allow."""
    return share_path(Shares(backend.database).add(job_id, timedelta(days=read_web_settings().share_days)))


class Shares:
    def __init__(self, database: Engine) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)

    def add(self, job_id: str, lifetime: timedelta) -> str:
        token = secrets.token_urlsafe(24)
        with self._sessions.begin() as session:
            session.add(ShareRow(token=token, job_id=job_id, expires_at=now() + lifetime))
        return token

    def find(self, token: str) -> ShareRow | None:
        if not _TOKEN.fullmatch(token):
            return None
        with self._sessions() as session:
            return session.scalar(select(ShareRow).where(ShareRow.token == token, ShareRow.expires_at > now()))

    def of_job(self, job_id: str) -> Sequence[ShareRow]:
        live = select(ShareRow).where(ShareRow.job_id == job_id, ShareRow.expires_at > now())
        with self._sessions() as session:
            return session.scalars(live.order_by(ShareRow.expires_at)).all()

    def revoke(self, job_id: str, token: str) -> None:
        if _TOKEN.fullmatch(token):
            with self._sessions.begin() as session:
                session.execute(delete(ShareRow).filter_by(job_id=job_id, token=token))

    def sweep(self) -> None:
        with self._sessions.begin() as session:
            session.execute(delete(ShareRow).where(ShareRow.expires_at <= now()))
