"""The list of commands."""

from __future__ import annotations

import typer

from service.cli.check import check
from service.cli.doctor import doctor
from service.cli.github import github
from service.cli.keys import keys
from service.cli.mend import fix, verify
from service.cli.serve import serve
from service.cli.worker import worker

app = typer.Typer(
    help="Repairs PyTorch training code, and returns a patch only with evidence that it trains right.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
for command in (fix, verify, check, serve, worker, doctor):
    app.command()(command)
app.add_typer(keys, name="keys")
app.add_typer(github, name="github")
