"""A shell script as the entry. A run in the sandbox shows its Python commands, and the one that trains is mended."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path

from pydantic import BaseModel, ValidationError

from rewriter.diffs import apply_patch
from worker.engine.launchers import python_scripts
from worker.engine.setup import SHELL_SECONDS, Setup, set_up
from worker.engine.tracing import SANDBOX_GRACE_SECONDS
from worker.intake.discovery import Survey, python_files
from worker.sandbox import Sandbox
from worker.sandbox.schedule import Order, Schedule
from worker.task_spec import Cancelled, InputRefused

_INSTEAD = "Give the Python command that is inside it"


class _Seen(BaseModel):
    commands: list[str] = []
    made: list[str] = []
    altered: list[str] = []
    output: str = ""


def followed(root: Path, setup: Setup, sandbox: Sandbox, cancelled: Callable[[], bool]) -> tuple[Setup, str]:
    """The set-up for its trainer, and a caveat."""
    name, command = setup.spec.entry, setup.command
    request: dict[str, object] = {"words": [command.script, *setup.spec.args], "directory": command.directory}
    request |= {"variables": setup.variables}
    listed = _run(sandbox, {**request, "until": None}, cancelled)
    if (at := _trainer_among(root, listed.commands)) is None:
        said = f" Its last output:\n\n{listed.output[-1000:]}" if listed.output.strip() else ""
        raise InputRefused("bad_command", f"{name} starts none of the project's Python scripts. {_INSTEAD}.{said}")
    trainer = listed.commands[at]
    before = _run(sandbox, (request := {**request, "until": at + 1}), cancelled)
    # The patch is made against the files as they were given, and only the trainer's runs can judge one.
    if rewritten := [path for path in before.altered if path.endswith(".py")]:
        raise InputRefused("bad_command", f"{name} changes {rewritten[0]} before it trains. {_INSTEAD}: {trainer}")
    patched = apply_patch(sandbox.source, setup.spec.patch) if setup.spec.patch is not None else {}
    if unjudged := [path for path in patched if not path.endswith(".py")]:
        message = f"The patch changes {unjudged[0]}, which may change what {name} starts. {_INSTEAD}: {trainer}"
        raise InputRefused("bad_command", message)
    others = " Its other Python commands were not run." if len(listed.commands) > 1 else ""
    inner = set_up(root, replace(setup.spec, entry=trainer, args=()), setup.limits)
    caveat = f"{name} starts `{trainer.removeprefix('cd . && ')[:500]}`, which was checked.{others}"
    return replace(inner, shell=request if before.made or before.altered else None), caveat


def _run(sandbox: Sandbox, request: dict[str, object], cancelled: Callable[[], bool]) -> _Seen:
    def poll() -> None:
        if cancelled():
            raise Cancelled

    order = Order({"shell": request, "seconds": SHELL_SECONDS}, SHELL_SECONDS + SANDBOX_GRACE_SECONDS)
    Schedule(sandbox, side_by_side=False).wait(order, poll)
    try:
        return _Seen.model_validate(order.ended)
    except ValidationError:
        return _Seen()


def _trainer_among(root: Path, commands: list[str]) -> int | None:
    """The first of the likeliest kind."""
    scripts = dict(python_scripts(root, commands))
    survey = Survey(root, python_files(root))
    trainers = survey.trainers()
    return min(scripts, key=lambda at: (scripts[at] not in trainers, not survey.may_train(scripts[at])), default=None)
