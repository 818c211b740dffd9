"""`gradmend worker`."""

from __future__ import annotations

import typer

from service.cli.refusal import refusing
from service.cli.serve import NoSandbox


def worker(no_sandbox: NoSandbox = False) -> None:
    """Run the jobs from GRADMEND_BROKER_URL for the service at GRADMEND_SERVICE_URL."""
    # Imported late, so that `gradmend --help` is quick.
    from service.settings import StartupError
    from service.startup import run_worker

    with refusing("worker", StartupError):
        status = run_worker(sandboxed=not no_sandbox)
    raise typer.Exit(status)
