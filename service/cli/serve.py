"""`gradmend serve`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated

import typer

from service.cli.refusal import refusing

DataDir = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="Where the job database is kept.", show_default="~/.local/share/gradmend"),
]
NoSandbox = Annotated[bool, typer.Option("--no-sandbox", help="Run uploaded code without bubblewrap.")]


def serve(
    host: Annotated[
        str, typer.Option(help="The address to listen on: loopback, until an API key exists.")
    ] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes a free one.")] = 8000,
    data: DataDir = None,
    no_sandbox: NoSandbox = False,
) -> None:
    """Serve the web form and the REST API. Without GRADMEND_BROKER_URL, it also runs the jobs."""
    # Imported late, so that `gradmend --help` is quick.
    from service.settings import StartupError
    from service.startup import run_service

    with refusing("serve", StartupError):
        run_service(host, port, data, sandboxed=not no_sandbox)
