"""The time that a traced script reads. Its timers, and whatever it does every few seconds, are alike in each run."""

from __future__ import annotations

import sys
import threading
import time
import timeit
from collections.abc import Callable
from functools import partial

from .sites import Sites

SECONDS_FOR_A_PASS = 0.05
SECONDS_FOR_A_READING = 1e-5
READINGS_IN_A_WAIT = 200  # with no backward pass between them: the script waits for the clock, which must then move


class SteadyClock:
    def __init__(self, sites: Sites) -> None:
        self._sites, self._real = sites, time.monotonic
        self._elapsed, self._readings, self._read_at = 0.0, 0, 0.0

    def install(self) -> None:
        # Not functions, which would become methods where a class keeps them.
        for name in ("time", "monotonic", "perf_counter"):
            real = getattr(time, name)
            setattr(time, name, partial(self._read, real, int(real())))
        vars(timeit)["default_timer"] = time.perf_counter
        vars(time)["sleep"] = partial(self._sleep, time.sleep)

    def on_backward(self) -> None:
        self._elapsed, self._readings = self._elapsed + SECONDS_FOR_A_PASS, 0

    def _read(self, real: Callable[[], float], start: int) -> float:
        if not self._is_the_script():
            return real()
        self._readings, now = self._readings + 1, self._real()
        self._elapsed += now - self._read_at if self._readings > READINGS_IN_A_WAIT else SECONDS_FOR_A_READING
        self._read_at = now
        return start + self._elapsed

    def _sleep(self, sleep: Callable[[float], None], seconds: float) -> None:
        sleep(seconds)
        if self._is_the_script() and self._readings <= READINGS_IN_A_WAIT:
            self._elapsed += seconds

    def _is_the_script(self) -> bool:
        """Libraries keep the real time, and so do threads, which would read this one in any order."""
        caller = sys._getframe(1).f_back
        is_own = caller is not None and self._sites.path_of(caller.f_code.co_filename) is not None
        return is_own and threading.current_thread() is threading.main_thread()
