"""What a run's jobs came to, and which patch is offered."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from service.github.tables import EntryRow, RunRow
from service.store.jobs import JobStore
from worker.report import Report


@dataclass(frozen=True)
class Outcome:
    entry: EntryRow
    report: Report | None  # None if the entry was refused, or its job was cancelled or erased

    @property
    def patch(self) -> bytes:
        """Empty unless it is verified."""
        return self.report.patch_bytes() if self.report and self.report.verdict == "verified" else b""


@dataclass(frozen=True)
class Offer:
    """One patch, just as a run verified it. Patches of several entries are never combined."""

    head_sha: str
    patch: bytes
    report: Report
    entry: EntryRow
    verified_with: list[str]
    caveats: list[str]


def outcomes_of(run: RunRow, jobs: JobStore) -> list[Outcome]:
    stored = ((entry, jobs.get(entry.job_id) if entry.job_id else None) for entry in run.entries)
    return [Outcome(entry, job.report if job else None) for entry, job in stored]


def offer_of(run: RunRow, outcomes: Sequence[Outcome]) -> Offer | None:
    """The patch that most entries came to, and among equals the first."""
    patches = [outcome.patch for outcome in outcomes if outcome.patch]
    if not patches:
        return None
    patch = max(patches, key=patches.count)
    agreeing = [(each.entry, each.report) for each in outcomes if each.report and each.patch == patch]
    caveats = [caveat for _, report in agreeing for caveat in (*report.caveats, *report.substitutions)]
    for other in (each for each in outcomes if each.patch != patch):
        own = " It has a patch of its own, and the two were never run together." if other.patch else ""
        caveats.append(f"`{other.entry.command}` was not run with this patch.{own} The next commit's check runs it.")
    if run.gaps:
        caveats.append(run.gaps)
    entry, report = agreeing[0]
    return Offer(run.head_sha, patch, report, entry, [each.command for each, _ in agreeing], caveats)
