"""Puts together what the user asked for and what the project's own settings say."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path

from worker.intake.command import Command
from worker.intake.entry import find_command
from worker.intake.project import Project
from worker.intake.project_settings import ProjectSettings, read_project_settings
from worker.limits import Limits
from worker.task_spec import InputRefused, TaskSpec

SHELL_SECONDS = 20


@dataclass(frozen=True)
class Setup:
    spec: TaskSpec  # its entry is the script's path, and its arguments are complete
    command: Command
    settings: ProjectSettings
    limits: Limits
    shell: Mapping[str, object] | None = None  # a shell script that makes files before it starts the command

    @property
    def variables(self) -> dict[str, str]:
        """Which GPU a job gets is not the command's to say."""
        given = {**self.settings.env, **dict(self.command.variables)}
        return {name: value for name, value in given.items() if name != "CUDA_VISIBLE_DEVICES"}


def set_up(root: Path, spec: TaskSpec, limits: Limits) -> Setup:
    project, settings = Project(root.resolve(), None, unpacked=False), read_project_settings(root)
    command, script = find_command(project, spec.entry)
    if command == Command.of_a_file(command.script) and not spec.args:
        command = _listed_command(project, settings, script) or command
    budget = settings.budget
    fitted = {
        "job_seconds": min(limits.job_seconds, budget.job_seconds or limits.job_seconds),
        "run_seconds": min(limits.job_seconds, budget.run_seconds) if budget.run_seconds else limits.run_seconds,
        "run_updates": budget.updates or limits.run_updates,
    }
    from_torch = spec.from_torch or settings.from_torch
    spec = replace(spec, entry=script, args=(*command.args, *spec.args), from_torch=from_torch)
    return Setup(spec, command, settings, limits.model_copy(update=fitted))


def _listed_command(project: Project, settings: ProjectSettings, script: str) -> Command | None:
    """The first entry of the settings that runs this script."""
    for text in settings.commands:
        try:
            command, path = find_command(project, text)
        except InputRefused:
            continue  # it concerns another script
        if path == script:
            return command
    return None
