"""`gradmend keys`: run where the service's database can be reached."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

from service.cli.refusal import refusing
from service.cli.serve import DataDir

if TYPE_CHECKING:
    from pathlib import Path

    from service.store.keys import Keys

keys = typer.Typer(help="Make, list and revoke the service's API keys.", no_args_is_help=True)

_MAX_NAME_CHARACTERS = 100


@keys.command()
def create(
    name: Annotated[str, typer.Argument(help="Who or what it is for.")] = "unnamed",
    inherit: Annotated[str | None, typer.Option(metavar="ID", help="Take over the jobs of this key.")] = None,
    data: DataDir = None,
) -> None:
    """Print a new key on stdout. It is shown only this once."""
    if not (name.strip() and name.isprintable() and len(name) <= _MAX_NAME_CHARACTERS):
        raise typer.BadParameter(f"Give 1 to {_MAX_NAME_CHARACTERS} printable characters.", param_hint="NAME")
    with _opened(data) as store:
        is_first = not store.exist()
        key, secret = store.create(name, inherit=inherit)
    typer.echo(f"Made key {key.id} for {name}. Keep it now: only its hash is stored.", err=True)
    if is_first:
        typer.echo("The service needs a key from now on. This first one owns all earlier jobs.", err=True)
    typer.echo(secret)


@keys.command("list")
def list_keys(data: DataDir = None) -> None:
    """Print each key's id, date, state and name, oldest first."""
    with _opened(data) as store:
        found = store.all()
    for key in found:
        typer.echo(f"{key.id}  {key.created_at:%Y-%m-%d}  {'revoked' if key.revoked_at else 'live':7}  {key.name}")
    if not found:
        typer.echo("There are no keys, so the service answers on loopback only.", err=True)


@keys.command()
def revoke(key_id: Annotated[str, typer.Argument(metavar="ID")], data: DataDir = None) -> None:
    """Refuse a key from the next request on. Its jobs stay, for `keys create --inherit`."""
    with _opened(data) as store:
        store.revoke(key_id)
    typer.echo(f"Revoked key {key_id}.", err=True)


@contextmanager
def _opened(data_dir: Path | None) -> Iterator[Keys]:
    # Imported late, so that `gradmend --help` is quick.
    from service.settings import StartupError, read_settings
    from service.store.database import open_database
    from service.store.keys import Keys, NoSuchKey

    with refusing("keys", StartupError, NoSuchKey):
        database = open_database(read_settings(data_dir)[0])
        try:
            yield Keys(database)
        finally:
            database.dispose()
