"""`gradmend check`: its options."""

from __future__ import annotations

import gc
from pathlib import Path
from typing import Annotated, Literal

import typer

from service.cli.refusal import refusing


def check(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Scripts, notebooks or folders.")],
    fix: Annotated[bool, typer.Option("--fix", help="Make the edits that the source alone decides.")] = False,
    output_format: Annotated[Literal["text", "json", "sarif"], typer.Option("--format")] = "text",
    select: Annotated[
        list[str] | None,
        typer.Option(metavar="RULES", help="Only these: ids, or error, silent, tidy or suspect, parted by commas."),
    ] = None,
    ignore: Annotated[list[str] | None, typer.Option(metavar="RULES", help="All but these.")] = None,
    from_torch: Annotated[
        str | None, typer.Option(metavar="VERSION", help="The torch that the code was written for, such as 1.4.")
    ] = None,
) -> None:
    """Find legacy PyTorch idioms and likely autograd hazards, without running anything."""
    # Syntax trees are many small objects that live to the end, and collecting among them frees nothing.
    gc.set_threshold(200_000)

    from service.check.formats import FORMATS
    from service.check.run import check_paths
    from service.check.settings import Settings, UsageError

    with refusing("check", UsageError):
        result = check_paths(paths, Settings.given(select, ignore, from_torch), fix=fix)
    typer.echo(FORMATS[output_format](result).encode(errors="backslashreplace"))
    gc.freeze()  # spares the collection at exit
    raise typer.Exit(1 if result.findings else 0)
