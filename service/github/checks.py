"""A run's check on GitHub: opened, kept up to date, concluded."""

from __future__ import annotations

from typing import Any

from service.github import markdown as md
from service.github.events import APPLY_ACTION
from service.github.results import Result
from service.github.tables import RunRow
from service.github.turn import Turn

_NAME = "gradmend"
_ANNOTATIONS_A_REQUEST = 50
_APPLY_BUTTON = {"label": "Apply fix", "description": "Commit the verified patch", "identifier": APPLY_ACTION}


def open_check(turn: Turn, run: RunRow) -> None:
    if run.check_run_id is None and not _recover(turn, run):
        check = turn.repository.api.send(
            "POST",
            turn.repository.path("check-runs"),
            name=_NAME,
            head_sha=run.head_sha,
            external_id=_external_id(turn, run),
            status="queued",
        )
        run.check_run_id = check["id"]
        turn.save(run)


def has_check(turn: Turn, run: RunRow) -> bool:
    return run.check_run_id is not None or _recover(turn, run)


def show_progress(turn: Turn, run: RunRow, summary: str, *, is_running: bool) -> None:
    status, title = ("in_progress", "Running") if is_running else ("queued", "Waiting for a worker")
    _update(turn, run, status=status, output={"title": title, "summary": summary})


def conclude_check(turn: Turn, run: RunRow, result: Result) -> None:
    open_check(turn, run)
    output: dict[str, Any] = {"title": result.title, "summary": md.document(result.summary)}
    # Annotations add up over requests, so those that have arrived must not go again.
    waiting = list(result.annotations[_annotations_there(turn, run) if result.annotations else 0 :])
    while len(waiting) > _ANNOTATIONS_A_REQUEST:
        _update(turn, run, output=output | {"annotations": waiting[:_ANNOTATIONS_A_REQUEST]})
        del waiting[:_ANNOTATIONS_A_REQUEST]
    if text := md.document(result.details):
        output["text"] = text
    output["annotations"] = waiting
    actions = [_APPLY_BUTTON] if result.can_be_applied else []
    _update(turn, run, status="completed", conclusion=result.conclusion, output=output, actions=actions)


def _update(turn: Turn, run: RunRow, **fields: Any) -> None:
    if link := next((entry.link for entry in run.entries if entry.link), None):
        fields["details_url"] = link
    turn.repository.api.send("PATCH", turn.repository.path(f"check-runs/{run.check_run_id}"), **fields)


def _external_id(turn: Turn, run: RunRow) -> str:
    return f"{turn.thread.number}:{run.id}"


def _recover(turn: Turn, run: RunRow) -> bool:
    """Finds a check that was made just before a break."""
    if turn.follows_a_break:
        path = turn.repository.path(f"commits/{run.head_sha}/check-runs")
        with turn.optional("list the checks"):
            for check in turn.repository.api.pages(path, "check_runs", check_name=_NAME, filter="all"):
                if check.get("external_id") == _external_id(turn, run):
                    run.check_run_id = check["id"]
                    turn.save(run)
                    return True
    return False


def _annotations_there(turn: Turn, run: RunRow) -> int:
    if turn.follows_a_break:
        with turn.optional("count the annotations"):
            check = turn.repository.api.get(turn.repository.path(f"check-runs/{run.check_run_id}"))
            return int(check.get("output", {}).get("annotations_count", 0))
    return 0
