"""Jobs as workers see them: a token claims a job, heartbeats keep it, and silence gives it to another."""

from __future__ import annotations

import logging
import secrets
from collections.abc import Callable, Iterator, Sequence
from datetime import timedelta
from typing import get_args

from sqlalchemy import ColumnElement, Engine, and_, case, exists, or_, select, update
from sqlalchemy.orm import Session, sessionmaker

from service.store.tables import JobRow, JobState, TokenRow, digest, now
from service.store.transitions import add_event, change_job, move_job
from worker.protocol import Assignment
from worker.report import ReasonCode, Report
from worker.task_spec import Device, Progress

log = logging.getLogger(__name__)

_LONGEST_RESEND_LEASES = 10
_MAX_EVENTS = 10_000


class NotHeld(Exception):
    """The token gives no right to the job, or no longer."""


class Leases:
    def __init__(self, database: Engine, lease_seconds: float, max_attempts: int) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._lease = timedelta(seconds=lease_seconds)
        self._max_attempts = max_attempts

    def messages_due(self, queue_for: Callable[[Device], str]) -> Iterator[tuple[JobRow, str, str]]:
        """Each queued job that was never sent, may have been lost or is in the wrong queue. Oldest first.

        With it come its queue and a new token.
        """
        right_queue = case({device: queue_for(device) for device in get_args(Device)}, value=JobRow.device)
        is_due = and_(
            JobRow.state == JobState.QUEUED, or_(JobRow.due_at <= now(), JobRow.queue.is_distinct_from(right_queue))
        )
        for job in self._jobs_where(is_due):
            # The longer a job has waited, the likelier it is that the queue is only long.
            pause = min(max(now() - job.created_at, self._lease), _LONGEST_RESEND_LEASES * self._lease)
            queue, token = queue_for(job.device), secrets.token_urlsafe(32)
            with self._sessions.begin() as session:
                if not change_job(session, job.id, is_due, due_at=now() + pause, queue=queue):
                    continue
                session.add(TokenRow(job_id=job.id, token_hash=digest(token)))
            yield job, queue, token

    def tell_queued(self, job_id: str, progress: Progress) -> None:
        with self._sessions.begin() as session:
            if change_job(session, job_id, JobRow.state == JobState.QUEUED, state=JobState.QUEUED):
                _add_progress(session, job_id, [progress])

    def forget_messages(self, job_id: str | None = None) -> None:
        """Makes one queued job, or all, due at once: the messages are known to be lost."""
        statement = update(JobRow).filter_by(state=JobState.QUEUED).values(due_at=now())
        with self._sessions.begin() as session:
            session.execute(statement.filter_by(id=job_id) if job_id else statement)

    def claim(self, job_id: str, token: str) -> Assignment:
        was_issued = exists().where(TokenRow.job_id == job_id, TokenRow.token_hash == digest(token))
        with self._sessions.begin() as session:
            if not move_job(
                session,
                job_id,
                and_(JobRow.state == JobState.QUEUED, was_issued),
                JobState.RUNNING,
                holder_token_hash=digest(token),
                attempts=JobRow.attempts + 1,
                started_at=now(),
                due_at=now() + self._lease,
            ):
                raise NotHeld
            job = session.scalars(select(JobRow).filter_by(id=job_id)).one()
            return Assignment(
                filename=job.filename,
                entry=job.entry,
                args=tuple(job.args),
                patch=job.patch,
                traceback=job.traceback,
                choose=job.choose,
                from_torch=job.from_torch,
                device=job.device,
                environment=job.environment,
                lease_seconds=self._lease.total_seconds(),
            )

    def held_job(self, job_id: str, token: str) -> JobRow:
        jobs = self._jobs_where(and_(JobRow.id == job_id, _held_by(token)))
        if not jobs:
            raise NotHeld
        return jobs[0]

    def renew(self, job_id: str, token: str, progress: Sequence[Progress] = ()) -> None:
        with self._sessions.begin() as session:
            if not change_job(session, job_id, _held_by(token), due_at=now() + self._lease):
                raise NotHeld
            if progress:
                _add_progress(session, job_id, progress)

    def finish(self, job_id: str, token: str, report: Report) -> None:
        with self._sessions.begin() as session:
            if not _finish(session, job_id, _held_by(token), report):
                raise NotHeld

    def release(self, job_id: str, token: str) -> None:
        """A worker that shuts down hands its job back, and the attempt does not count."""
        with self._sessions.begin() as session:
            if not move_job(
                session, job_id, _held_by(token), JobState.QUEUED, due_at=now(), attempts=JobRow.attempts - 1
            ):
                raise NotHeld

    def expire(self) -> None:
        """Takes back each job whose worker fell silent. One that keeps killing its worker fails."""
        has_lapsed = and_(JobRow.state == JobState.RUNNING, JobRow.due_at <= now())
        for job in self._jobs_where(has_lapsed):
            log.warning("job %s: lease lapsed on attempt %d of %d", job.id, job.attempts, self._max_attempts)
            with self._sessions.begin() as session:
                if job.attempts < self._max_attempts:
                    move_job(session, job.id, has_lapsed, JobState.QUEUED)
                else:
                    _finish(session, job.id, has_lapsed, _worker_lost(job))

    def _jobs_where(self, condition: ColumnElement[bool]) -> Sequence[JobRow]:
        with self._sessions() as session:
            return session.scalars(select(JobRow).where(condition).order_by(JobRow.number)).all()


def _held_by(token: str) -> ColumnElement[bool]:
    return and_(JobRow.state == JobState.RUNNING, JobRow.holder_token_hash == digest(token))


def _add_progress(session: Session, job_id: str, progress: Sequence[Progress]) -> None:
    """A script can forge progress without end, so only so much is kept."""
    room = _MAX_EVENTS - session.scalars(select(JobRow.event_count).filter_by(id=job_id)).one()
    for step in progress[: max(room, 0)]:
        add_event(session, job_id, "progress", step.model_dump_json())


def _finish(session: Session, job_id: str, condition: ColumnElement[bool], report: Report) -> bool:
    report_json = report.model_dump_json()
    return move_job(session, job_id, condition, JobState.DONE, verdict=report.verdict, report_json=report_json)


def _worker_lost(job: JobRow) -> Report:
    reason = (
        f"The worker died or fell silent on every try at this job ({job.attempts} in all). "
        "The script may exhaust the machine's memory: try a smaller model or batch, or see the worker's log."
    )
    return Report(verdict="failed", reason_code=ReasonCode.CRASHED, reason=reason, entry=job.entry)
