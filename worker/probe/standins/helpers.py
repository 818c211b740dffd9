"""A thread or process that loads the script's data may die of a missing file, and leave the script waiting for ever.

Its error then becomes the run's, along with the paths that it missed.
"""

from __future__ import annotations

import json
import multiprocessing.process
import os
import signal
import threading
from collections.abc import Callable
from pathlib import Path
from types import FrameType
from typing import Any, NoReturn

from ..patching import wrap
from ..sites import Sites
from ..tensors import next_sequence_number
from .hooks import called_by_script
from .misses import Misses

LOOK_SECONDS = 0.5
LOOKS_WITHOUT_PROGRESS = 8

_WAITING = ("queue", "threading", "multiprocessing", "selectors")
_start_thread = threading.Thread.start


def is_forked(process: object) -> bool:
    method = getattr(process, "_start_method", None) or multiprocessing.get_start_method(allow_none=True)
    return (method or multiprocessing.get_all_start_methods()[0]) == "fork"


class Helpers:
    def __init__(self, sites: Sites, misses: Misses, scratch: Path, stop: Callable[..., NoReturn]) -> None:
        self._sites, self._misses, self._stop = sites, misses, stop
        self._last_words = scratch / "helper.json"
        self._process = os.getpid()
        self._looks: list[tuple[int, int, bool]] = []

    def install(self) -> None:
        signal.signal(signal.SIGUSR2, lambda _, frame: self._look(frame))
        for kind in (threading.Thread, multiprocessing.process.BaseProcess):
            wrap(kind, "start", self._start)

    def _start(self, start: Callable[[Any], None], helper: Any) -> None:
        run = helper.run

        def watched() -> None:
            try:
                run()
            except Exception as error:
                self._leave_word(error)
                raise

        # A helper that is started afresh, and not forked, is pickled and has none of the probe.
        if called_by_script(self._sites) and (isinstance(helper, threading.Thread) or is_forked(helper)):
            helper.run = watched
        start(helper)

    def _leave_word(self, error: Exception) -> None:
        site = self._sites.of_traceback(error.__traceback__)
        word = {
            "error": type(error).__name__,
            "message": str(error)[:2000],
            "stack": self._sites.stacks[site],
            "misses": self._misses.paths,
        }
        draft = self._last_words.with_suffix(f".{os.getpid()}.{threading.get_ident()}")
        draft.write_text(json.dumps(word))
        is_first = not self._last_words.exists()
        draft.rename(self._last_words)
        if is_first:
            os.kill(self._process, signal.SIGUSR2)

    def _look(self, frame: FrameType | None) -> None:
        """The helper may have been one that the script can do without."""
        module = str(frame.f_globals.get("__name__")) if frame else ""
        self._looks.append((next_sequence_number(), self._sites.here(), module.partition(".")[0] in _WAITING))
        numbers, sites, waits = map(set, zip(*self._looks[-LOOKS_WITHOUT_PROGRESS:], strict=True))
        is_waiting = len(numbers) == 1 and len(sites) <= 2 and any(waits)
        if len(self._looks) >= LOOKS_WITHOUT_PROGRESS and is_waiting:
            word = json.loads(self._last_words.read_text())
            site = self._sites.intern(word["stack"])
            self._misses.adopt(word["misses"], site)
            self._stop("error", error=word["error"], message=word["message"], site=site)
        timer = threading.Timer(LOOK_SECONDS, signal.pthread_kill, (threading.main_thread().ident, signal.SIGUSR2))
        timer.daemon = True
        _start_thread(timer)
