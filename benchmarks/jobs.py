"""Times whole jobs on the cases in tests/cases: on a warm service, on the command line, and on one and two workers."""

from __future__ import annotations

import functools
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import psutil

from tests.service.harness import REPOSITORY, Api, environment_with, serve_process, zipped
from tests.service.servers import Redis

GRADMEND = str(Path(sys.executable).with_name("gradmend"))
JOBS_FOR_THROUGHPUT = 12
THROUGHPUT_ROUNDS = 3  # a shared machine's speed drifts between the two halves of one

_IDLE_SHARE = 0.1  # of one core
_LOOK_SECONDS = 0.3


class Case(NamedTuple):
    name: str
    root: Path
    entry: str
    args: tuple[str, ...]


def cases_to_fix() -> list[Case]:
    files = sorted((REPOSITORY / "tests" / "cases").glob("*/case.toml"))
    return [
        Case(file.parent.name, file.parent / "project", spec["entry"], tuple(spec.get("args", ())))
        for file in files
        if (spec := tomllib.loads(file.read_text()))["expect"] == "fix"
    ]


def seconds(command: Sequence[object], must_succeed: bool = False, **options: Any) -> float:
    start = time.perf_counter()
    subprocess.run(list(map(str, command)), capture_output=True, check=must_succeed, **options)
    return time.perf_counter() - start


@functools.cache
def until_the_crash(case: Case) -> float:
    """A script whose fault is silent runs to its end."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(case.root, folder, dirs_exist_ok=True)
        return seconds([sys.executable, case.entry, *case.args], cwd=folder)


def cold(cases: list[Case]) -> list[tuple[float, float]]:
    return [
        _beside_the_crash(case, seconds([GRADMEND, "fix", case.root, "--entry", case.entry, "--", *case.args], True))
        for case in cases
    ]


def warm(cases: list[Case]) -> list[tuple[float, float]]:
    pairs = []
    with tempfile.TemporaryDirectory() as folder, serve_process(Path(folder)) as service:
        for case in cases:
            _wait_until_idle(service.process.pid)
            until_the_crash(case)
            start = time.perf_counter()
            _expect_verified(case, _submit(service.api, case, wait=600))
            pairs.append(_beside_the_crash(case, time.perf_counter() - start))
    return pairs


def two_workers(cases: list[Case]) -> list[tuple[float, float]]:
    chosen = [cases[at * len(cases) // JOBS_FOR_THROUGHPUT] for at in range(JOBS_FOR_THROUGHPUT)]
    cores = sorted(os.sched_getaffinity(0))
    return [(_jobs_a_minute(chosen, cores[:2]), _jobs_a_minute(chosen, cores[:1])) for _ in range(THROUGHPUT_ROUNDS)]


def _jobs_a_minute(cases: list[Case], cores: list[int]) -> float:
    with ExitStack() as stack:
        broker, folder = stack.enter_context(Redis()), Path(stack.enter_context(tempfile.TemporaryDirectory()))
        api = stack.enter_context(serve_process(folder, GRADMEND_BROKER_URL=broker.url)).api
        for pid in [stack.enter_context(_worker(core, broker.url, str(api.base_url))) for core in cores]:
            _wait_until_idle(pid)
        start = time.perf_counter()
        for case, job in [(case, _submit(api, case, wait=0)) for case in cases]:
            api.states(job["id"])  # returns when the job ends
            _expect_verified(case, api.get(f"/v1/jobs/{job['id']}").json())
        rate = 60 * len(cases) / (time.perf_counter() - start)
        print(f"{len(cores)} at work: {rate:.2f} jobs a minute", file=sys.stderr)
        return rate


@contextmanager
def _worker(core: int, broker_url: str, service_url: str) -> Iterator[int]:
    environment = environment_with(GRADMEND_BROKER_URL=broker_url, GRADMEND_SERVICE_URL=service_url)
    command = ["taskset", "--cpu-list", str(core), GRADMEND, "worker"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield process.pid
        finally:
            process.terminate()


def _submit(api: Api, case: Case, wait: float) -> Any:
    files = {f"p/{file.relative_to(case.root)}": file.read_bytes() for file in case.root.rglob("*") if file.is_file()}
    answer = api.submit("p.zip", zipped(files), wait=wait, entry=case.entry, args=shlex.join(case.args))
    return answer.raise_for_status().json()


def _expect_verified(case: Case, job: Any) -> None:
    if job["report"]["verdict"] != "verified":
        sys.exit(f"{case.name} was not verified: {job['report']['reason']}")


def _beside_the_crash(case: Case, ours: float) -> tuple[float, float]:
    print(f"{case.name}: {ours:.2f} s, against {until_the_crash(case):.2f} s", file=sys.stderr)
    return ours, until_the_crash(case)


def _wait_until_idle(pid: int) -> None:
    def used() -> float:
        family = [psutil.Process(pid), *psutil.Process(pid).children(recursive=True)]
        return sum(sum(each.cpu_times()[:2]) for each in family if each.is_running())

    before = -1.0
    while abs((now := used()) - before) > _IDLE_SHARE * _LOOK_SECONDS:
        before = now
        time.sleep(_LOOK_SECONDS)
