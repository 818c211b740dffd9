"""What the App remembers. It holds no code: patches stay in their jobs, and go when those are erased."""

from __future__ import annotations

from datetime import datetime
from enum import StrEnum

from sqlalchemy import BigInteger, ForeignKey, Integer, String
from sqlalchemy.orm import Mapped, mapped_column, relationship

from service.store.tables import Base


class RunState(StrEnum):
    NEW = "new"
    RUNNING = "running"
    DONE = "done"


class ThreadRow(Base):
    """A pull request or an issue. All work on one is done under its lease, so in order and by one process."""

    __tablename__ = "github_threads"

    key: Mapped[str] = mapped_column(String(48), primary_key=True)  # the repository's id, and the number
    installation_id: Mapped[int] = mapped_column(BigInteger, index=True)
    repository_id: Mapped[int] = mapped_column(BigInteger)
    repository: Mapped[str]  # owner/name
    is_private: Mapped[bool]
    number: Mapped[int]
    heard_at: Mapped[datetime]
    heard_on: Mapped[str]  # the address that the service listens on, for links where it has no public one

    comment_id: Mapped[int | None] = mapped_column(BigInteger)  # the one that is updated in place
    review_id: Mapped[int | None] = mapped_column(BigInteger)  # the one whose suggestions stand

    due_at: Mapped[datetime | None] = mapped_column(index=True)
    paused_until: Mapped[datetime | None]  # by a rate limit, which holds for the whole installation
    holder: Mapped[str | None] = mapped_column(String(32))
    held_until: Mapped[datetime | None] = mapped_column(index=True)
    attempts: Mapped[int] = mapped_column(default=0)  # turns begun since the last one that finished


class DeliveryRow(Base):
    __tablename__ = "github_deliveries"

    number: Mapped[int] = mapped_column(BigInteger().with_variant(Integer, "sqlite"), primary_key=True)
    id: Mapped[str] = mapped_column(String(128), unique=True)
    thread_key: Mapped[str] = mapped_column(ForeignKey("github_threads.key", ondelete="CASCADE"), index=True)
    event_json: Mapped[str]
    received_at: Mapped[datetime]
    is_done: Mapped[bool] = mapped_column(default=False)


class RunRow(Base):
    """One look at one commit: a pull request's head, or the default branch for a migration."""

    __tablename__ = "github_runs"

    id: Mapped[str] = mapped_column(String(32), primary_key=True)
    thread_key: Mapped[str] = mapped_column(ForeignKey("github_threads.key", ondelete="CASCADE"), index=True)
    position: Mapped[int]  # among the thread's runs
    state: Mapped[str] = mapped_column(String(16))
    head_sha: Mapped[str] = mapped_column(String(64))
    migrates: Mapped[str | None]  # the branch
    may_run: Mapped[bool]  # whether the code is trusted to run
    is_asked_for: Mapped[bool]  # by a person, who gets an answer whatever the commit touches
    seen_at: Mapped[datetime]  # when the service first heard of this head

    check_run_id: Mapped[int | None] = mapped_column(BigInteger)
    progress: Mapped[str | None]  # as GitHub last got it
    gaps: Mapped[str | None]  # what the run lacked of the commit
    stop_reason: Mapped[str | None]
    offered_job_id: Mapped[str | None] = mapped_column(String(32))
    commit_sha: Mapped[str | None] = mapped_column(String(64))  # the patch as a commit, noted before any ref moves

    entries: Mapped[list[EntryRow]] = relationship(lazy="selectin", order_by="EntryRow.position")


class EntryRow(Base):
    __tablename__ = "github_entries"

    run_id: Mapped[str] = mapped_column(ForeignKey("github_runs.id", ondelete="CASCADE"), primary_key=True)
    position: Mapped[int] = mapped_column(primary_key=True)
    command: Mapped[str]
    job_id: Mapped[str | None] = mapped_column(String(32))
    refusal: Mapped[str | None]  # why there is no job
    link: Mapped[str | None]
    is_awaited: Mapped[bool] = mapped_column(index=True)  # until its job is seen to have ended
