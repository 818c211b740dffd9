"""One turn of work on a pull request or an issue, under its lease."""

from __future__ import annotations

import logging
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from service.backend import Backend
from service.github.client import Refused
from service.github.repository import Repository
from service.github.settings import GitHubSettings
from service.github.tables import RunRow, RunState, ThreadRow
from service.github.threads import Threads
from service.store.tables import Base

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Turn:
    backend: Backend
    settings: GitHubSettings
    threads: Threads
    thread: ThreadRow
    repository: Repository
    runs: list[RunRow]  # oldest first

    def __str__(self) -> str:
        return f"{self.thread.repository}#{self.thread.number}"

    @property
    def owner(self) -> str:
        """Of its jobs."""
        return f"github:{self.thread.installation_id}"

    @property
    def follows_a_break(self) -> bool:
        """The last turn did not finish, so GitHub may have done something that the database does not know of."""
        return self.thread.attempts > 1

    @property
    def last_run(self) -> RunRow | None:
        return self.runs[-1] if self.runs else None

    @property
    def open_runs(self) -> list[RunRow]:
        return [run for run in self.runs if run.state != RunState.DONE]

    def save(self, *rows: Base) -> None:
        self.threads.save(self.thread, *rows)

    def add_run(
        self, head_sha: str, seen_at: datetime, *, may_run: bool, is_asked_for: bool, migrates: str | None = None
    ) -> None:
        """It takes the place of any that is under way."""
        self.stop_runs(f"A newer run, of {head_sha[:7]}, took its place.")
        run = RunRow(
            id=uuid.uuid4().hex,
            thread_key=self.thread.key,
            position=len(self.runs),
            state=RunState.NEW,
            head_sha=head_sha,
            migrates=migrates,
            may_run=may_run,
            is_asked_for=is_asked_for,
            seen_at=seen_at,
            entries=[],
        )
        self.save(run)
        self.runs.append(run)

    def stop_runs(self, reason: str) -> None:
        for run in self.open_runs:
            self.stop(run, run.stop_reason or reason)

    def stop(self, run: RunRow, reason: str) -> None:
        """Its jobs end at once. GitHub is told when the run is next advanced."""
        run.stop_reason = reason
        self.save(run)
        for entry in run.entries:
            if entry.job_id:
                self.backend.jobs.cancel(entry.job_id)

    def close(self, run: RunRow) -> None:
        run.state = RunState.DONE
        for entry in run.entries:
            entry.is_awaited = False
        self.save(run)

    @contextmanager
    def optional(self, what: str) -> Iterator[None]:
        """For a step that the rest can do without, should GitHub refuse it."""
        try:
            yield
        except Refused as refusal:
            log.warning("%s: cannot %s: %s", self, what, refusal)
