"""One job's sandbox: a lane that always serves it, and perhaps others for runs side by side."""

from __future__ import annotations

import glob
import os
import select
import shutil
import tempfile
import time
from pathlib import Path

from worker.limits import Limits
from worker.sandbox.bubblewrap import gpu_devices
from worker.sandbox.equipment import Equipment
from worker.sandbox.lane import Lane, Message
from worker.sandbox.launch import launch
from worker.sandbox.watchdog import Watchdog

WATCH_SECONDS = 0.1


class Sandbox:
    """Starts importing torch at once. Put the project in `source` at any time before the first run.

    Each lane is a bubblewrap of its own, so runs side by side cannot see each other's files.
    """

    def __init__(self, limits: Limits, sandboxed: bool, equipment: Equipment | None = None, jobs: int = 1) -> None:
        """`jobs` is how many share the machine's cores."""
        self.equipment = equipment or Equipment()
        self.limits, self.sandboxed = limits, sandboxed
        self._folder = Path(tempfile.mkdtemp(prefix="gradmend-"))
        self.source = self._folder / "source"
        self.source.mkdir()
        self._launch = launch(limits, sandboxed, self.equipment, self.source)
        self._watchdog, self._watched = Watchdog(limits), 0.0
        # Plain processes share their files, and a GPU's memory is not watched.
        is_alone = not sandboxed or bool(gpu_devices(self.equipment.gpu, glob.glob("/dev/nvidia*")))
        count = 1 if is_alone else max(1, min(limits.lanes, cores() // (jobs * limits.threads)))
        self.lanes = [Lane(self._launch, self._folder / f"log-{at}") for at in range(count)]

    @property
    def versions(self) -> Message:
        return next((lane.versions for lane in self.lanes if lane.versions), {})

    def revive(self) -> None:
        """Replaces the first lane if it has died, as it may while it waits for its job. The others stay lost."""
        if (first := self.lanes[0]).is_closed or (first.has_died and not first.is_busy):
            first.close()
            self.lanes[0] = Lane(self._launch, self._folder / "log-0")

    def listen(self) -> list[tuple[Lane, Message]]:
        """What the lanes have said, after a short wait at most."""
        lanes = [lane for lane in self.lanes if not lane.is_closed]
        heard = [(lane, each) for lane in select.select(lanes, [], [], WATCH_SECONDS)[0] for each in lane.read()]
        if (now := time.monotonic()) - self._watched >= WATCH_SECONDS:
            self._watched = now
            heard += self._enforce_caps()
        for lane, message in heard:
            lane.is_busy &= message.get("kind") != "ended"
        self.lanes[1:] = [lane for lane in self.lanes[1:] if not lane.is_closed]
        return heard

    def close(self) -> None:
        for lane in self.lanes:
            lane.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _enforce_caps(self) -> list[tuple[Lane, Message]]:
        """The caps are the job's. Its last lane goes first, so that in the end one run has them to itself."""
        lanes = [lane for lane in self.lanes if not lane.is_closed]
        if late := [lane for lane in lanes if lane.is_overdue]:
            return [(lane, lane.give_up("time")) for lane in late]
        limit = self._watchdog.broken_limit([lane.pid for lane in lanes])
        return [(lanes[-1], lanes[-1].give_up(limit))] if limit else []


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
