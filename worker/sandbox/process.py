"""The host's end of one sandbox: it starts the probe, sends it runs and reads its messages."""

from __future__ import annotations

import contextlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from worker.gpus import find_gpus
from worker.limits import Limits
from worker.sandbox import bubblewrap, watchdog
from worker.sandbox.equipment import EVERY_GPU, Equipment

PROBE_FOLDER = Path(__file__).resolve().parent.parent / "probe"
START_SECONDS = 180
WATCH_SECONDS = 0.1
MESSAGE_BYTES = 128 << 20
PASSED_ON = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")

Message = dict[str, Any]


class SandboxLost(Exception):
    """The sandbox was killed for breaking `limit`, or died by itself."""

    def __init__(self, limit: str | None, detail: str = "") -> None:
        super().__init__(detail or limit)
        self.limit = limit


class Sandbox:
    """Starts importing torch at once. Put the project in `source` at any time before the first run."""

    def __init__(self, limits: Limits, sandboxed: bool, equipment: Equipment | None = None) -> None:
        self.equipment = equipment or Equipment()
        self.versions: Message = {}
        self.limits, self.sandboxed = limits, sandboxed
        self._folder = Path(tempfile.mkdtemp(prefix="gradmend-"))
        self.source = self._folder / "source"
        self.source.mkdir()
        self._process: subprocess.Popen[bytes] | None = None
        self._unread = bytearray()
        self._start()

    def run(self, request: Message, seconds: float, poll: Callable[[], None]) -> Iterator[Message]:
        """The messages of one run, up to `ended`. `poll` may raise to stop it."""
        if self._process and self._process.poll() is not None:  # killed while it waited for its job
            self._stop()
        process = self._process or self._start()
        ended = False
        try:
            if not self.versions:
                self.versions = next(self._messages(process, START_SECONDS, poll))
            assert process.stdin is not None
            with contextlib.suppress(BrokenPipeError):  # reading then says why
                process.stdin.write(json.dumps(request).encode() + b"\n")
                process.stdin.flush()
            for message in self._messages(process, seconds, poll):
                ended = message.get("kind") == "ended"
                yield message
                if ended:
                    return
        finally:
            if not ended:
                self._stop()

    def close(self) -> None:
        self._stop()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _start(self) -> subprocess.Popen[bytes]:
        mounts = self._mounts()
        seen = {outside: inside if self.sandboxed else str(outside) for outside, inside in mounts.items()}
        scratch = bubblewrap.SCRATCH if self.sandboxed else str(self._folder / "scratch")
        weights = seen.get(self.equipment.weights or Path())
        environment = self._environment(scratch, weights)
        settings = {
            "source": seen[self.source],
            "scratch": scratch,
            "sandboxed": self.sandboxed,
            "datasets": {dataset.place: seen[dataset.source] for dataset in self.equipment.datasets},
            "weights": weights,
            "threads": self.limits.threads,
            "output_bytes": self.limits.output_mb << 20,
        }
        boot = f"{seen[PROBE_FOLDER]}/boot.py"
        words = [self.equipment.python.executable, "-P", "-B", "-u", boot, json.dumps(settings)]
        if self.sandboxed:
            words = [*bubblewrap.command(self.limits, self.equipment, mounts, environment), *words]
        self.versions, self._unread = {}, bytearray()
        with (self._folder / "log").open("wb") as log:
            self._process = subprocess.Popen(
                words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log, env=environment, process_group=0
            )
        return self._process

    def _mounts(self) -> dict[Path, str]:
        mounts = {each.source: f"{bubblewrap.DATASETS}/{at}" for at, each in enumerate(self.equipment.datasets)}
        if self.equipment.weights:
            mounts[self.equipment.weights] = bubblewrap.WEIGHTS
        return {**mounts, PROBE_FOLDER: bubblewrap.PROBE, self.source: bubblewrap.SOURCE}

    def _visible_gpus(self) -> dict[str, str]:
        if (gpu := self.equipment.gpu) == EVERY_GPU:
            return {name: value for name, value in os.environ.items() if name.startswith("CUDA_")}
        if gpu is None or self.sandboxed:  # there, only that GPU's device file exists
            return {"CUDA_VISIBLE_DEVICES": "" if gpu is None else "0"}
        return {"CUDA_VISIBLE_DEVICES": next((each.uuid for each in find_gpus() if each.minor == gpu), "")}

    def _environment(self, scratch: str, weights: str | None) -> dict[str, str]:
        threads = str(self.limits.threads)
        return {
            **self._visible_gpus(),
            **({"HF_HUB_CACHE": f"{weights}/huggingface/hub"} if weights else {}),
            **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
            **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), threads),
            "PATH": f"{Path(self.equipment.python.executable).parent}:/usr/local/bin:/usr/bin:/bin",
            "HOME": f"{scratch}/home",
            "TMPDIR": "/tmp" if self.sandboxed else f"{scratch}/tmp",
            "USER": "gradmend",
            "LANG": "C.UTF-8",
            "PYTHONHASHSEED": "0",
            "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", os.path.expanduser("~/.local")),
            "MPLBACKEND": "Agg",
            "HF_HUB_OFFLINE": "1",
            "WANDB_MODE": "disabled",
            "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # makes cuBLAS repeatable
            "TORCHDYNAMO_DISABLE": "1",  # compiled code would hide its operations from the tracer
        }

    def _messages(
        self, process: subprocess.Popen[bytes], seconds: float, poll: Callable[[], None]
    ) -> Iterator[Message]:
        assert process.stdout is not None
        deadline, watched = time.monotonic() + seconds, time.monotonic()
        while True:
            while (end := self._unread.find(b"\n")) >= 0:
                line = bytes(self._unread[:end])
                del self._unread[: end + 1]
                if message := _parsed(line):
                    yield message
            if select.select([process.stdout], [], [], WATCH_SECONDS)[0]:
                if not (chunk := os.read(process.stdout.fileno(), 1 << 20)):
                    raise SandboxLost(None, self._log_tail())
                self._unread += chunk
            if len(self._unread) > MESSAGE_BYTES:
                raise SandboxLost("output")
            if (now := time.monotonic()) - watched >= WATCH_SECONDS:
                watched = now
                poll()
                if limit := "time" if now > deadline else watchdog.broken_limit(process.pid, self.limits):
                    raise SandboxLost(limit)

    def _log_tail(self) -> str:
        with (self._folder / "log").open("rb") as log:
            log.seek(max(0, log.seek(0, os.SEEK_END) - 2000))
            return log.read().decode(errors="replace").strip()

    def _stop(self) -> None:
        if process := self._process:
            self._process = None
            watchdog.kill_family(process.pid)
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)  # stopped as it starts, bubblewrap orphans its first child
            with contextlib.suppress(BrokenPipeError), process:
                pass  # closes the pipes and waits


def _parsed(line: bytes) -> Message | None:
    try:
        message = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return message if isinstance(message, dict) else None
