"""Training in processes of the script's own, as in A3C. One of them runs in this process, where it can be traced."""

from __future__ import annotations

import contextlib
import multiprocessing.process
import os
import signal
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch.distributed as dist

from ..patching import wrap
from ..sites import Sites
from .helpers import is_forked
from .hooks import Note, called_by_script

_Process = multiprocessing.process.BaseProcess


class Workers:
    def __init__(self, taken_in: str, sites: Sites, scratch: Path, note: Note, stop: Callable[..., NoReturn]) -> None:
        """A process is known by what it runs. `taken_in` is the kind that runs here."""
        self.trainer = ""  # the kind that was seen to train; else one that died, or cannot be seen into
        self._taken_in, self._sites, self._note, self._stop = taken_in, sites, note, stop
        self._word, self._process = scratch / "trainer.txt", os.getpid()
        self._starting, self.has_trained, self._has_heard = "", False, False
        self._kinds: dict[object, str] = {}
        self._died: list[str] = []
        self._never_started: list[object] = []

    def install(self) -> None:
        wrap(_Process, "start", self._start)
        wrap(_Process, "join", self._join)
        for owner in (dist, dist.distributed_c10d) if dist.is_available() else ():
            wrap(owner, "init_process_group", self._join_a_group)
        for name, answer in (("join", None), ("terminate", None), ("kill", None), ("is_alive", False)):
            wrap(_Process, name, self._unless_never_started(answer))

    def on_backward(self) -> None:
        self._tell_the_parent()
        self.has_trained = True

    def _join_a_group(self, join: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        self._tell_the_parent()
        join(*args, **kwargs)

    def _tell_the_parent(self) -> None:
        if os.getpid() != self._process and self._starting and not self.has_trained:
            draft = self._word.with_suffix(f".{os.getpid()}")
            draft.write_text(self._starting)
            draft.rename(self._word)
            os.kill(self._process, signal.SIGURG)

    def _join(self, join: Callable[..., None], process: Any, /, *args: Any, **kwargs: Any) -> None:
        """One that dies before its first backward pass may only lack its data."""
        join(process, *args, **kwargs)
        if process.exitcode and not self.has_trained and process in self._kinds:
            self._died.append(self._kinds[process])
            self.trainer = max(reversed(self._died), key=self._died.count)  # those that train outnumber a tester

    def _start(self, start: Callable[[Any], None], process: Any) -> None:
        if os.getpid() != self._process or not called_by_script(self._sites):
            return start(process)
        target = getattr(process, "_target", None) or type(process)
        kind = str(getattr(getattr(target, "func", target), "__qualname__", type(target).__name__))[:200]
        if kind == self._taken_in:
            self._never_started.append(process)
            self._note("worker", f"Of the processes that run `{kind}`, one ran alone, within the main one.")
            if len(self._never_started) == 1:
                process.run()
            return None
        if not is_forked(process):
            self.trainer = kind
        elif not self._taken_in:
            with contextlib.suppress(ValueError):  # only the main thread may
                signal.signal(signal.SIGURG, self._hear)
        self._starting = self._kinds[process] = kind  # the fork keeps it
        return start(process)

    def _hear(self, *_: object) -> None:
        if os.getpid() == self._process and not (self.has_trained or self._has_heard) and self._word.exists():
            self._has_heard = True  # the next worker's signal must not break into the result
            self.trainer = self._word.read_text()
            self._stop("paused")

    def _unless_never_started(self, answer: object) -> Callable[..., Any]:
        def call(original: Callable[..., Any], process: object, /, *args: Any, **kwargs: Any) -> Any:
            return answer if process in self._never_started else original(process, *args, **kwargs)

        return call
