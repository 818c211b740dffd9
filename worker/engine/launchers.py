"""A script that only starts another, as for a sweep. The one that it starts is mended in its place."""

from __future__ import annotations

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
    for command in trace.launches if not survey.may_train(spec.entry) else ():
        try:
            started, script = find_command(Project(root.resolve(), None, unpacked=False), command)
        except InputRefused:
            continue  # it runs none of the project's scripts
        if survey.may_train(script) and not started.is_shell:
            return replace(spec, entry=command, args=())
    return None


def caveat(launcher: str, trainer: str) -> str:
    return (
        f"{launcher} only starts other scripts. The first that trains, {trainer}, was checked, and {launcher} was not."
    )
