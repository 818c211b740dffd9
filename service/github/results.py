"""What a finished run says: its conclusion, title and text."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from service.github import markdown as md
from service.github.annotations import Annotation, annotations_of
from service.github.evidence import caveats_of, evidence_of, findings_blocks, offer_blocks, verdict_line, with_diff
from service.github.outcomes import Offer, Outcome
from service.github.static import Findings

Conclusion = Literal["success", "failure", "neutral", "cancelled", "action_required"]

HOW_TO_APPLY = "With write access, press **Apply fix** on the check, or comment `/gradmend apply`."
_HOW_TO_SET_AN_ENTRY = (
    "To have it trained and repaired, name the entry in a `gradmend.toml` at the repository's root:\n\n"
    '```toml\nentry = "python train.py --epochs 1"\n```'
)


@dataclass(frozen=True)
class Result:
    conclusion: Conclusion
    title: str
    summary: Sequence[str]  # blocks of Markdown
    details: Sequence[str] = ()
    annotations: Sequence[Annotation] = ()
    can_be_applied: bool = False


def stopped(reason: str) -> Result:
    return Result("cancelled", "Stopped", [md.text(reason)])


def not_fetched(reason: str) -> Result:
    return Result("neutral", "The commit could not be checked", [md.text(reason)])


def nothing_to_run(reason: str, found: Findings) -> Result:
    return _static("neutral", "Nothing to run", [md.text(reason), _HOW_TO_SET_AN_ENTRY], found)


def awaiting_approval(found: Findings) -> Result:
    why = (
        "This code comes from a fork, by someone without write access, so it has not been run. "
        "A maintainer who has read it can comment `/gradmend run`. That holds for this commit alone."
    )
    return _static("action_required", "Waiting for /gradmend run", [why], found)


def judged(outcomes: Sequence[Outcome], offer: Offer | None, remarks: Sequence[str], found: Findings | None) -> Result:
    """`found` is for when no run got far enough to tell anything."""
    summary = [md.bullets("Entries", map(verdict_line, outcomes)), *map(md.text, remarks)]
    reports = [outcome.report for outcome in outcomes if outcome.report]
    if offer:
        summary = with_diff([*summary, *offer_blocks(offer), HOW_TO_APPLY], offer.patch)
    else:
        summary += dict.fromkeys(caveats_of(report) for report in reports if report.succeeded)
    if found:
        summary += findings_blocks(found)
    details = [block for outcome in outcomes for block in evidence_of(outcome)]
    annotations = annotations_of(outcomes, found.findings if found else ())
    conclusion, title = _conclusion(outcomes, offer)
    return Result(conclusion, title, summary, details, annotations, can_be_applied=offer is not None)


def _conclusion(outcomes: Sequence[Outcome], offer: Offer | None) -> tuple[Conclusion, str]:
    if offer:
        return "failure", "A verified fix is ready"
    if any(outcome.patch or (outcome.report and outcome.report.hazards) for outcome in outcomes):
        return "failure", "A fault was found, and there is no fix to offer"
    if all(outcome.report and outcome.report.verdict == "clean" for outcome in outcomes):
        return "success", "Clean: it trains, and needs no edit"
    return "neutral", "The run could not decide"


def _static(conclusion: Conclusion, title: str, summary: list[str], found: Findings) -> Result:
    count = len(found.findings)
    title += f"; {count} static finding{'s' * (count > 1)}" if count else ""
    return Result(conclusion, title, summary + findings_blocks(found), annotations=annotations_of((), found.findings))
