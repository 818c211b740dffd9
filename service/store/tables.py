"""The schema. Every change here needs a new file in migrations/versions."""

from __future__ import annotations

import hashlib
from datetime import UTC, datetime
from enum import StrEnum
from typing import Any, ClassVar

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, ForeignKey, Index, Integer, MetaData, String, Text
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column
from sqlalchemy.types import TypeDecorator

from worker.report import Report, Verdict
from worker.task_spec import Choice, Device


class JobState(StrEnum):
    QUEUED = "queued"
    RUNNING = "running"
    DONE = "done"
    CANCELLED = "cancelled"


UNFINISHED = (JobState.QUEUED, JobState.RUNNING)


def now() -> datetime:
    return datetime.now(UTC)


def digest(secret: str) -> str:
    """How keys and tokens are stored. They are long and random, so a slow hash would add nothing."""
    return hashlib.sha256(secret.encode(errors="surrogatepass")).hexdigest()


class UtcDateTime(TypeDecorator[datetime]):
    """SQLite drops the time zone and PostgreSQL converts to the session's. This gives UTC on both."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value.astimezone(UTC) if value else None

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


class Base(DeclarativeBase):
    # Named constraints, so that a later migration can alter them.
    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[Any, Any]] = {datetime: UtcDateTime, str: Text}


class JobRow(Base):
    __tablename__ = "jobs"
    __table_args__ = (
        Index(None, "state", "due_at"),
        Index(None, "owner", "number"),
        Index(None, "owner", "state"),
        Index(None, "finished_at"),
        Index(None, "idempotency_hash", unique=True),
        {"sqlite_autoincrement": True},
    )

    # Orders the queue and the list. SQLite counts up only a column of type INTEGER.
    number: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    id: Mapped[str] = mapped_column(String(32), unique=True)
    state: Mapped[str] = mapped_column(String(16))
    verdict: Mapped[Verdict | None] = mapped_column(String(16))
    created_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]

    owner: Mapped[str | None]  # "key:ID", "sso:NAME" or "github:INSTALLATION"; None in keyless mode
    idempotency_hash: Mapped[str | None] = mapped_column(String(64))  # of the owner and the key that it sent
    request_hash: Mapped[str | None] = mapped_column(String(64))  # of what was submitted with that key

    # When the service next steps in: it sends a queued job's message again, and ends a running job's lease.
    due_at: Mapped[datetime | None]
    holder_token_hash: Mapped[str | None] = mapped_column(String(64))  # set only while running
    queue: Mapped[str | None] = mapped_column(String(16))  # where its last message went
    attempts: Mapped[int] = mapped_column(default=0)
    event_count: Mapped[int] = mapped_column(default=0)

    upload_key: Mapped[str] = mapped_column(String(128))
    upload_size: Mapped[int] = mapped_column(BigInteger)
    filename: Mapped[str]
    entry: Mapped[str]
    args: Mapped[list[str]] = mapped_column(JSON)
    choose: Mapped[Choice | None] = mapped_column(String(16))
    from_torch: Mapped[str | None] = mapped_column(String(16))
    device: Mapped[Device] = mapped_column(String(8), server_default="auto")
    environment: Mapped[str | None] = mapped_column(String(64))

    # Large, so loaded only where they are asked for.
    traceback: Mapped[str | None] = mapped_column(deferred=True)
    patch: Mapped[bytes | None] = mapped_column(deferred=True)
    report_json: Mapped[str | None] = mapped_column(deferred=True)

    @property
    def report(self) -> Report | None:
        return Report.model_validate_json(self.report_json) if self.report_json else None

    def is_visible_to(self, owner: str | None) -> bool:
        return self.owner == owner


class TokenRow(Base):
    """One for each message sent for a queued job. Any may claim it, so sending again keeps its place in the queue."""

    __tablename__ = "job_tokens"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    token_hash: Mapped[str] = mapped_column(String(64), primary_key=True)


class EventRow(Base):
    __tablename__ = "job_events"

    job_id: Mapped[str] = mapped_column(ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True)
    number: Mapped[int] = mapped_column(primary_key=True)  # from 1 in each job, without gaps
    kind: Mapped[str] = mapped_column(String(16))
    data_json: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now)


class BlobChunkRow(Base):
    __tablename__ = "blob_chunks"

    key: Mapped[str] = mapped_column(String(128), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)
    data: Mapped[bytes]


class KeyRow(Base):
    __tablename__ = "api_keys"

    id: Mapped[str] = mapped_column(String(12), primary_key=True)
    name: Mapped[str]
    secret_hash: Mapped[str] = mapped_column(String(64), unique=True)
    created_at: Mapped[datetime]
    revoked_at: Mapped[datetime | None]

    @property
    def owner(self) -> str:
        return f"key:{self.id}"


class SubmissionCountRow(Base):
    __tablename__ = "submission_counts"

    owner: Mapped[str] = mapped_column(primary_key=True)
    since: Mapped[datetime]
    submissions: Mapped[int]
