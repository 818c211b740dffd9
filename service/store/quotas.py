"""How much one owner may submit. Counted in the database, so that it holds across any number of services."""

from __future__ import annotations

import math
from datetime import timedelta

from sqlalchemy import Engine, delete, func, select
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.orm import Session, sessionmaker

from service.store.tables import JobRow, JobState, SubmissionCountRow, now

_MINUTE = timedelta(minutes=1)
_QUEUE_FULL_RETRY_SECONDS = 30


class OverLimit(Exception):
    """The owner must wait `retry_after` seconds. `code` is stable; the message names the limit."""

    def __init__(self, code: str, message: str, retry_after: float) -> None:
        super().__init__(message)
        self.code = code
        self.retry_after = max(1, math.ceil(retry_after))


class Quotas:
    def __init__(self, database: Engine, submissions_per_minute: int, queued_jobs: int) -> None:
        self._sessions = sessionmaker(database)
        self._insert = postgresql.insert if database.dialect.name == "postgresql" else sqlite.insert
        self._submissions_per_minute = submissions_per_minute
        self._queued_jobs = queued_jobs

    def check(self, owner: str) -> None:
        """Raises OverLimit if a submission would, and counts nothing."""
        with self._sessions() as session:
            if count := session.get(SubmissionCountRow, owner):
                self._check_rate(count)
            self._check_queue(session, owner)

    def count_submission(self, owner: str) -> None:
        """One that is later refused counts too, since unpacking it is work."""
        with self._sessions.begin() as session:
            count = self._locked_count(session, owner)
            self._check_rate(count)
            self._check_queue(session, owner)
            if count.since + _MINUTE <= now():
                count.since, count.submissions = now(), 0
            count.submissions += 1

    def reserve_place(self, session: Session, owner: str) -> None:
        """Until `session` commits its job, no other submission of this owner gets past here."""
        self._locked_count(session, owner)
        self._check_queue(session, owner)

    def forget_old_counts(self) -> None:
        with self._sessions.begin() as session:
            session.execute(delete(SubmissionCountRow).where(SubmissionCountRow.since < now() - _MINUTE))

    def _locked_count(self, session: Session, owner: str) -> SubmissionCountRow:
        first = self._insert(SubmissionCountRow).values(owner=owner, since=now(), submissions=0)
        either = first.on_conflict_do_update(index_elements=["owner"], set_={"owner": owner})
        return session.scalars(either.returning(SubmissionCountRow)).one()

    def _check_rate(self, count: SubmissionCountRow) -> None:
        wait = (count.since + _MINUTE - now()).total_seconds()
        if wait > 0 and count.submissions >= self._submissions_per_minute:
            message = f"You may submit {self._submissions_per_minute:,} times a minute. Try again shortly."
            raise OverLimit("rate_limited", message, wait)

    def _check_queue(self, session: Session, owner: str) -> None:
        queued = select(func.count()).select_from(JobRow).filter_by(owner=owner, state=JobState.QUEUED)
        if session.scalars(queued).one() >= self._queued_jobs:
            message = f"You may have {self._queued_jobs:,} jobs queued. Wait for one to start, or cancel one."
            raise OverLimit("queue_full", message, _QUEUE_FULL_RETRY_SECONDS)
