"""Caps on memory and processes, by watching: RLIMIT_AS breaks CUDA, and root ignores RLIMIT_NPROC."""

from __future__ import annotations

import contextlib

import psutil

from worker.limits import Limits

OWN_PROCESSES = 3  # bubblewrap, its init, and the fork server
THREADS_PER_PROCESS = 64  # threads use up the machine's process ids too


def family(pid: int) -> list[psutil.Process]:
    try:
        head = psutil.Process(pid)
        return [head, *head.children(recursive=True)]
    except psutil.NoSuchProcess:
        return []


def broken_limit(pid: int, limits: Limits) -> str | None:
    processes = family(pid)
    most_processes = limits.processes + OWN_PROCESSES
    if len(processes) > most_processes or _threads(processes) > most_processes * THREADS_PER_PROCESS:
        return "processes"
    # Forks share most pages. The resident size is quick to read but counts them again, so it only screens.
    most = limits.memory_mb << 20
    if _total(processes, precise=False) > most and _total(processes, precise=True) > most:
        return "memory"
    return None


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


def kill_family(pid: int) -> None:
    for process in family(pid):
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
