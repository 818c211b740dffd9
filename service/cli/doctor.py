"""`gradmend doctor`."""

from __future__ import annotations

import typer

from service.cli.serve import DataDir


def doctor(data: DataDir = None) -> None:
    """Say what this machine lacks to run or serve jobs, and how to get it. Changes nothing."""
    from service.doctor import examine  # late, so that `gradmend --help` is quick

    findings = examine(data)
    for part, finding in findings.items():
        typer.echo(f"{finding.status:8}{part:10}{finding.detail}")
    raise typer.Exit(any(finding.status == "MISSING" for finding in findings.values()))
