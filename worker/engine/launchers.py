"""A script that only starts another, as for a sweep. The one that it starts is mended in its place."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from worker.engine.outcome import Outcome
from worker.intake.discovery import Survey, python_files
from worker.intake.entry import find_command
from worker.intake.project import Project
from worker.task_spec import InputRefused, TaskSpec


def launched_trainer(root: Path, spec: TaskSpec, outcome: Outcome) -> TaskSpec | None:
    """The first command that it gave which may train. What a given patch does to the launcher would go unchecked."""
    trace = outcome.trace
    if trace is None or trace.losses or not trace.launches:
        return None
    if spec.patch is not None and not trace.lines.keys().isdisjoint(outcome.sources.changed):
        return None
    survey = Survey(root, python_files(root))
    for at, script in python_scripts(root, trace.launches) if not survey.may_train(spec.entry) else ():
        if survey.may_train(script):
            return replace(spec, entry=trace.launches[at], args=())
    return None


def python_scripts(root: Path, commands: list[str]) -> Iterator[tuple[int, str]]:
    """For each command that runs one of the project's: its position, and the script."""
    project = Project(root.resolve(), None, unpacked=False)
    for at, text in enumerate(commands):
        try:
            command, script = find_command(project, text)
        except InputRefused:
            continue
        if not command.is_shell:
            yield at, script


def caveat(launcher: str, trainer: str) -> str:
    return (
        f"{launcher} only starts other scripts. The first that trains, {trainer}, was checked, and {launcher} was not."
    )
