"""The service's settings. Each is an environment variable, such as GRADMEND_LEASE_SECONDS."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Literal

from pydantic import Field, HttpUrl, PositiveInt

from worker.limits import Limits
from worker.settings import EnvironmentSettings


class StartupError(Exception):
    """The service or a worker cannot start. The message says why, and what to do."""


def _default_data_dir() -> Path:
    return Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share", "gradmend")


class Settings(EnvironmentSettings):
    data_dir: Path = Field(default_factory=_default_data_dir)
    database_url: str | None = Field(None, repr=False)  # unset: SQLite in `data_dir`
    broker_url: str | None = Field(None, repr=False)  # unset: `serve` runs the jobs itself
    service_url: HttpUrl | None = None  # where `gradmend worker` finds the service
    public_url: HttpUrl | None = None  # where browsers find it, for links to it
    lease_seconds: float = Field(30, gt=0, le=86_400)
    max_attempts: PositiveInt = 3
    concurrency: PositiveInt = 1
    log_format: Literal["text", "json"] = "text"

    first_key_file: Path | None = None
    requests_per_minute: PositiveInt = 12_000  # this and the next two: for each owner
    submissions_per_minute: PositiveInt = 120
    queued_jobs: PositiveInt = 100

    retention_days: float | None = Field(None, gt=0, le=36_500)  # unset: a job is kept until it is erased
    sweep_seconds: float = Field(600, gt=0, le=86_400)


def read_settings(data_dir: Path | None = None) -> tuple[Settings, Limits]:
    given = {"data_dir": data_dir} if data_dir else {}
    return Settings.read(StartupError, **given), Limits.read(StartupError)
