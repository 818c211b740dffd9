"""Requests to GitHub: signing in, paging, and what each failure means.

githubkit's typed methods pin an API version that Enterprise Server may lack, and its models want every field, so
requests go by path. Tokens are made here, since its own token request has no timeout.
"""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from typing import Any, BinaryIO

import httpx
from githubkit import AppAuthStrategy, GitHub
from githubkit.cache import MemCacheStrategy
from githubkit.config import Config, get_config
from githubkit.exception import RateLimitExceeded, RequestError, RequestFailed

from service.github.settings import Credentials

_TIMEOUT_SECONDS = 30
_TOKEN_MARGIN_SECONDS = 300
_UNSTATED_RATE_LIMIT_SECONDS = 60


class TryLater(Exception):
    """The work is sound, and cannot be done now."""


class RateLimited(TryLater):
    def __init__(self, seconds: float) -> None:
        super().__init__(f"GitHub's rate limit holds for {seconds:.0f} s")
        self.seconds = seconds


class Refused(Exception):
    """GitHub said no, and would say so again."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(f"{message} (HTTP {status})")
        self.status = status


def configuration(api_url: str) -> Config:
    # Waiting is left to the queue, where it holds up nobody else and outlasts a restart.
    return get_config(
        base_url=api_url,
        user_agent="gradmend",
        timeout=_TIMEOUT_SECONDS,
        ssl_verify=httpx.create_ssl_context(),
        cache_strategy=MemCacheStrategy(),
        http_cache=False,
        auto_retry=False,
    )


class Connection:
    """`token`, asked with whether the last one was refused, gives an installation's token."""

    def __init__(self, github: GitHub[Any], token: Callable[[bool], str] | None = None) -> None:
        self._github = github
        self._token = token

    def get(self, path: str, **query: Any) -> Any:
        return self._request("GET", path, params=query or None).json()

    def send(self, method: str, path: str, **body: Any) -> Any:
        response = self._request(method, path, json=body or None)
        return response.json() if response.content else None

    def pages(self, path: str, within: str | None = None, **query: Any) -> Iterator[Any]:
        response = self._request("GET", path, params={"per_page": 100, **query})
        while True:
            yield from response.json()[within] if within else response.json()
            if "next" not in response.links:
                return
            response = self._request("GET", response.links["next"]["url"])

    def download(self, path: str, file: BinaryIO, most_bytes: int) -> bool:
        """False if there is more than `most_bytes`."""
        try:
            with closing(self._request("GET", path, stream=True)) as response:
                for chunk in response.iter_bytes():
                    file.write(chunk)
                    if file.tell() > most_bytes:
                        return False
        except httpx.HTTPError as error:
            raise TryLater(f"The download broke off: {error!r}") from error
        return True

    def _request(self, method: str, path: str, is_second_try: bool = False, **options: Any) -> httpx.Response:
        headers = {"Authorization": f"Bearer {self._token(is_second_try)}"} if self._token else {}
        try:
            response: httpx.Response = self._github.request(method, path, headers=headers, **options).raw_response
        except RateLimitExceeded as error:
            raise RateLimited(max(error.retry_after.total_seconds(), 1)) from error
        except RequestFailed as error:
            if error.response.status_code == 401 and self._token and not is_second_try:
                return self._request(method, path, True, **options)
            raise _meaning(error.response.raw_response) from error
        except RequestError as error:
            raise TryLater(f"GitHub does not answer: {error.exc!r}") from error
        return response


class App:
    def __init__(self, credentials: Credentials, api_url: str) -> None:
        self.id = credentials.app_id
        self._auth = AppAuthStrategy(credentials.app_id, credentials.private_key)
        self._config = configuration(api_url)
        self._tokens: dict[tuple[int, int], tuple[str, float]] = {}  # in memory only, with when each ends

    def as_itself(self) -> Connection:
        return Connection(GitHub(self._auth, config=self._config))

    @contextmanager
    def in_repository(self, installation: int, repository: int, check: Callable[[], None]) -> Iterator[Connection]:
        """Its token opens that repository alone. `check` comes before each request, and may raise to stop it."""

        def token(was_refused: bool) -> str:
            check()
            value, ends_at = self._tokens.get((installation, repository), ("", 0.0))
            if was_refused or time.time() > ends_at - _TOKEN_MARGIN_SECONDS:
                path = f"/app/installations/{installation}/access_tokens"
                made = self.as_itself().send("POST", path, repository_ids=[repository])
                value = made["token"]
                self._tokens[installation, repository] = value, datetime.fromisoformat(made["expires_at"]).timestamp()
            return value

        with GitHub(config=self._config) as github:
            yield Connection(github, token)


def _meaning(response: httpx.Response) -> Exception:
    status = response.status_code
    try:
        message = str(response.json()["message"])
    except (ValueError, KeyError, TypeError):
        message = response.reason_phrase
    if status == 429 or (status == 403 and "rate limit" in message.lower()):
        return RateLimited(_UNSTATED_RATE_LIMIT_SECONDS)
    if status == 401:  # the work waits until the operator has mended it
        return TryLater(f"GitHub refuses the App's id or key, or this machine's clock is off: {message}")
    if status >= 500 or status == 408:
        return TryLater(f"GitHub answers {status}")
    return Refused(status, message)
