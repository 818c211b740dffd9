"""A report as blocks of Markdown."""

from __future__ import annotations

import base64
import statistics
from collections.abc import Iterator

from service.causes import ROLES, by_cause
from service.github import markdown as md
from service.github.outcomes import Offer, Outcome
from service.github.static import Findings
from worker.report import Hazard, LossCurve, Place, Report

_OUTPUT_CHARACTERS = 4000
_MARKS = {"passed": "✓", "failed": "✗", "undecided": "?"}
_SUCCESSES = {"verified": "The patch passes every check.", "clean": "It trains, and needs no edit."}
_TOO_LONG = "The diff is too long to show here, and half of it could do harm. The report has all of it."


def verdict_line(outcome: Outcome) -> str:
    entry, report = outcome.entry, outcome.report
    verdict, sentence = "not run", entry.refusal or "Its job was cancelled or erased."
    if report:
        verdict, sentence = report.verdict, report.reason or _SUCCESSES.get(report.verdict, "")
    return f"{md.code(entry.command)}: **{verdict}**. {md.text(sentence)} {report_link(entry.link)}".rstrip()


def report_link(link: str | None) -> str:
    return f"[Report]({link})" if link else ""


def not_covered(caveats: list[str]) -> str:
    return md.bullets("Not covered", map(md.text, caveats))


def caveats_of(report: Report) -> str:
    return not_covered(report.caveats + report.substitutions)


def evidence_of(outcome: Outcome) -> Iterator[str]:
    if not (report := outcome.report):
        return
    yield f"### {md.code(outcome.entry.command)}"
    yield md.bullets("Causes", (_cause(hazards[0]) for hazards in by_cause(report.hazards)))
    yield _checks(report)
    yield md.bullets("Losses, from the first tenth of the run to the last", filter(None, map(_fall, report.losses)))
    yield caveats_of(report)
    yield md.bullets("Notes", map(md.text, report.notes))
    if report.output.strip():
        yield f"**The script's last output**\n\n{md.block(report.output[-_OUTPUT_CHARACTERS:])}"


def offer_blocks(offer: Offer) -> list[str]:
    """What stands beside a patch wherever it is shown. The caveats come first, so no limit can push them out."""
    edits = [f"{_where(edit.place)} ({edit.fidelity}) {md.text(edit.explanation)}" for edit in offer.report.edits]
    entries = ", ".join(map(md.code, offer.verified_with))
    return [
        f"This patch to {offer.head_sha[:7]} is **verified** with {entries}. {report_link(offer.entry.link)}".rstrip(),
        not_covered(offer.caveats),
        md.bullets("Edits", edits),
        _checks(offer.report),
    ]


def with_diff(blocks: list[str], patch: bytes) -> list[str]:
    """Adds the whole diff, or none of it."""
    shown = md.block(patch.decode(errors="replace"), "diff")
    if not md.fits([*blocks, shown]):
        return [*blocks, _TOO_LONG]
    if md.survives_copying(patch):
        return [*blocks, shown]
    command = f"base64 -d <<'END' | git apply\n{base64.encodebytes(patch).decode()}END"
    exact = f"This applies the exact bytes:\n\n{md.block(command, 'sh')}"
    return [*blocks, shown, "Copying this diff would change its line ends or encoding.", exact]


def findings_blocks(found: Findings) -> list[str]:
    if found.failure:
        return [f"The static check did not finish. {md.text(found.failure)}"]
    lines = [f"{_where(each)} {md.code(each.rule)} {md.text(each.message)}" for each in found.findings]
    return [md.bullets("Found without running anything", lines) or "Nothing was found without running the code."]


def _checks(report: Report) -> str:
    lines = (f"{_MARKS[check.status]} {check.name}: {md.text(check.detail)}" for check in report.checks)
    return md.bullets("Checks", lines)


def _cause(hazard: Hazard) -> str:
    places = zip(ROLES[hazard.kind], (hazard.saved, hazard.written, hazard.needed), strict=True)
    path = " → ".join(f"{_where(place)} {role}" for role, place in places if place)
    return f"{hazard.kind}: {path}. {md.text(hazard.explanation)}"


def _fall(curve: LossCurve) -> str | None:
    if not (values := [value for value in curve.values if value is not None]):
        return None
    tenth = max(len(values) // 10, 1)
    return f"{md.code(curve.label)}: {statistics.mean(values[:tenth]):.4g} → {statistics.mean(values[-tenth:]):.4g}"


def _where(place: Place) -> str:
    return md.code(f"{place.unit}:{place.line}")
