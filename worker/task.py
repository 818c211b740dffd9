"""The one task: claim a job, run the engine on it, post the report. Safe to deliver twice."""

from __future__ import annotations

import logging
import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from queue import SimpleQueue
from typing import Protocol

from worker.intake import open_project
from worker.lease import LeaseKeeper
from worker.limits import Limits
from worker.protocol import Assignment
from worker.report import ReasonCode, Report
from worker.roster import CPU, GPU
from worker.service_client import JobClient, LeaseLost, RequestRefused, ServiceUnavailable, connect
from worker.task_spec import Cancelled, Device, InputRefused, ProgressListener, TaskSpec

log = logging.getLogger(__name__)


class Engine(Protocol):
    def __call__(
        self,
        project: Path,
        spec: TaskSpec,
        *,
        gpu: str | None,
        on_progress: ProgressListener,
        cancelled: Callable[[], bool],
    ) -> Report: ...


class JobRunner:
    """Runs jobs for one service. Up to `slots` threads may share it: one for each GPU, else `concurrency`."""

    def __init__(
        self,
        service_url: str,
        engine: Engine,
        limits: Limits,
        *,
        gpus: Sequence[str] = (),
        concurrency: int = 1,
    ) -> None:
        self.queue, self.slots = (GPU, len(gpus)) if gpus else (CPU, concurrency)
        self.stopping = threading.Event()  # running jobs then stop and go back to the queue, and no more are taken
        self._idle_gpus: SimpleQueue[str] = SimpleQueue()
        for gpu in gpus:
            self._idle_gpus.put(gpu)
        self._http = connect(service_url)
        self._engine = engine
        self._limits = limits

    def close(self) -> None:
        self._http.close()

    def run(self, job_id: str, token: str) -> None:
        if self.stopping.is_set():
            return
        client = JobClient(self._http, job_id, token, self.stopping)
        try:
            assignment = client.claim()
            log.info("job %s: started", job_id)
            with LeaseKeeper(client, assignment.lease_seconds) as lease:
                report = self._mend(client, assignment, lease)
            # A signal to the whole process group also hits the script, which then only seems to have failed.
            if report is None or (self.stopping.is_set() and not report.succeeded):
                log.info("job %s: stopped", job_id)
                client.release()
            else:
                self._deliver(client, report)
        except LeaseLost:
            log.debug("job %s: not this worker's to run", job_id)
        except (ServiceUnavailable, RequestRefused) as error:
            log.error("job %s: left for the service to send again: %s", job_id, error)

    def _mend(self, client: JobClient, assignment: Assignment, lease: LeaseKeeper) -> Report | None:
        """None if the run was stopped."""
        try:
            with (
                tempfile.TemporaryDirectory(prefix="gradmend-job-", ignore_cleanup_errors=True) as scratch,
                self._gpu_for(assignment.device) as gpu,
            ):
                upload = Path(scratch, "upload", assignment.filename)
                upload.parent.mkdir()
                client.download(upload)
                return self._engine(
                    open_project(upload, Path(scratch), self._limits).root,
                    assignment.spec(),
                    gpu=gpu,
                    on_progress=lease.add_progress,
                    cancelled=lambda: lease.lost.is_set() or self.stopping.is_set(),
                )
        except Cancelled:
            return None
        except (LeaseLost, ServiceUnavailable):
            raise
        except InputRefused as refusal:  # the service accepted it, so this worker's limits may be lower
            over_limit = refusal.code in ("too_large", "too_many_files")
            code = ReasonCode.LIMIT_EXCEEDED if over_limit else ReasonCode.SCRIPT_ERROR
            return Report(verdict="failed", reason_code=code, reason=str(refusal), entry=assignment.entry)
        except Exception:
            log.exception("job %s: the engine failed", client.job_id)
            return _internal_error(client.job_id, assignment.entry)

    @contextmanager
    def _gpu_for(self, device: Device) -> Iterator[str | None]:
        gpu = self._idle_gpus.get() if self.queue == GPU and device != "cpu" else None
        try:
            yield gpu
        finally:
            if gpu is not None:
                self._idle_gpus.put(gpu)

    def _deliver(self, client: JobClient, report: Report) -> None:
        try:
            client.finish(report)
        except (RequestRefused, ValueError):  # too large, or not serialisable: another run would end alike
            log.exception("job %s: the report cannot be delivered", client.job_id)
            report = _internal_error(client.job_id, report.entry)
            client.finish(report)
        log.info("job %s: %s", client.job_id, report.verdict)


def _internal_error(job_id: str, entry: str) -> Report:
    reason = f"gradmend itself failed. The worker's log has the details under job {job_id}; please report them."
    return Report(verdict="failed", reason_code=ReasonCode.INTERNAL_ERROR, reason=reason, entry=entry)
