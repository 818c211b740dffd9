"""A check's marks on source lines. GitHub shows their text as it is, without Markdown."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from service.causes import ROLES
from service.github.markdown import plain
from service.github.outcomes import Outcome
from service.github.static import Finding
from worker.report import Place, Report

Annotation = dict[str, Any]

_MOST_ANNOTATIONS = 300
_LONGEST_TITLE = 255


def annotations_of(outcomes: Sequence[Outcome], findings: Sequence[Finding]) -> list[Annotation]:
    """Always in the same order, so that sending can go on where it broke off."""
    marks = [mark for outcome in outcomes if outcome.report for mark in _of_report(outcome.report)]
    marks += _of_findings(findings)
    unique = {tuple(mark.items()): mark for mark in marks if not mark["path"].startswith("/")}
    return list(unique.values())[:_MOST_ANNOTATIONS]


def _of_report(report: Report) -> Iterator[Annotation]:
    for hazard in report.hazards:
        places = (hazard.saved, hazard.written, hazard.needed)
        for place, level, role in zip(places, ("notice", "failure", "notice"), ROLES[hazard.kind], strict=True):
            if place:
                yield _annotation(place, level, f"{hazard.kind}: {role}", hazard.explanation)
    if report.verdict == "verified":
        for edit in report.edits:
            yield _annotation(edit.place, "warning", f"{edit.rule}: edited here ({edit.fidelity})", edit.explanation)


def _of_findings(findings: Iterable[Finding]) -> Iterator[Annotation]:
    for each in findings:
        level = "notice" if each.effect == "tidy" else "warning"
        yield _annotation(each, level, f"{each.rule} ({each.effect})", f"{each.message} {each.advice}")


def _annotation(place: Place, level: str, title: str, message: str) -> Annotation:
    first = max(place.line, 1)
    span = {"start_line": first, "end_line": max(place.end_line, first)}
    if place.cell is not None:  # GitHub counts the lines of a notebook's JSON
        title, span = f"Cell {place.cell}, line {place.line}: {title}", {"start_line": 1, "end_line": 1}
    elif place.line == place.end_line and 0 < place.column < place.end_column:
        span |= {"start_column": place.column, "end_column": place.end_column - 1}
    words = {"title": plain(title, _LONGEST_TITLE), "message": plain(message) or title}
    return {"path": place.path, "annotation_level": level, **span, **words}
