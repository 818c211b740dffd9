"""What every front door works with."""

from __future__ import annotations

import threading
from dataclasses import dataclass, field

from sqlalchemy import Engine

from service.dispatcher import Dispatcher
from service.settings import Settings
from service.store.blobs import BlobStore
from service.store.jobs import JobStore
from service.store.leases import Leases
from worker.limits import Limits


@dataclass(frozen=True)
class Backend:
    settings: Settings
    limits: Limits
    database: Engine
    blobs: BlobStore
    jobs: JobStore
    leases: Leases
    dispatcher: Dispatcher
    closing: threading.Event = field(default_factory=threading.Event)  # tells waiting requests to answer now
