"""The way in to the engine."""

from __future__ import annotations

from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from worker.engine import launchers, shell_entry
from worker.engine.fix import fix
from worker.engine.judge import judge
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner, SeedsReplaced
from worker.engine.saved_files import SavedFiles
from worker.engine.setup import set_up
from worker.engine.smoke import out_of_time
from worker.engine.surroundings.advice import advised
from worker.engine.tracing import OutOfTime
from worker.engine.write_up import write_up
from worker.intake.copying import copy_project
from worker.report import Environment, Report
from worker.sandbox import Sandbox
from worker.task_spec import ProgressListener, TaskSpec


class Workshop:
    """Jobs in one sandbox. Code from different people must not share one."""

    def __init__(self, sandbox: Sandbox) -> None:
        self._sandbox, self._limits = sandbox, sandbox.limits

    def __enter__(self) -> Workshop:
        return self

    def __exit__(self, *_: object) -> None:
        self._sandbox.close()

    def mend(
        self,
        project: Path,
        spec: TaskSpec,
        on_progress: ProgressListener = lambda _: None,
        cancelled: Callable[[], bool] = lambda: False,
    ) -> Report:
        """Repair the project, or judge `spec.patch`. The project itself is only read."""
        setup = set_up(project, spec, self._limits)
        mounted = {dataset.source for dataset in self._sandbox.equipment.datasets}
        copy_project(project, self._sandbox.source, self._limits, mounted)
        followed = None
        if setup.command.is_shell:
            setup, followed = shell_entry.followed(project, setup, self._sandbox, cancelled)
        runner = Runner(self._sandbox, setup, on_progress, cancelled)
        runner.announce("start", "Starting torch")
        files = SavedFiles(project, self._sandbox.source, setup.spec)
        try:
            outcome = _settle(runner, files)
        finally:
            runner.tracing.expect_nothing()
        if trainer := launchers.launched_trainer(project, setup.spec, outcome):
            report = self.mend(project, trainer, on_progress, cancelled)
            report.caveats.append(launchers.caveat(setup.spec.entry, report.entry))
            return report
        if outcome.problem:
            outcome.problem = advised(outcome.problem, outcome, runner)
        report = write_up(outcome, files.original, setup.spec)
        files.complete(report, outcome)
        report.caveats += [followed] if followed else []
        if launcher := setup.command.launcher:
            report.substitutions.append(f"One process ran in place of those that `{launcher}` starts.")
        report.environment = Environment(
            gradmend=metadata.version("gradmend"),
            python=str(self._sandbox.versions.get("python", "")),
            torch=str(self._sandbox.versions.get("torch", "")),
            device=outcome.trace.device if outcome.trace else "",
            sandbox="bubblewrap" if self._sandbox.sandboxed else "none",
        )
        return report


def _settle(runner: Runner, files: SavedFiles) -> Outcome:
    """Starts again if a run imports legacy syntax in a way that the source did not show, or needs other seeds."""
    try:
        problem = runner.prepare()
    except OutOfTime:
        problem = out_of_time(runner)
    if problem:
        return Outcome(files.original).fall_short(problem)
    while True:
        start = files.translations.sources
        try:
            outcome = fix(runner, start) if files.patched is None else judge(runner, start, files.patched)
        except SeedsReplaced:
            runner.tracing.expect_nothing()
            continue
        if not files.translations.follow_runs(outcome):
            outcome.modernised |= bool(start.changed)
            return outcome
