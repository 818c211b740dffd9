"""The caps on one job. Each is also an environment variable, such as GRADMEND_JOB_SECONDS."""

from __future__ import annotations

from pydantic import PositiveFloat, PositiveInt

from worker.settings import EnvironmentSettings


class Limits(EnvironmentSettings):
    upload_mb: PositiveInt = 200
    unpacked_mb: PositiveInt = 1024
    files: PositiveInt = 50_000

    job_seconds: PositiveFloat = 600
    run_seconds: PositiveFloat = 90
    run_updates: PositiveInt = 200
    memory_mb: PositiveInt = 8192
    processes: PositiveInt = 64
    disk_mb: PositiveInt = 4096
    output_mb: PositiveInt = 64
    threads: PositiveInt = 1
    lanes: PositiveInt = 2
