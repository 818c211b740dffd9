"""Runs one job for the command line, and hands over its result."""

from __future__ import annotations

import signal
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from rich.console import Console

from rewriter.diffs import PatchError, apply_patch
from rewriter.sources import Sources
from service.cli.job_request import JobRequest
from service.cli.progress import live_progress
from service.cli.terminal import show_report
from service.whole_files import replace_content
from worker.intake import Project, open_project
from worker.limits import Limits
from worker.report import Report
from worker.sandbox import Sandbox, sandbox_problem
from worker.task_spec import InputRefused

REFUSED = 2
INTERRUPTED = 130


def run_job(request: JobRequest) -> int:
    """Returns the exit status."""
    console = Console(stderr=True, highlight=False, markup=False, emoji=False)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the sandbox is cleared away
    try:
        with tempfile.TemporaryDirectory(prefix="gradmend-") as scratch:
            limits = Limits.read()
            project = open_project(request.path, Path(scratch), limits)
            request.check(project)
            return _hand_over(console, request, project, _mend(console, request, project, limits))
    except InputRefused as refusal:
        console.print(f"gradmend: {refusal}", soft_wrap=True)
        return REFUSED
    except KeyboardInterrupt:
        console.print("gradmend: stopped. No file was changed.")
        return INTERRUPTED


def _mend(console: Console, request: JobRequest, project: Project, limits: Limits) -> Report:
    if request.server:
        from service.cli.remote_job import RemoteJob  # a local job has no use for httpx

        spec = request.spec(project)
        with live_progress(console) as listener:
            return RemoteJob(request.server, limits).mend(project.root, spec, listener)
    problem = sandbox_problem()
    with closing(Sandbox(limits, not problem, request.equipment(project))) as sandbox:
        from worker.engine import Workshop  # loads while the sandbox imports torch

        spec = request.spec(project)
        if problem:
            console.print(f"Running your code in a plain process, without a sandbox: {problem}.", style="yellow")
        with live_progress(console) as listener:
            return Workshop(sandbox).mend(project.root, spec, listener)


def _hand_over(console: Console, request: JobRequest, project: Project, report: Report) -> int:
    is_fix = request.patch is None
    on_screen = sys.stdout.isatty() and console.is_terminal and not request.as_json
    # On a terminal the patch is printed once, in its place in the account.
    show_report(console, report, patch_to=Console(highlight=False) if on_screen and is_fix else None, is_fix=is_fix)
    if request.as_json:
        sys.stdout.buffer.write(report.model_dump_json(indent=2).encode() + b"\n")
    elif is_fix and not on_screen:
        sys.stdout.buffer.write(report.patch_bytes())
    sys.stdout.flush()
    if request.html and not _write_page(console, request.html, project, report):
        return 1
    if is_fix and report.patch:
        if not request.write:
            console.print("No file was changed. Add --write, or save stdout and `git apply` it.", style="dim")
        elif not _write(console, project, report):
            return 1
    return 0 if report.succeeded else 1


def _write_page(console: Console, file: Path, project: Project, report: Report) -> bool:
    from service.web.standalone import render_report  # Jinja and Pygments load slowly

    try:
        file.write_text(render_report(report, Sources(project.root)), encoding="utf-8")
    except OSError as error:
        console.print(f"gradmend: cannot write {str(file)!r}: {error.strerror}.", soft_wrap=True)
        return False
    console.print(f"Wrote {file}.", soft_wrap=True)
    return True


def _write(console: Console, project: Project, report: Report) -> bool:
    try:
        # Applied afresh, since the files may have been edited while the job ran.
        files = apply_patch(project.root, report.patch_bytes())
        for path in files:
            (project.root / path).open("ab").close()  # all or nothing
        for path, content in files.items():
            replace_content(project.root / path, content or b"")
    except (PatchError, OSError) as error:
        console.print(f"gradmend: the patch is verified, but could not be written: {error}", soft_wrap=True)
        return False
    console.print(f"Wrote {', '.join(files)}.")
    return True
