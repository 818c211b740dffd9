"""How a command says that it cannot start."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

import typer


@contextmanager
def refusing(command: str, *errors: type[Exception]) -> Iterator[None]:
    """Any of `errors` ends the command with its message, and the exit status 2."""
    try:
        yield
    except errors as error:
        typer.echo(f"gradmend {command}: {error}", err=True)
        raise typer.Exit(2) from error
