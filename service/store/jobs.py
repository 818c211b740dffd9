"""Jobs as their owners see them: add, read, list, cancel, erase."""

from __future__ import annotations

import json
import uuid
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from sqlalchemy import Engine, delete, func, select
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import sessionmaker, undefer

from service.store.blobs import BlobStore
from service.store.quotas import Quotas
from service.store.tables import UNFINISHED, EventRow, JobRow, JobState, digest, now
from service.store.transitions import add_state_event, move_job
from worker.task_spec import TaskSpec

UPLOADS = "uploads/"


@dataclass(frozen=True)
class Idempotency:
    key: str
    request_hash: str


class JobStore:
    def __init__(self, database: Engine, blobs: BlobStore, quotas: Quotas) -> None:
        self._sessions = sessionmaker(database, expire_on_commit=False)
        self._blobs = blobs
        self._quotas = quotas

    def add(self, upload: Path, spec: TaskSpec, owner: str | None = None, once: Idempotency | None = None) -> str:
        """Stores a queued job and returns its id. Raises OverLimit, or IntegrityError if the key `once` is taken."""
        job_id = uuid.uuid4().hex
        job = JobRow(
            id=job_id,
            state=JobState.QUEUED,
            owner=owner,
            idempotency_hash=once and _idempotency_hash(owner, once.key),
            request_hash=once and once.request_hash,
            upload_key=UPLOADS + job_id,
            upload_size=upload.stat().st_size,
            filename=upload.name,
            entry=spec.entry,
            args=list(spec.args),
            patch=spec.patch,
            traceback=spec.traceback,
            choose=spec.choose,
            from_torch=spec.from_torch,
            device=spec.device,
            environment=spec.environment,
        )
        upload_key = job.upload_key
        try:
            with upload.open("rb") as content:
                self._blobs.put(upload_key, content)
            with self._sessions.begin() as session:
                if owner is not None:
                    self._quotas.reserve_place(session, owner)
                job.created_at = job.due_at = now()
                session.add(job)
                session.flush()
                add_state_event(session, job_id, JobState.QUEUED)
        except Exception:
            with suppress(SQLAlchemyError):  # the sweep finds what is left
                if self.get(job_id) is None:  # a commit may go through and still raise
                    self._blobs.delete(upload_key)
            raise
        return job_id

    def submitted_with(self, owner: str | None, idempotency_key: str) -> JobRow | None:
        with self._sessions() as session:
            return session.scalar(select(JobRow).filter_by(idempotency_hash=_idempotency_hash(owner, idempotency_key)))

    def save_upload(self, job: JobRow, folder: Path) -> Path:
        """Writes the upload into `folder`, under its own name."""
        target = folder / job.filename
        with target.open("wb") as file:
            file.writelines(self._blobs.read(job.upload_key))
        return target

    def place_in_queue(self, job_id: str) -> int | None:
        """From 1, among everyone's queued jobs. None unless it is queued."""
        own = select(JobRow.number).filter_by(id=job_id, state=JobState.QUEUED).correlate(None).scalar_subquery()
        with self._sessions() as session:
            return (
                session.scalar(select(func.count()).where(JobRow.state == JobState.QUEUED, JobRow.number <= own))
                or None
            )

    def get(self, job_id: str) -> JobRow | None:
        """The job, with its report."""
        with self._sessions() as session:
            return session.scalar(select(JobRow).filter_by(id=job_id).options(undefer(JobRow.report_json)))

    def is_unfinished(self, job_id: str) -> bool:
        with self._sessions() as session:
            return session.scalar(select(JobRow.state).filter_by(id=job_id)) in UNFINISHED

    def newest(
        self, limit: int, *, owner: str | None, before: int | None = None, state: JobState | None = None
    ) -> Sequence[JobRow]:
        """The owner's jobs without their reports, from the one below the number `before`."""
        query = select(JobRow).filter_by(owner=owner).order_by(JobRow.number.desc()).limit(limit)
        if before is not None:
            query = query.where(JobRow.number < before)
        if state is not None:
            query = query.filter_by(state=state)
        with self._sessions() as session:
            return session.scalars(query).all()

    def events(self, job_id: str, *, after: int) -> Sequence[EventRow]:
        query = select(EventRow).where(EventRow.job_id == job_id, EventRow.number > after).order_by(EventRow.number)
        with self._sessions() as session:
            return session.scalars(query).all()

    def cancel(self, job_id: str) -> None:
        """Does nothing to a job that has ended."""
        with self._sessions.begin() as session:
            move_job(session, job_id, JobRow.state.in_(UNFINISHED), JobState.CANCELLED)

    def erase(self, job_id: str) -> None:
        # The job goes last, so that after a crash halfway it can be erased again.
        self.cancel(job_id)
        with self._sessions() as session:
            upload_key = session.scalar(select(JobRow.upload_key).filter_by(id=job_id))
        if upload_key is not None:
            self._blobs.delete(upload_key)
        with self._sessions.begin() as session:
            session.execute(delete(JobRow).filter_by(id=job_id))

    def ping(self) -> None:
        """Raises if the database does not answer."""
        with self._sessions() as session:
            session.execute(select(JobRow.number).limit(1))


def _idempotency_hash(owner: str | None, key: str) -> str:
    return digest(json.dumps([owner, key]))
