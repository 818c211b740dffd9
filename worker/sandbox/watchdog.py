"""Caps on memory and processes, by watching: RLIMIT_AS breaks CUDA, and root ignores RLIMIT_NPROC."""

from __future__ import annotations

import contextlib
import os

import psutil

from worker.limits import Limits
from worker.sandbox.bubblewrap import PROBE, WRITABLE

OWN_PROCESSES = 3  # bubblewrap, its init, and the fork server
THREADS_PER_PROCESS = 64  # threads use up the machine's process ids too
LOOKS_FOR_EACH_AT_DISKS = 5
LOOKS_REMEMBERED = 20  # a process id may be used again


class Watchdog:
    def __init__(self, limits: Limits) -> None:
        self._limits = limits
        self._parents: dict[int, int] = {}  # of every process on the machine
        self._looks = 0

    def broken_limit(self, heads: list[int]) -> str | None:
        processes = self._families(heads)
        most_processes = self._limits.processes + OWN_PROCESSES * len(heads)
        if len(processes) > most_processes or _threads(processes) > most_processes * THREADS_PER_PROCESS:
            return "processes"
        # Forks share most pages. The resident size is quick to read but counts them again, so it only screens.
        most = self._limits.memory_mb << 20
        if _total(processes, precise=False) > most and _total(processes, precise=True) > most:
            return "memory"
        # One lane's file systems are of the right size by themselves.
        is_due = len(heads) > 1 and self._looks % LOOKS_FOR_EACH_AT_DISKS == 0
        return "disk" if is_due and _scratch_used(processes) > self._limits.disk_mb << 20 else None

    def _families(self, heads: list[int]) -> list[psutil.Process]:
        """Asking every process for its parent would take a tenth of a core, so known answers are kept for a while."""
        self._looks += 1
        alive = set(psutil.pids())
        known = self._parents if self._looks % LOOKS_REMEMBERED else {}
        self._parents = {pid: known[pid] for pid in alive if known.get(pid) in alive or known.get(pid) == 0}
        for pid in alive - self._parents.keys():  # new, or orphaned
            with contextlib.suppress(psutil.Error):
                self._parents[pid] = psutil.Process(pid).ppid()
        members = set(heads)
        while children := {pid for pid, parent in self._parents.items() if parent in members} - members:
            members |= children
        processes = []
        for pid in members:
            with contextlib.suppress(psutil.Error):
                processes.append(psutil.Process(pid))
        return processes


def _threads(processes: list[psutil.Process]) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            total += process.num_threads()
    return total


def _total(processes: list[psutil.Process], precise: bool) -> int:
    total = 0
    for process in processes:
        with contextlib.suppress(psutil.Error):
            resident = process.memory_info().rss
            with contextlib.suppress(psutil.AccessDenied):
                resident = getattr(process.memory_full_info(), "pss", resident) if precise else resident
            total += resident
    return total


def _scratch_used(processes: list[psutil.Process]) -> int:
    """In the file systems that these processes can write to, if they are inside a sandbox."""
    used: dict[int, int] = {}
    for process in processes:
        with contextlib.suppress(OSError):
            root = f"/proc/{process.pid}/root"
            for folder in (f"{root}{each}" for each in WRITABLE) if os.path.isdir(f"{root}{PROBE}") else ():
                room = os.statvfs(folder)
                used[os.stat(folder).st_dev] = (room.f_blocks - room.f_bfree) * room.f_frsize
    return sum(used.values())


def kill_family(pid: int) -> None:
    with contextlib.suppress(psutil.NoSuchProcess):
        head = psutil.Process(pid)
        for process in (head, *head.children(recursive=True)):
            with contextlib.suppress(psutil.NoSuchProcess):
                process.kill()
