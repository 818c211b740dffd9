"""A warm process that forks once for each run. It never touches CUDA, which would not survive the fork."""

from __future__ import annotations

import contextlib
import gc
import importlib.util
import json
import os
import platform
import select
import signal
import sys
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch

from .channel import Channel, Requests
from .options import Options
from .randomness import reseed
from .run import Run
from .shell import Shell
from .workspace import Workspace

OUTPUT_TAIL_BYTES = 4000
KILL_GRACE_SECONDS = 5


def serve(settings_json: str) -> None:
    settings = json.loads(settings_json)
    channel = Channel(os.dup(1))
    requests = Requests(os.dup(0))
    os.dup2(2, 1)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    workspace = Workspace(settings)
    _warm_up()
    channel.send("ready", python=platform.python_version(), torch=torch.__version__)
    for request in requests:
        try:
            if "shell" in request:
                workspace.lay_out({}, request.get("prepared", False))
                shell = Shell(workspace.project, request["shell"])
                ending = _in_a_fork(shell.start, request["seconds"], settings["output_bytes"], requests)
                ending |= shell.findings()
            else:
                work, seconds = _work_for(request, settings, workspace, channel)
                ending = _in_a_fork(work, seconds, settings["output_bytes"], requests)
            if request.get("prepare"):
                workspace.keep_prepared()
            channel.send("ended", **ending)
        except OSError as error:
            channel.send("ended", status=1, limit="disk", output=str(error))


def _work_for(
    request: dict[str, Any], settings: dict[str, Any], workspace: Workspace, channel: Channel
) -> tuple[Callable[[], None], float]:
    """A request prepares the project, or runs it. Returns what the fork is to do, and how long it may take."""
    if command := request.get("prepare"):
        workspace.lay_out({}, prepared=False)

        def prepare() -> None:
            os.chdir(workspace.project)
            os.execve("/bin/sh", ["sh", "-c", command], {**os.environ, **request["variables"]})

        return prepare, request["seconds"]

    options = Options(**request["options"], sandboxed=settings["sandboxed"], weights_folder=settings["weights"])
    _import_ahead(request["imports"])
    workspace.keep_tapes(request["tapes"])
    workspace.lay_out(request["files"], request["prepared"])

    def run() -> None:
        torch.set_num_threads(settings["threads"])
        Run(Path(settings["scratch"]), options, channel).execute()

    return run, options.seconds + KILL_GRACE_SECONDS


def _warm_up() -> None:
    """Pay for torch's lazy imports once, without starting a thread."""
    import torch._dynamo  # the first optimizer imports it

    torch.set_num_threads(1)
    torch.optim.SGD([torch.zeros(1, requires_grad=True)]).step()
    torch.nn.functional.linear(torch.zeros(2, 2), torch.zeros(2, 2))
    reseed(0)
    gc.freeze()


def _import_ahead(names: list[str]) -> None:
    """Libraries that every run of this job would import again."""
    for name in names:
        if name not in sys.modules and importlib.util.find_spec(name.partition(".")[0]):
            with contextlib.suppress(Exception):  # the run then meets the same error, in its place
                importlib.import_module(name)
            gc.freeze()


def _in_a_fork(work: Callable[[], None], seconds: float, most_output: int, requests: Requests) -> dict[str, Any]:
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            os.setpgid(0, 0)
            os.dup2(writer, 1)
            os.dup2(writer, 2)
            work()
        except BaseException:
            traceback.print_exc()
            sys.stderr.flush()
        finally:
            os._exit(1)
    os.close(writer)
    tail, limit = _drain(reader, child, seconds, most_output, requests)
    os.close(reader)
    for kill in (os.killpg, os.kill):
        with contextlib.suppress(ProcessLookupError):
            kill(child, signal.SIGKILL)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    return {"status": status, "limit": limit, "output": tail.decode(errors="replace")}


def _drain(reader: int, child: int, seconds: float, most_bytes: int, requests: Requests) -> tuple[bytes, str | None]:
    """Read the run's output until it ends. Returns the tail, and the limit that it broke, if any."""
    deadline = time.monotonic() + seconds
    tail, total, host = b"", 0, requests.descriptor
    while time.monotonic() < deadline:
        if requests.has_unread or host in (ready := select.select([reader, host], [], [], 0.1)[0]):
            return tail, None  # the host no longer wants this run
        if ready:
            chunk = os.read(reader, 1 << 16)
            if not chunk:
                return tail, None
            tail, total = (tail + chunk)[-OUTPUT_TAIL_BYTES:], total + len(chunk)
            if total > most_bytes:
                return tail, "output"
        elif os.waitid(os.P_PID, child, os.WEXITED | os.WNOHANG | os.WNOWAIT):
            return tail, None  # something that it started still holds the pipe
    return tail, "time"
