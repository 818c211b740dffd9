"""What a result offers to save."""

from __future__ import annotations

import base64
import io
import zipfile
from dataclasses import dataclass
from pathlib import PurePosixPath

from rewriter.diffs import PatchError, apply_patch
from rewriter.sources import Sources
from service.web.view.text import showable
from worker.report import Report


@dataclass(frozen=True)
class Download:
    name: str
    content: bytes

    @property
    def data_url(self) -> str:
        return f"data:application/octet-stream;base64,{base64.b64encode(self.content).decode()}"


def patch_of(report: Report) -> Download | None:
    """The verified patch, or else an unproven one under a name that says so. Never one that was rejected."""
    if report.patch:
        return Download("gradmend.patch", report.patch_bytes())
    if report.verdict == "unverified" and report.candidate and "\ufffd" not in report.candidate:
        return Download("unverified.patch", report.candidate.encode())
    return None


def repaired_files(report: Report, sources: Sources) -> Download | None:
    """What a verified patch changes: one file as it is, or several as a zip that unpacks over the project."""
    try:
        files = apply_patch(sources.root, report.patch_bytes())
    except PatchError:
        return None
    written = {showable(path): content for path, content in files.items() if content is not None}
    if len(written) <= 1:
        return next((Download(PurePosixPath(path).name, content) for path, content in written.items()), None)
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as members:
        for path, content in written.items():
            members.writestr(path, content)
    return Download("repaired-files.zip", archive.getvalue())
