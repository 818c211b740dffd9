"""GitHub never sends a failed delivery again by itself, so the App asks for those that came while it was down."""

from __future__ import annotations

import itertools
from collections import defaultdict
from datetime import datetime, timedelta
from typing import Any

from service.github.client import Connection
from service.github.events import HEAD_ACTIONS
from service.store.tables import now

_OLDEST = timedelta(days=1)
_MOST_LISTED = 1000
_MOST_ATTEMPTS = 3


def ask_for_missed_deliveries(api: Connection) -> None:
    """Only news of a head. A command is left alone: hours later it could reach code that its author never saw."""
    attempts: dict[str, list[Any]] = defaultdict(list)
    for delivery in itertools.islice(api.pages("/app/hook/deliveries"), _MOST_LISTED):  # newest first
        if now() - datetime.fromisoformat(delivery["delivered_at"]) > _OLDEST:
            break
        if delivery["event"] == "pull_request" and delivery["action"] in HEAD_ACTIONS:
            attempts[delivery["guid"]].append(delivery)
    for tried in reversed(attempts.values()):
        if len(tried) < _MOST_ATTEMPTS and not any(200 <= each["status_code"] < 300 for each in tried):
            api.send("POST", f"/app/hook/deliveries/{tried[0]['id']}/attempts")
