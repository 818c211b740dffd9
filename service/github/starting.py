"""Takes a new run as far as its jobs, or to its end if there is nothing to run."""

from __future__ import annotations

from service.github import results
from service.github.checks import open_check
from service.github.comments import set_status
from service.github.finishing import conclude
from service.github.jobs import submit_entry
from service.github.relevance import may_touch_pytorch, mentions_pytorch, touches_pytorch
from service.github.snapshot import Snapshot, snapshot_of
from service.github.static import static_findings
from service.github.tables import EntryRow, RunRow, RunState
from service.github.turn import Turn
from worker.intake import resolve_entry
from worker.intake.project_settings import read_project_settings
from worker.task_spec import InputRefused


def start(turn: Turn, run: RunRow) -> None:
    if run.entries:  # they may be waiting for room in the queue, and a download would be wasted
        turn.backend.quotas.check(turn.owner)
    files = [] if run.migrates else turn.repository.changed_files(turn.thread.number)
    is_wanted = run.is_asked_for or bool(run.entries) or any(each.check_run_id for each in turn.runs)
    if not is_wanted and not may_touch_pytorch(files):
        turn.close(run)
        return
    try:
        with snapshot_of(turn.repository, run.head_sha, turn.backend.limits) as snapshot:
            if is_wanted or touches_pytorch(snapshot.project.root, files):
                _start(turn, run, snapshot, None if run.migrates else [file.filename for file in files])
            else:
                turn.close(run)
    except InputRefused as refusal:
        if is_wanted or mentions_pytorch(files):
            conclude(turn, run, results.not_fetched(str(refusal)))
        else:
            turn.close(run)


def _start(turn: Turn, run: RunRow, snapshot: Snapshot, changed: list[str] | None) -> None:
    root = snapshot.project.root
    if not run.may_run:
        conclude(turn, run, results.awaiting_approval(static_findings(root, changed)))
        return
    if not run.entries:
        try:
            commands = read_project_settings(root).commands or (resolve_entry(snapshot.project, None),)
        except InputRefused as refusal:
            conclude(turn, run, results.nothing_to_run(str(refusal), static_findings(root, changed)))
            return
        _plan(turn, run, commands, snapshot.gaps)
    for entry in run.entries:
        if entry.job_id is None and entry.refusal is None:
            submit_entry(turn, run, entry, snapshot.archive)
    run.state = RunState.RUNNING
    turn.save(run)


def _plan(turn: Turn, run: RunRow, commands: tuple[str, ...], gaps: str | None) -> None:
    if run.migrates:
        set_status(turn, [f"gradmend is migrating {run.head_sha[:7]}. The result will stand here."])
    else:
        open_check(turn, run)
    run.gaps = gaps
    run.entries = [EntryRow(position=index, command=each, is_awaited=False) for index, each in enumerate(commands)]
    turn.save(run)
