"""The way in to the engine."""

from __future__ import annotations

import os
import shutil
from collections.abc import Callable
from importlib import metadata
from pathlib import Path

from worker.engine.fix import fix
from worker.engine.judge import judge
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.engine.saved_files import SavedFiles
from worker.engine.write_up import write_up
from worker.limits import Limits
from worker.report import Environment, Report
from worker.sandbox import Sandbox
from worker.task_spec import InputRefused, ProgressListener, TaskSpec

_LEFT_OUT = {".git", ".hg", "__pycache__", "node_modules", ".mypy_cache", ".tox"}


class Workshop:
    """A sandbox that starts warming up at once. Code from different people must not share one."""

    def __init__(self, limits: Limits, sandboxed: bool) -> None:
        self._limits, self._sandboxed = limits, sandboxed
        self._sandbox = Sandbox(limits, sandboxed)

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
        _copy_project(project, self._sandbox.source, self._limits)
        runner = Runner(self._sandbox, spec, self._limits, on_progress, cancelled)
        runner.announce("start", "Starting torch")
        files = SavedFiles(project, self._sandbox.source, spec)
        outcome = _settle(runner, files)
        report = write_up(outcome, files.original, spec)
        files.complete(report, outcome)
        report.environment = Environment(
            gradmend=metadata.version("gradmend"),
            python=str(self._sandbox.versions.get("python", "")),
            torch=str(self._sandbox.versions.get("torch", "")),
            device=outcome.trace.device if outcome.trace else "",
            sandbox="bubblewrap" if self._sandboxed else "none",
        )
        return report


def mend(
    project: Path,
    spec: TaskSpec,
    *,
    limits: Limits,
    sandboxed: bool,
    gpu: str | None = None,
    on_progress: ProgressListener,
    cancelled: Callable[[], bool],
) -> Report:
    """One job, in a sandbox of its own. `gpu` is the one that it may use, by its index in /dev/nvidiaN."""
    with Workshop(limits, sandboxed) as workshop:
        return workshop.mend(project, spec, on_progress, cancelled)


def _settle(runner: Runner, files: SavedFiles) -> Outcome:
    """Starts again if a run imports legacy syntax in a way that the source did not show."""
    while True:
        start = files.translations.sources
        outcome = fix(runner, start) if files.patched is None else judge(runner, start, files.patched)
        if not files.translations.follow_runs(outcome):
            outcome.modernised |= bool(start.changed)
            return outcome


def _copy_project(project: Path, target: Path, limits: Limits) -> None:
    """Into a folder that is already mounted, so it is emptied and not replaced. Links stay links."""
    for old in target.iterdir():
        shutil.rmtree(old) if old.is_dir() and not old.is_symlink() else old.unlink()
    files, size = 0, 0
    for folder, subfolders, names in os.walk(project):
        here = Path(folder)
        subfolders[:] = [name for name in subfolders if not _is_left_out(here / name, target)]
        (target / here.relative_to(project)).mkdir(exist_ok=True)
        for file in (here / name for name in (*names, *subfolders)):
            if not (file.is_symlink() or file.is_file()):
                continue
            files, size = files + 1, size + file.lstat().st_size
            if files > limits.files or size > limits.unpacked_mb << 20:
                raise InputRefused(
                    "too_large",
                    f"{project} holds more than {limits.files} files or {limits.unpacked_mb} MB. Put the code in a "
                    "folder of its own, or raise GRADMEND_FILES or GRADMEND_UNPACKED_MB.",
                )
            try:
                shutil.copyfile(file, target / file.relative_to(project), follow_symlinks=False)
            except OSError as error:
                raise InputRefused("unreadable", f"Cannot read {file}: {error.strerror}.") from error


def _is_left_out(folder: Path, target: Path) -> bool:
    return folder.name in _LEFT_OUT or folder == target.parent or os.path.exists(folder / "pyvenv.cfg")
