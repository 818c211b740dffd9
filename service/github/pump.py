"""The threads that do the App's work: one leases what is due and keeps the leases, and a few take the turns."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta

from service.backend import Backend
from service.github.catching_up import ask_for_missed_deliveries
from service.github.client import App, RateLimited, Refused, TryLater
from service.github.repository import Repository
from service.github.settings import GitHubSettings
from service.github.tables import ThreadRow
from service.github.threads import Lease, LeaseLost, Threads
from service.github.turn import Turn
from service.github.work import take_turn
from service.store.quotas import OverLimit
from service.store.tables import now

log = logging.getLogger(__name__)

_TURNS_AT_ONCE = 4
_LOOK_SECONDS = 0.25
_CATCH_UP_SECONDS = 600
_FIRST_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 300


class Pump:
    def __init__(self, backend: Backend, settings: GitHubSettings, app: App, threads: Threads) -> None:
        self._backend = backend
        self._settings = settings
        self._app = app
        self._threads = threads
        self._turns: dict[Future[None], Lease] = {}
        self._woken = threading.Event()
        self._stopping = threading.Event()

    def wake(self) -> None:
        self._woken.set()

    @contextmanager
    def running(self) -> Iterator[None]:
        loops = [threading.Thread(target=loop, name="github", daemon=True) for loop in (self._lease, self._catch_up)]
        for loop in loops:
            loop.start()
        try:
            yield
        finally:
            self._stopping.set()
            self.wake()
            for loop in loops:
                loop.join()

    def _lease(self) -> None:
        renewed_at = time.monotonic()
        with ThreadPoolExecutor(_TURNS_AT_ONCE, "github") as pool:
            while self._turns or not self._stopping.is_set():
                self._woken.wait(_LOOK_SECONDS)
                self._woken.clear()
                self._turns = {turn: lease for turn, lease in self._turns.items() if not turn.done()}
                try:
                    if time.monotonic() - renewed_at > self._backend.settings.lease_seconds / 4:
                        self._threads.renew(self._turns.values())
                        renewed_at = time.monotonic()
                    self._start_turns(pool)
                except Exception:
                    log.exception("Cannot lease the GitHub App's work; trying again")
                    self._stopping.wait(5)

    def _start_turns(self, pool: ThreadPoolExecutor) -> None:
        while len(self._turns) < _TURNS_AT_ONCE and not self._stopping.is_set() and (thread := self._threads.claim()):
            lease = Lease.on(thread)
            turn = pool.submit(self._work_on, thread, lease)
            turn.add_done_callback(lambda _: self.wake())
            self._turns[turn] = lease

    def _work_on(self, thread: ThreadRow, lease: Lease) -> None:
        name = f"{thread.repository}#{thread.number}"
        backoff = min(_FIRST_RETRY_SECONDS * 2 ** min(thread.attempts - 1, 16), _LONGEST_RETRY_SECONDS)

        def check() -> None:
            if self._stopping.is_set():
                raise TryLater("the service is stopping")
            self._threads.confirm(lease)

        try:
            with self._app.in_repository(thread.installation_id, thread.repository_id, check) as api:
                repository, runs = Repository(api, thread.repository), self._threads.runs(thread)
                due_at = take_turn(Turn(self._backend, self._settings, self._threads, thread, repository, runs))
            self._threads.release(lease, due_at, is_finished=True)
        except LeaseLost:
            log.warning("%s: another process has taken over", name)
        except Exception as error:
            pause = 0 if self._stopping.is_set() else backoff
            if isinstance(error, RateLimited):
                pause = error.seconds
            is_bug = not isinstance(error, TryLater | OverLimit)
            log.warning("%s: goes on in %.0f s: %s", name, pause, error, exc_info=is_bug)
            # Should this fail too, the lease runs out.
            due_at = now() + timedelta(seconds=pause)
            self._threads.release(lease, due_at, is_finished=False, pause=isinstance(error, RateLimited))

    def _catch_up(self) -> None:
        pause = self._backend.settings.lease_seconds  # by then the service answers
        while not self._stopping.wait(pause):
            pause = _CATCH_UP_SECONDS
            try:
                ask_for_missed_deliveries(self._app.as_itself())
            except Exception as error:
                is_bug = not isinstance(error, TryLater | Refused)
                log.warning("Cannot ask GitHub for missed deliveries: %s", error, exc_info=is_bug)
