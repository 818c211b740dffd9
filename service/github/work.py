"""A turn from start to end: first the deliveries, in order, then each run as far as it can go."""

from __future__ import annotations

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime, timedelta

from sqlalchemy.exc import OperationalError

from service.github.checks import show_progress
from service.github.client import Refused, TryLater
from service.github.deliveries import handle
from service.github.finishing import conclude_stopped, finish
from service.github.jobs import progress_of
from service.github.starting import start
from service.github.tables import RunRow, RunState
from service.github.threads import LeaseLost
from service.github.turn import Turn
from service.store.quotas import OverLimit
from service.store.tables import now

log = logging.getLogger(__name__)

_TRIES_AT_A_BUG = 3
_PROGRESS_SECONDS = (1, 60)  # the least and most between two looks, as GitHub takes 500 writes an hour


def take_turn(turn: Turn) -> datetime | None:
    """Returns when the next is due, if any is. Whatever it raises, the turn is taken again later."""
    for delivery in turn.threads.waiting_deliveries(turn.thread):
        with _giving_up(turn, None):
            handle(turn, delivery)
        delivery.is_done = True
        turn.save(delivery)
    for run in turn.open_runs:
        if not run.stop_reason:
            with _giving_up(turn, run):
                _advance(turn, run)
        if run.stop_reason:
            with _giving_up(turn, None):
                turn.stop(run, run.stop_reason)
                conclude_stopped(turn, run, run.stop_reason)
            turn.close(run)
    return min(map(_next_look, turn.open_runs), default=None)


def _advance(turn: Turn, run: RunRow) -> None:
    if run.state == RunState.NEW:
        start(turn, run)
    if run.state != RunState.RUNNING:
        return
    for entry in run.entries:
        entry.is_awaited = entry.job_id is not None and turn.backend.jobs.is_unfinished(entry.job_id)
    if not any(entry.is_awaited for entry in run.entries):
        finish(turn, run)
        return
    summary, is_running = progress_of(turn, run)
    if summary != run.progress and not run.migrates:
        with turn.optional("show progress"):
            show_progress(turn, run, summary, is_running=is_running)
        run.progress = summary
    turn.save(run)


def _next_look(run: RunRow) -> datetime:
    least, most = _PROGRESS_SECONDS
    return now() + timedelta(seconds=min(max((now() - run.seen_at).total_seconds() / 3, least), most))


@contextmanager
def _giving_up(turn: Turn, run: RunRow | None) -> Iterator[None]:
    """Drops work that can never succeed, so that it does not block what comes after it."""
    try:
        yield
    except (TryLater, OverLimit, LeaseLost, OperationalError):
        raise
    except Refused as refusal:
        log.warning("%s: GitHub refuses: %s", turn, refusal)
        if run:
            turn.stop(run, f"GitHub refused a request: {refusal}. A command can start it again.")
    except Exception:
        if turn.thread.attempts < _TRIES_AT_A_BUG:
            raise
        log.exception("%s: giving up", turn)
        if run:
            turn.stop(run, "The service failed. Its log has the details.")
