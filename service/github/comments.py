"""The App's comments. Each starts with a hidden marker, by which it is found again rather than posted twice."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from service.github import markdown as md
from service.github.client import Refused
from service.github.turn import Turn


def marked(name: str, blocks: Iterable[str]) -> str:
    return f"{_marker(name)}\n{md.document(blocks)}"


def find_own(turn: Turn, path: str, name: str) -> int | None:
    """The id of the App's comment or review with that marker. Anyone can write a marker, so the author counts too."""
    for each in turn.repository.api.pages(turn.repository.path(path)):
        if (each.get("body") or "").startswith(_marker(name)) and _is_by_app(each, turn.settings.github_app_id):
            return int(each["id"])
    return None


def reply(turn: Turn, name: str, blocks: Iterable[str]) -> None:
    """Once for each name."""
    if find_own(turn, _listing(turn), name) is None:
        turn.repository.api.send("POST", turn.repository.path(_listing(turn)), body=marked(name, blocks))


def set_status(turn: Turn, blocks: Iterable[str], *, only_if_there: bool = False) -> None:
    """Writes the thread's one comment that is updated in place."""
    thread, api, body = turn.thread, turn.repository.api, marked("status", blocks)
    if thread.comment_id is None and (turn.follows_a_break or not only_if_there):
        thread.comment_id = find_own(turn, _listing(turn), "status")
    if thread.comment_id is not None:
        try:
            api.send("PATCH", turn.repository.path(f"issues/comments/{thread.comment_id}"), body=body)
        except Refused as refusal:
            if refusal.status != 404:
                raise
            thread.comment_id = None  # someone deleted it
            turn.save()
    if thread.comment_id is None and not only_if_there:
        thread.comment_id = api.send("POST", turn.repository.path(_listing(turn)), body=body)["id"]
    turn.save()


def acknowledge(turn: Turn, comment_id: int | None) -> None:
    if comment_id is not None:
        path = turn.repository.path(f"issues/comments/{comment_id}/reactions")
        with turn.optional("react to a command"):
            turn.repository.api.send("POST", path, content="eyes")


def _listing(turn: Turn) -> str:
    return f"issues/{turn.thread.number}/comments"


def _marker(name: str) -> str:
    return f"<!-- gradmend:{name.replace('-', '_')} -->"


def _is_by_app(comment: Any, app_id: str | None) -> bool:
    if app := comment.get("performed_via_github_app"):
        return str(app["id"]) == app_id
    return bool((comment.get("user") or {}).get("type") == "Bot")
