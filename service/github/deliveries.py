"""What each delivery asks for, and whether its sender may ask. Handling one twice does no harm."""

from __future__ import annotations

from datetime import datetime, timedelta

from service.github.applying import apply_offer
from service.github.client import TryLater
from service.github.comments import acknowledge, reply
from service.github.events import Event
from service.github.repository import Pull
from service.github.tables import DeliveryRow
from service.github.turn import Turn
from service.store.tables import now

_LONGEST_LAG = timedelta(seconds=30)
_HELP = (
    "On a pull request, `/gradmend run` checks its head, and `/gradmend apply` commits the verified patch. "
    "On an issue, `/gradmend migrate` opens a pull request that migrates the default branch."
)


def handle(turn: Turn, delivery: DeliveryRow) -> None:
    event = Event.model_validate_json(delivery.event_json)
    if event.kind in ("head", "closed"):
        _follow_head(turn, event, delivery.received_at)
    elif not turn.repository.can_write(event.sender):
        # Once for each person, so that nobody can make the App flood a thread.
        reply(turn, f"refusal:{event.sender}", ["Only people with write access can give gradmend commands."])
    elif answer := _obey(turn, event, delivery.received_at):
        reply(turn, f"answer:{delivery.number}:{delivery.received_at.timestamp():.0f}", answer)
    else:
        acknowledge(turn, event.comment_id)


def _follow_head(turn: Turn, event: Event, received_at: datetime) -> None:
    """Deliveries come in any order, so the pull request as it stands now decides."""
    pull = turn.repository.pull(turn.thread.number)
    if pull.state != "open":
        turn.stop_runs("The pull request was closed.")
        return
    lags = pull.head_sha == event.previous_sha or event.kind == "closed"
    if lags and now() - received_at < _LONGEST_LAG and len(turn.threads.waiting_deliveries(turn.thread)) == 1:
        raise TryLater("GitHub's API is behind its webhook")
    is_about_head = event.kind == "head" and event.head_sha == pull.head_sha
    may_run = _is_trusted(turn, pull, pusher=event.sender if is_about_head else None)
    last = turn.last_run
    if last and last.head_sha == pull.head_sha and not last.stop_reason and (last.may_run or not may_run):
        return
    turn.add_run(pull.head_sha, received_at if is_about_head else now(), may_run=may_run, is_asked_for=False)


def _is_trusted(turn: Turn, pull: Pull, pusher: str | None) -> bool:
    if turn.repository.is_source_of(pull):
        return True
    if any(pull.head_sha == run.commit_sha or (pull.head_sha == run.head_sha and run.may_run) for run in turn.runs):
        return True
    return all(turn.repository.can_write(login) for login in {pull.author, pusher})


def _obey(turn: Turn, event: Event, received_at: datetime) -> list[str]:
    """Returns the answer, unless a run will give it."""
    if event.kind == "apply":
        return apply_offer(turn, event)
    if event.kind == "run":
        return _run(turn, event, received_at)
    if event.kind == "help":
        return [_HELP]
    branch = turn.repository.default_branch()
    _ask_for_run(turn, turn.repository.head_of(branch), received_at, migrates=branch)
    return []


def _run(turn: Turn, event: Event, received_at: datetime) -> list[str]:
    pull = turn.repository.pull(turn.thread.number)
    if pull.state != "open":
        return ["Nothing was run: the pull request is closed."]
    if event.head_sha not in (None, pull.head_sha):
        return ["Nothing was run: that check is of an earlier commit. Comment `/gradmend run` to check the head."]
    # Consent covers the code that the maintainer could have read, and nothing pushed since.
    if not _was_head(turn, pull.head_sha, received_at) and not _is_trusted(turn, pull, pusher=None):
        if not turn.last_run or turn.last_run.head_sha != pull.head_sha:
            turn.add_run(pull.head_sha, now(), may_run=False, is_asked_for=False)
        return [f"Nothing was run: the head has just moved to {pull.head_sha[:7]}. Read it, and ask again."]
    _ask_for_run(turn, pull.head_sha, received_at)
    return []


def _was_head(turn: Turn, sha: str, at: datetime) -> bool:
    if run := turn.last_run:
        return run.head_sha == sha and run.seen_at <= at
    # The pull request is older than the App's memory, so only news of a push can tell.
    waiting = turn.threads.waiting_deliveries(turn.thread)
    return all(Event.model_validate_json(each.event_json).kind != "head" for each in waiting)


def _ask_for_run(turn: Turn, sha: str, received_at: datetime, migrates: str | None = None) -> None:
    for run in turn.open_runs:
        if run.head_sha == sha and run.may_run and not run.stop_reason:
            run.is_asked_for = True
            turn.save(run)
            return
    turn.add_run(sha, received_at, may_run=True, is_asked_for=True, migrates=migrates)
