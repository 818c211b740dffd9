"""Brings a run's result to GitHub. Each step may be done again after a break."""

from __future__ import annotations

import contextlib
from collections.abc import Sequence

from rewriter.diffs import PatchError
from service.github import markdown as md
from service.github import results
from service.github.checks import conclude_check, has_check
from service.github.client import Refused
from service.github.comments import set_status
from service.github.evidence import offer_blocks, with_diff
from service.github.migrating import open_migration
from service.github.offering import show_offer, withdraw_offer
from service.github.outcomes import Offer, Outcome, offer_of, outcomes_of
from service.github.patches import Patched, patched
from service.github.results import Result
from service.github.snapshot import snapshot_of
from service.github.static import Findings, static_findings
from service.github.tables import RunRow
from service.github.turn import Turn
from worker.task_spec import InputRefused


def finish(turn: Turn, run: RunRow) -> None:
    """Once all of its jobs have ended."""
    outcomes = outcomes_of(run, turn.backend.jobs)
    offer, change, remarks = offer_of(run, outcomes), None, [run.gaps or ""]
    if offer:
        try:
            change, remarks = patched(turn.repository, run.head_sha, offer.patch), []
        except PatchError as error:
            offer = None
            remarks.append(f"The verified patch cannot be offered. {error}")
    if offer and change and run.migrates:
        set_status(turn, _migration(turn, run, offer, change))
        turn.close(run)
        return
    if offer and change and run.offered_job_id is None:
        with turn.optional("show the patch"):
            if turn.repository.pull(turn.thread.number).is_open_at(run.head_sha):
                show_offer(turn, run, offer, change)
        run.offered_job_id = offer.entry.job_id
        turn.save(run)
    conclude(turn, run, results.judged(outcomes, offer, remarks, _findings_in_place_of(turn, run, outcomes)))


def conclude(turn: Turn, run: RunRow, result: Result) -> None:
    if run.migrates:
        heading = f"### No migration of {run.head_sha[:7]}\n\n{result.title}."
        set_status(turn, [heading, *result.summary, *result.details])
    else:
        if not result.can_be_applied:
            with turn.optional("withdraw the earlier patch"):
                withdraw_offer(turn, run, result.title)
        conclude_check(turn, run, result)
    turn.close(run)


def conclude_stopped(turn: Turn, run: RunRow, reason: str) -> None:
    result = results.stopped(reason)
    with turn.optional("say that a run was stopped"):
        if run is turn.last_run and run.migrates:
            conclude(turn, run, result)
        elif has_check(turn, run) or (run is turn.last_run and run.is_asked_for):
            conclude_check(turn, run, result)
    turn.close(run)


def _migration(turn: Turn, run: RunRow, offer: Offer, change: Patched) -> list[str]:
    try:
        return [f"The migration is in #{open_migration(turn, run, offer, change)}.", *offer_blocks(offer)]
    except Refused as refusal:
        why = f"GitHub refuses the pull request: {md.text(str(refusal))}. To migrate by hand, `git apply` this diff."
        return with_diff([why, *offer_blocks(offer)], offer.patch)


def _findings_in_place_of(turn: Turn, run: RunRow, outcomes: Sequence[Outcome]) -> Findings | None:
    """When no entry trained, the source still tells something."""
    if any(each.report.verdict != "failed" or each.report.hazards for each in outcomes if each.report):
        return None
    changed = None if run.migrates else [file.filename for file in turn.repository.changed_files(turn.thread.number)]
    with contextlib.suppress(InputRefused), snapshot_of(turn.repository, run.head_sha, turn.backend.limits) as snapshot:
        return static_findings(snapshot.project.root, changed)
    return None
