"""The result page as one file that needs no server: for `--html`."""

from __future__ import annotations

from rewriter.sources import Sources
from service.web.rendering import render
from service.web.view.downloads import repaired_files
from service.web.view.result import result_of
from worker.report import Report


def render_report(report: Report, sources: Sources) -> str:
    """`sources` is the project as it was before the patch."""
    return render("standalone.html", result=result_of(report, sources), bundle=repaired_files(report, sources))
