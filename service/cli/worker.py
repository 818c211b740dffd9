"""`gradmend worker`."""

from __future__ import annotations

from typing import Annotated

import typer

from service.cli.refusal import refusing


def worker(
    no_sandbox: Annotated[bool, typer.Option("--no-sandbox", help="Run uploaded code without bubblewrap.")] = False,
) -> None:
    """Run the jobs from GRADMEND_BROKER_URL for the service at GRADMEND_SERVICE_URL."""
    # Imported late, so that `gradmend --help` is quick.
    from service.settings import StartupError
    from service.startup import run_worker

    with refusing("worker", StartupError):
        status = run_worker(sandboxed=not no_sandbox)
    raise typer.Exit(status)
