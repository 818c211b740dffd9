"""`gradmend github`."""

from __future__ import annotations

from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

import typer

from service.cli.refusal import refusing

github = typer.Typer(help="Set up the GitHub App.", no_args_is_help=True)


@github.command()
def setup(
    url: Annotated[str, typer.Argument(help="Where GitHub reaches the service, such as https://gradmend.example.com.")],
    org: Annotated[str | None, typer.Option(help="The organization that will own the App.", show_default="you")] = None,
    name: Annotated[str, typer.Option(help="The App's name, which no other App on GitHub may have.")] = "gradmend",
    public: Annotated[bool, typer.Option("--public", help="Let other accounts install it.")] = False,
    into: Annotated[Path, typer.Option(metavar="DIR", help="Where its key and settings go.")] = Path("github-app"),
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of the set-up page; 0 takes a free one.")] = 0,
) -> None:
    """Register a GitHub App for this service, in your browser, and save its settings."""
    if urlsplit(url).scheme not in ("http", "https") or not urlsplit(url).netloc:
        raise typer.BadParameter("Give a whole address, starting with https://.", param_hint="URL")

    # Imported late, so that `gradmend --help` is quick.
    from service.github.manifest import SETTINGS_FILE, Registration, SetupServer
    from service.github.settings import read_settings
    from service.settings import StartupError

    with refusing("github setup", StartupError):
        api_url = str(read_settings().github_api_url).rstrip("/")
        with SetupServer(Registration(name, url, api_url, org, public, into), port) as server:
            typer.echo(f"Open {server.url} in your browser.", err=True)
            link = server.wait_for_registration()
    typer.echo(f"Start `gradmend serve` with the variables in {into / SETTINGS_FILE}, then install the App: {link}")
