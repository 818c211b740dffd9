"""The result page as one file that needs no server: for `--html`."""

from __future__ import annotations

from rewriter.diffs import apply_patch
from rewriter.sources import Sources
from service.web.rendering import render
from service.web.view.downloads import bundle_of
from service.web.view.result import result_of
from worker.report import Report


def render_report(report: Report, sources: Sources) -> str:
    """`sources` is the project as it was before the patch."""
    result = result_of(report, sources)
    bundle = bundle_of(apply_patch(sources.root, report.patch_bytes())) if result.repaired_files else None
    return render("standalone.html", result=result, bundle=bundle)
