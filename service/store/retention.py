"""What the sweeper removes from the job store."""

from __future__ import annotations

import logging
import threading
from datetime import timedelta

from sqlalchemy import Engine, select

from service.store.blobs import BlobStore
from service.store.jobs import UPLOADS, JobStore
from service.store.tables import JobRow, now

log = logging.getLogger(__name__)

_LONGEST_UPLOAD = timedelta(hours=1)  # from storing an upload's first chunk to storing its job


def erase_old_jobs(database: Engine, jobs: JobStore, days: float, stop: threading.Event) -> None:
    with database.connect() as connection:
        old = connection.scalars(select(JobRow.id).where(JobRow.finished_at < now() - timedelta(days=days))).all()
    for job_id in old:
        if stop.is_set():
            return
        jobs.erase(job_id)
        log.info("job %s: erased after %g days", job_id, days)


def erase_orphan_uploads(database: Engine, blobs: BlobStore) -> None:
    """A service that dies between storing an upload and storing its job leaves one behind."""
    stored = set(blobs.keys(UPLOADS, before=now() - _LONGEST_UPLOAD))
    with database.connect() as connection:
        orphans = stored.difference(connection.scalars(select(JobRow.upload_key)))
    for key in orphans:
        blobs.delete(key)
        log.info("Erased %s, which belongs to no job", key)
