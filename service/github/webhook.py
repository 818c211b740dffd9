"""POST /github/webhook: checks the signature, stores the delivery, and answers. The work comes afterwards."""

from __future__ import annotations

import hashlib
import hmac
import json
import logging
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import httpx
from fastapi import APIRouter, Request
from fastapi.concurrency import run_in_threadpool
from pydantic import BaseModel

from service.api.problems import ApiError
from service.github.events import read_event
from service.github.settings import GitHubSettings
from service.github.threads import Threads

log = logging.getLogger(__name__)

PATH = "/github/webhook"
_MAX_DELIVERY_ID = 128


class Receipt(BaseModel):
    status: Literal["queued", "repeated", "ignored"]


@dataclass(frozen=True)
class Inbox:
    settings: GitHubSettings
    secret: str
    threads: Threads
    wake: Callable[[], None]

    def receive(self, body: bytes, signature: str, name: str, delivery_id: str, heard_on: str) -> Receipt:
        expected = "sha256=" + hmac.new(self.secret.encode(), body, hashlib.sha256).hexdigest()
        if not hmac.compare_digest(expected.encode(), signature.encode()):
            raise ApiError(401, "bad_signature", "X-Hub-Signature-256 is missing, or was made with another secret.")
        if not 0 < len(delivery_id) <= _MAX_DELIVERY_ID:
            raise ApiError(400, "bad_delivery", "X-GitHub-Delivery is missing or too long.")
        try:
            event = read_event(name, json.loads(body))
        except (ValueError, RecursionError) as error:
            raise ApiError(400, "bad_delivery", f"The body is not the JSON of a {name!r} event: {error}") from error
        if event is None:
            return Receipt(status="ignored")
        if not self.settings.serves(event.repository.partition("/")[0]):
            log.info("%s: ignored, as GRADMEND_GITHUB_ACCOUNTS does not list its owner", event.repository)
            return Receipt(status="ignored")
        is_new = self.threads.receive(delivery_id, event, heard_on)
        self.wake()
        return Receipt(status="queued" if is_new else "repeated")


def webhook_router(inbox: Inbox | None) -> APIRouter:
    router = APIRouter()

    @router.post(PATH, status_code=202, include_in_schema=False)
    async def github_webhook(request: Request) -> Receipt:
        if inbox is None:
            raise ApiError(404, "github_not_set_up", "This service has no GitHub App. See `gradmend github setup`.")
        names = ("x-hub-signature-256", "x-github-event", "x-github-delivery")
        signature, name, delivery_id = (request.headers.get(name, "") for name in names)
        host, port = request.scope["server"]  # not the Host header, which the signature does not cover
        heard_on = str(httpx.URL(scheme="http", host=host, port=port))
        return await run_in_threadpool(inbox.receive, await request.body(), signature, name, delivery_id, heard_on)

    return router
