"""A run's jobs: they are submitted like any other, and the worker gets the code and nothing of GitHub's."""

from __future__ import annotations

from pathlib import Path

from service.github import markdown as md
from service.github.evidence import report_link
from service.github.tables import EntryRow, RunRow
from service.github.turn import Turn
from service.store.tables import JobState
from service.submit import Submission, submit
from service.web.shares import share_job
from worker.task_spec import InputRefused, Progress


def submit_entry(turn: Turn, run: RunRow, entry: EntryRow, archive: Path) -> None:
    """Raises OverLimit."""
    backend, owner, key = turn.backend, turn.owner, f"{run.id}:{entry.position}"
    try:
        with archive.open("rb") as content:
            submission = Submission(archive.name, content, entry.command)
            earlier = backend.jobs.submitted_with(owner, key)
            entry.job_id = earlier.id if earlier else submit(backend, submission, owner=owner, idempotency_key=key)
    except InputRefused as refusal:
        entry.refusal = md.plain(str(refusal))
    else:
        entry.is_awaited = True
        if turn.settings.links_reports(turn.thread.is_private):
            site = str(backend.settings.public_url or turn.thread.heard_on)
            entry.link = site.rstrip("/") + share_job(backend, entry.job_id)
    turn.save(run)


def progress_of(turn: Turn, run: RunRow) -> tuple[str, bool]:
    """What each entry is doing, in Markdown, and whether any has left the queue."""
    jobs, lines, has_begun = turn.backend.jobs, [], False
    for entry in run.entries:
        job = jobs.get(entry.job_id) if entry.job_id else None
        if job is None:
            doing = "not run"
        elif job.state == JobState.QUEUED:
            doing = "waiting for a worker"
        else:
            has_begun = True
            steps = [each for each in jobs.events(job.id, after=job.event_count - 1) if each.kind == "progress"]
            doing = Progress.model_validate_json(steps[-1].data_json).message if steps else job.verdict or job.state
        lines.append(f"{md.code(entry.command)}: {md.text(doing)} {report_link(entry.link)}".rstrip())
    return md.bullets("Entries", lines), has_begun
