"""The host's end of one probe process, which makes one run at a time. Nothing here waits for it."""

from __future__ import annotations

import contextlib
import json
import math
import os
import signal
import subprocess
import time
from pathlib import Path
from typing import Any

from worker.sandbox import watchdog
from worker.sandbox.launch import Launch

START_SECONDS = 180
MESSAGE_BYTES = 128 << 20

Message = dict[str, Any]


class Lane:
    def __init__(self, launch: Launch, log: Path) -> None:
        self.versions: Message = {}  # set once torch is imported
        self.is_busy = False
        self.is_closed = False
        self._log = log
        self._held: tuple[Message, float] | None = None  # a run that was asked for before then
        self._deadline = math.inf
        self._unread = bytearray()
        with log.open("wb") as errors:
            pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": errors}
            self._process = subprocess.Popen(launch.words, env=launch.environment, process_group=0, **pipes)

    @property
    def pid(self) -> int:
        return self._process.pid

    @property
    def has_died(self) -> bool:
        return self._process.poll() is not None

    @property
    def is_overdue(self) -> bool:
        return self.is_busy and time.monotonic() > self._deadline

    def fileno(self) -> int:
        return self._process.stdout.fileno()  # type: ignore[union-attr]

    def begin(self, request: Message, seconds: float) -> None:
        self.is_busy, self._deadline = True, time.monotonic() + (seconds if self.versions else START_SECONDS)
        if self.versions:
            self._write(json.dumps(request).encode())
        else:
            self._held = request, seconds

    def interrupt(self) -> None:
        """The lane stays busy until the run has `ended`."""
        if self._held:
            self._held, self.is_busy = None, False
        else:
            self._write(b"")

    def read(self) -> list[Message]:
        """Call it when there is something to read. If the process has gone, its run has `ended`."""
        if not (chunk := os.read(self.fileno(), 1 << 20)):
            return [self.give_up(None)]
        self._unread += chunk
        if b"\n" not in chunk:
            return [self.give_up("output")] if len(self._unread) > MESSAGE_BYTES else []
        *lines, self._unread = self._unread.split(b"\n")
        messages = [message for line in lines if line and (message := _parsed(line))]
        if messages and not self.versions:
            self.versions, held, self._held = messages.pop(0), self._held, None
            if held:
                self.begin(*held)
        return messages

    def give_up(self, limit: str | None) -> Message:
        """For a process that broke `limit`, or died by itself."""
        self.close()
        return {"kind": "ended", "limit": limit, "output": "" if limit else self._log_tail()}

    def close(self) -> None:
        if not self.is_closed:
            self.is_closed = True
            watchdog.kill_family(self.pid)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(self.pid, signal.SIGKILL)  # stopped as it starts, bubblewrap orphans its first child
            with contextlib.suppress(BrokenPipeError), self._process:
                pass  # closes the pipes and waits

    def _write(self, line: bytes) -> None:
        assert self._process.stdin is not None
        with contextlib.suppress(BrokenPipeError):  # reading then says why
            self._process.stdin.write(line + b"\n")
            self._process.stdin.flush()

    def _log_tail(self) -> str:
        with self._log.open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
            return log.read().decode(errors="replace").strip()


def _parsed(line: bytearray) -> Message | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None
