"""The App's queue: pull requests and issues with work to do, each leased to one process at a time."""

from __future__ import annotations

import uuid
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

from sqlalchemy import ColumnElement, Engine, and_, delete, exists, or_, select, update
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, aliased, sessionmaker

from service.github.events import Event
from service.github.tables import DeliveryRow, EntryRow, RunRow, ThreadRow
from service.store.tables import UNFINISHED, Base, JobRow, now

_REMEMBERED_FOR = timedelta(days=30)  # far longer than GitHub offers to deliver again


class LeaseLost(Exception):
    """Another process has taken the thread over."""


class Lease(NamedTuple):
    key: str
    holder: str | None

    @staticmethod
    def on(thread: ThreadRow) -> Lease:
        return Lease(thread.key, thread.holder)


class Threads:
    def __init__(self, database: Engine, lease_seconds: float) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._insert = postgresql.insert if database.dialect.name == "postgresql" else sqlite.insert
        self._lease = timedelta(seconds=lease_seconds)

    def receive(self, delivery_id: str, event: Event, heard_on: str) -> bool:
        """Stores a delivery and makes its thread due. False if it was stored before."""
        key = f"{event.repository_id}#{event.number}"
        news = event.model_dump(include={"installation_id", "repository_id", "repository", "is_private", "number"})
        news |= {"heard_at": now(), "heard_on": heard_on, "due_at": now()}
        thread = self._insert(ThreadRow).values(key=key, **news)
        delivery = self._insert(DeliveryRow).values(
            id=delivery_id, thread_key=key, event_json=event.model_dump_json(), received_at=now()
        )
        with self._sessions() as session:
            session.execute(thread.on_conflict_do_update(index_elements=[ThreadRow.key], set_=news))
            if is_new := session.scalar(delivery.on_conflict_do_nothing().returning(DeliveryRow.id)) is not None:
                session.commit()
        return is_new

    def claim(self) -> ThreadRow | None:
        """Leases the thread that has waited longest."""
        with self._sessions() as session:
            keys = session.scalars(select(ThreadRow.key).where(_is_ready()).order_by(ThreadRow.due_at).limit(8)).all()
        for key in keys:
            # With no due time left, one that is there at the release tells of a delivery in between.
            taken = (
                update(ThreadRow)
                .where(ThreadRow.key == key, _is_ready())
                .values(
                    holder=uuid.uuid4().hex,
                    held_until=now() + self._lease,
                    due_at=None,
                    attempts=ThreadRow.attempts + 1,
                )
            )
            with self._sessions.begin() as session:
                thread: ThreadRow | None = session.scalar(taken.returning(ThreadRow))
            if thread:
                return thread
        return None

    def renew(self, leases: Collection[Lease]) -> None:
        for lease in leases:
            with self._sessions.begin() as session:
                self._hold(session, lease)

    def confirm(self, lease: Lease) -> None:
        """Raises LeaseLost."""
        with self._sessions() as session:
            if session.scalar(select(ThreadRow.holder).filter_by(key=lease.key)) != lease.holder:
                raise LeaseLost

    def save(self, thread: ThreadRow, *rows: Base) -> None:
        """Writes what has changed in the rows, or raises LeaseLost."""
        with self._sessions.begin() as session:
            if not self._hold(session, Lease.on(thread)):
                raise LeaseLost
            session.add_all([thread, *rows])

    def release(self, lease: Lease, due_at: datetime | None, *, is_finished: bool, pause: bool = False) -> None:
        """After a turn that did not finish, the next one knows that GitHub may be ahead of the database."""
        values: dict[str, object] = {"holder": None, "held_until": None, "paused_until": due_at if pause else None}
        if is_finished:
            values["attempts"] = 0
        with self._sessions.begin() as session:
            if self._hold(session, lease):
                mine = update(ThreadRow).filter_by(key=lease.key)
                session.execute(mine.values(values))
                session.execute(mine.where(ThreadRow.due_at.is_(None)).values(due_at=due_at))

    def waiting_deliveries(self, thread: ThreadRow) -> list[DeliveryRow]:
        query = select(DeliveryRow).filter_by(thread_key=thread.key, is_done=False).order_by(DeliveryRow.number)
        with self._sessions() as session:
            return list(session.scalars(query))

    def runs(self, thread: ThreadRow) -> list[RunRow]:
        with self._sessions() as session:
            return list(session.scalars(select(RunRow).filter_by(thread_key=thread.key).order_by(RunRow.position)))

    def forget_idle(self) -> None:
        is_idle = and_(ThreadRow.due_at.is_(None), ThreadRow.holder.is_(None))
        with self._sessions.begin() as session:
            session.execute(delete(ThreadRow).where(is_idle, ThreadRow.heard_at < now() - _REMEMBERED_FOR))

    def _hold(self, session: Session, lease: Lease) -> bool:
        held = update(ThreadRow).filter_by(key=lease.key, holder=lease.holder).values(held_until=now() + self._lease)
        return session.connection().scalar(held.returning(ThreadRow.key)) is not None


def _is_ready() -> ColumnElement[bool]:
    other = aliased(ThreadRow)
    is_paused = exists().where(other.installation_id == ThreadRow.installation_id, other.paused_until > now())
    job_goes_on = exists().where(JobRow.id == EntryRow.job_id, JobRow.state.in_(UNFINISHED))
    with_an_ended_job = select(RunRow.thread_key).join(EntryRow).where(EntryRow.is_awaited, ~job_goes_on)
    has_work = or_(ThreadRow.due_at <= now(), and_(ThreadRow.attempts == 0, ThreadRow.key.in_(with_an_ended_job)))
    return and_(or_(ThreadRow.held_until <= now(), and_(ThreadRow.holder.is_(None), has_work)), ~is_paused)
