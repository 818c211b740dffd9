"""What `gradmend doctor` looks at. The settings say whether this machine serves, works or does both."""

from __future__ import annotations

from contextlib import closing
from importlib import metadata
from pathlib import Path
from typing import Literal, NamedTuple

import httpx
from alembic.migration import MigrationContext
from sqlalchemy.exc import SQLAlchemyError

from service.settings import Settings, StartupError, read_settings
from service.store.database import cause_of, connect, revisions, sqlite_file
from worker import service_client
from worker.celery_app import BrokerUnavailable, JobQueue
from worker.gpus import GpusUnusable, find_gpus
from worker.roster import CPU, GPU
from worker.sandbox import sandbox_problem
from worker.sandbox.equipment import Offer
from worker.task_spec import InputRefused


class Finding(NamedTuple):
    status: Literal["ok", "note", "MISSING"]
    detail: str


def examine(data_dir: Path | None) -> dict[str, Finding]:
    try:
        settings, _ = read_settings(data_dir)
    except StartupError as error:
        return {"settings": Finding("MISSING", str(error))}
    is_worker = bool(settings.broker_url and settings.service_url)
    findings = {
        "sandbox": _sandbox(is_needed=is_worker or not settings.broker_url),
        "torch": _torch(),
        "Pythons": _pythons(),
        "GPU": _gpus(),
    }
    findings["broker"] = _broker(settings.broker_url)
    if settings.database_url or not is_worker:
        findings["database"] = _database(settings)
    if settings.service_url:
        findings["service"] = _service(str(settings.service_url))
    return findings


def _sandbox(is_needed: bool) -> Finding:
    if (problem := sandbox_problem()) is None:
        return Finding("ok", "bubblewrap works.")
    return Finding("MISSING", f"{problem}.") if is_needed else Finding("note", f"Only workers need it: {problem}.")


def _torch() -> Finding:
    try:
        return Finding("ok", metadata.version("torch"))
    except metadata.PackageNotFoundError:
        return Finding("MISSING", "It is not installed in this Python: pip install torch")


def _pythons() -> Finding:
    try:
        offer = Offer.read(StartupError)
        pythons = {name: offer.python(name) for name in ("default", *offer.environments)}
    except StartupError as error:
        return Finding("MISSING", str(error))
    except InputRefused as refusal:
        return Finding("MISSING", f"GRADMEND_ENVIRONMENTS: {refusal}")
    return Finding("ok", ", ".join(f"{name} at {python.executable}" for name, python in pythons.items()))


def _gpus() -> Finding:
    try:
        gpus = find_gpus()
    except GpusUnusable as error:
        return Finding("note", f"Jobs run on the CPU, since {error}")
    if not gpus:
        advice = "A GPU needs NVIDIA's driver with nvidia-smi, and CUDA_VISIBLE_DEVICES unset or naming it."
        return Finding("note", f"None, so jobs run on the CPU. {advice}")
    names = ", ".join(f"{gpu.name} at /dev/nvidia{gpu.minor}" for gpu in gpus)
    if _torch().detail.endswith("+cpu"):
        return Finding(
            "MISSING", f"This torch cannot use {names}. Install a CUDA build, or set CUDA_VISIBLE_DEVICES=''."
        )
    return Finding("ok", names)


def _broker(url: str | None) -> Finding:
    if not url:
        return Finding("ok", "None is set, so `gradmend serve` runs the jobs. For workers, set GRADMEND_BROKER_URL.")
    try:
        with closing(JobQueue(url)) as queue:
            queue.check()
            slots = queue.call_roll().slots
    except BrokerUnavailable as error:
        return Finding("MISSING", f"{error} Start Redis, or correct GRADMEND_BROKER_URL.")
    if slots is None:
        return Finding("note", "It answers, but only with redis:// or rediss:// can gradmend tell which workers live.")
    if not slots:
        return Finding("note", "It answers, but no worker is running. Start one: gradmend worker")
    return Finding(
        "ok", f"It answers. Jobs that its workers run at a time: {slots[CPU]} on CPUs, {slots[GPU]} on GPUs."
    )


def _database(settings: Settings) -> Finding:
    if not settings.database_url and not sqlite_file(settings.data_dir).exists():
        return Finding("ok", f"None yet. `gradmend serve` makes one in {settings.data_dir}.")
    try:
        database = connect(settings)
        try:
            with database.connect() as connection:
                revision = MigrationContext.configure(connection).get_current_revision()
        finally:
            database.dispose()
    except (StartupError, SQLAlchemyError, OSError, ImportError, ValueError) as error:
        return Finding("MISSING", f"{cause_of(error)}\nStart the database, or correct GRADMEND_DATABASE_URL.")
    known = revisions()
    if revision == known[0]:
        return Finding("ok", f"{database.dialect.name}, up to date.")
    if revision is None or revision in known:
        return Finding("note", f"{database.dialect.name}; the next `gradmend serve` migrates it.")
    return Finding("MISSING", "It was written by a newer gradmend. Upgrade this one.")


def _service(url: str) -> Finding:
    try:
        with service_client.connect(url) as http:
            http.get("/healthz").raise_for_status()
    except httpx.HTTPError as error:
        return Finding("MISSING", f"{error}. Start `gradmend serve`, or correct GRADMEND_SERVICE_URL.")
    return Finding("ok", "It answers.")
