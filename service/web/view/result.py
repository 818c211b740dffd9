"""Everything that the result page shows."""

from __future__ import annotations

from dataclasses import dataclass

from rewriter.sources import Sources
from service.web.view.causes import Cause, causes_of
from service.web.view.charts import Chart, line_chart
from service.web.view.diff import Diff, diff_of
from service.web.view.downloads import Download, patch_of
from service.web.view.text import counted
from worker.report import Alternative, LossCurve, ReasonCode, Report

_CURVES_SHOWN = 12


@dataclass(frozen=True)
class Result:
    report: Report
    headline: str
    summary: str
    causes: list[Cause]
    diff: Diff | None
    patch: Download | None
    alternatives: list[tuple[Alternative, Diff | None]]
    charts: list[Chart]
    curves_left_out: int

    @property
    def copyable_patch(self) -> str | None:
        """None unless the clipboard can carry its exact bytes."""
        return self.patch.content.decode() if self.patch and not self.report.patch_base64 else None


def result_of(report: Report, sources: Sources) -> Result:
    patch = report.patch_bytes() or report.candidate.encode(errors="replace")
    # The edits of a given patch that did not pass are neither exact nor intended, and come with no reason.
    edits = [edit for edit in report.edits if report.patch or edit.rule != "given"]
    diff = diff_of(patch, sources, edits) if patch else None
    causes = causes_of(report.hazards, sources)
    charts = [chart for curve in report.losses[:_CURVES_SHOWN] if (chart := _chart(curve))]
    return Result(
        report=report,
        headline=_headline(report),
        summary=report.reason or _summary(report, len(causes), diff),
        causes=causes,
        diff=diff,
        patch=patch_of(report),
        alternatives=[(each, _alternative_diff(each, sources)) for each in report.alternatives],
        charts=charts,
        curves_left_out=len(report.losses[_CURVES_SHOWN:]),
    )


def _alternative_diff(alternative: Alternative, sources: Sources) -> Diff | None:
    return diff_of(alternative.patch.encode(errors="replace"), sources) if alternative.patch else None


def _chart(curve: LossCurve) -> Chart | None:
    return line_chart(
        curve.label, "Backward pass", [(at * curve.stride + 1, value) for at, value in enumerate(curve.values)]
    )


def _headline(report: Report) -> str:
    if report.verdict == "verified":
        return "The patch is verified: your code trains, with the right gradients."
    if report.verdict == "clean":
        return "Your code trains as it is, and needs no edit."
    if report.verdict == "rejected":
        return "This patch is wrong. Do not apply it."
    if report.reason_code == ReasonCode.CHOICE_NEEDED:
        return "There is more than one repair, and only you know which you meant."
    if report.candidate:
        return "There is a patch, but it could not be verified."
    return "No patch was found." if report.verdict == "failed" else "The evidence falls short of a verdict."


def _summary(report: Report, causes: int, diff: Diff | None) -> str:
    if not report.edits or diff is None:
        return ""
    found = f"Found {counted(causes, 'cause')}. " if causes else ""
    size = f"{counted(len(report.edits), 'edit')} in {counted(diff.files_written or 1, 'file')}"
    intended = sum(edit.fidelity == "intended" for edit in report.edits)
    if not intended:
        return f"{found}The patch makes {size}, and keeps the mathematics as you wrote it."
    which = "It changes" if len(report.edits) == 1 else "One changes" if intended == 1 else f"{intended} change"
    return f"{found}The patch makes {size}. {which} the mathematics on purpose, so read why before you apply it."
