"""What every front door works with."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Engine

from service.dispatcher import Dispatcher
from service.endings import Endings
from service.settings import Settings
from service.store.blobs import BlobStore, DatabaseBlobStore
from service.store.jobs import JobStore
from service.store.keys import Keys
from service.store.leases import Leases
from service.store.quotas import Quotas
from service.store.retention import erase_old_jobs, erase_orphan_uploads
from service.sweeper import Sweeper
from worker.celery_app import JobQueue
from worker.limits import Limits


@dataclass(frozen=True)
class Backend:
    settings: Settings
    limits: Limits
    database: Engine
    blobs: BlobStore
    jobs: JobStore
    leases: Leases
    keys: Keys
    quotas: Quotas
    dispatcher: Dispatcher
    sweeper: Sweeper
    endings: Endings = field(default_factory=Endings)
    closing: threading.Event = field(default_factory=threading.Event)  # tells waiting requests to answer now


def make_backend(settings: Settings, limits: Limits, database: Engine, queue: JobQueue) -> Backend:
    """Starts no thread."""
    blobs, keys, sweeper = DatabaseBlobStore(database), Keys(database), Sweeper(settings.sweep_seconds)
    quotas = Quotas(database, settings.submissions_per_minute, settings.queued_jobs)
    jobs = JobStore(database, blobs, quotas)
    leases = Leases(database, settings.lease_seconds, settings.max_attempts)
    dispatcher = Dispatcher(leases, queue, settings.lease_seconds)
    backend = Backend(settings, limits, database, blobs, jobs, leases, keys, quotas, dispatcher, sweeper)

    sweeper.add(keys.adopt_ownerless_jobs)
    sweeper.add(quotas.forget_old_counts)
    sweeper.add(partial(erase_orphan_uploads, database, blobs))
    if settings.retention_days:
        sweeper.add(partial(erase_old_jobs, database, jobs, settings.retention_days, backend.closing))
    return backend
