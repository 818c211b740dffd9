"""Boils a webhook's payload down to what the App acts on. Only the fields that it needs must be there."""

from __future__ import annotations

import re
from typing import Any, Literal

from pydantic import BaseModel, Field

APPLY_ACTION = "apply"  # the identifier of the check's button

# Only at a comment's start, so that quoting or explaining a command does not give it.
_COMMAND = re.compile(r"\s*/gradmend(?:[ \t]+(\S+)[^\n]*)?\s*(?:\n|$)", re.IGNORECASE)
HEAD_ACTIONS = ("opened", "reopened", "synchronize", "ready_for_review")

Kind = Literal["head", "closed", "run", "apply", "migrate", "help"]


class Event(BaseModel):
    kind: Kind
    installation_id: int = Field(ge=0, lt=2**63)
    repository_id: int = Field(ge=0, lt=2**63)
    repository: str = Field(pattern=r"^[\w-]+/[\w.-]+$")
    is_private: bool
    number: int = Field(gt=0, lt=2**31)
    sender: str | None
    head_sha: str | None = None  # the commit that the event is about, where it names one
    previous_sha: str | None = None
    comment_id: int | None = None


def read_event(name: str, payload: Any) -> Event | None:
    """None for an event that needs nothing. Raises ValueError if a field is missing or of the wrong kind."""
    try:
        if not (details := _details(name, payload.get("action"), payload)):
            return None
        repository = payload["repository"]
        common = {
            "installation_id": payload["installation"]["id"],
            "repository_id": repository["id"],
            "repository": repository.get("full_name") or f"{repository['owner']['login']}/{repository['name']}",
            "is_private": repository.get("private", False),
            "sender": (payload.get("sender") or {}).get("login"),
        }
    except KeyError as error:
        raise ValueError(f"it has no {error}") from error
    except (TypeError, AttributeError) as error:
        raise ValueError("a field is of the wrong kind") from error
    return Event.model_validate(common | details)


def _details(name: str, action: str | None, payload: Any) -> dict[str, Any] | None:
    if name == "pull_request" and action in (*HEAD_ACTIONS, "closed"):
        pull = payload["pull_request"]
        return {
            "kind": "closed" if action == "closed" else "head",
            "number": pull.get("number") or payload["number"],
            "head_sha": pull["head"]["sha"],
            "previous_sha": payload.get("before"),
        }
    if name == "issue_comment" and action == "created":
        return _command(payload["comment"], payload["issue"], payload.get("sender"))
    if name in ("check_run", "check_suite") and action == "rerequested":
        return _button("run", payload[name])
    if name == "check_run" and action == "requested_action":
        return _button("apply", payload[name]) if payload["requested_action"]["identifier"] == APPLY_ACTION else None
    return None


def _command(comment: Any, issue: Any, sender: Any) -> dict[str, Any] | None:
    author = comment.get("user") or sender
    command = _COMMAND.match(comment.get("body") or "")
    if not command or author.get("type") == "Bot":
        return None
    word = (command[1] or "").lower()
    is_pull = issue.get("pull_request") is not None
    return {
        "kind": word if word in (("run", "apply") if is_pull else ("migrate",)) else "help",
        "number": issue["number"],
        "sender": author["login"],
        "comment_id": comment.get("id"),
    }


def _button(kind: Kind, check: Any) -> dict[str, Any] | None:
    # For a fork `pull_requests` is empty, so each check run has its number in `external_id`.
    number = (check.get("external_id") or "").partition(":")[0]
    if not number.isdecimal():
        number = next((pull["number"] for pull in check.get("pull_requests") or ()), None)
    return {"kind": kind, "number": number, "head_sha": check["head_sha"]} if number else None
