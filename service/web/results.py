"""A finished job's result, from its report and its stored upload."""

from __future__ import annotations

import functools
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlalchemy import select
from sqlalchemy.orm import Session, undefer

from rewriter.sources import Sources
from service.api.dependencies import NO_SUCH_JOB
from service.api.problems import ApiError
from service.backend import Backend
from service.store.tables import JobRow
from service.web.view.downloads import Download, repaired_files
from service.web.view.result import Result, result_of
from worker.intake import open_project
from worker.report import Report
from worker.task_spec import InputRefused

_RESULTS_CACHED = 32
_UNPACKED_AT_ONCE = 2


class Results:
    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._unpacking = threading.Semaphore(_UNPACKED_AT_ONCE)
        # A report never changes, and unpacking a large upload takes seconds.
        self.of = functools.lru_cache(_RESULTS_CACHED)(self._result)

    def given(self, job_id: str) -> JobRow:
        """The job with the patch and the traceback that it was given, which are not loaded otherwise."""
        query = select(JobRow).filter_by(id=job_id).options(undefer(JobRow.patch), undefer(JobRow.traceback))
        with Session(self._backend.database) as session:
            if job := session.scalar(query):
                return job
        raise ApiError(*NO_SUCH_JOB)

    def repaired_files(self, job: JobRow, report: Report) -> Download | None:
        with self._sources(job) as sources:
            return repaired_files(report, sources)

    def _result(self, job_id: str) -> Result:
        job = self._backend.jobs.get(job_id)
        if job is None or (report := job.report) is None:
            raise ApiError(*NO_SUCH_JOB)
        with self._sources(job) as sources:
            return result_of(report, sources)

    @contextmanager
    def _sources(self, job: JobRow) -> Iterator[Sources]:
        with self._unpacking, tempfile.TemporaryDirectory(prefix="gradmend-page-") as scratch:
            folder = Path(scratch, "upload")
            folder.mkdir()
            upload = self._backend.jobs.save_upload(job, folder)
            try:
                root = open_project(upload, Path(scratch), self._backend.limits).root
            except InputRefused:  # the limits are lower than they were: the report is shown without its sources
                root = folder
            yield Sources(root)
