"""The findings of `gradmend check`, from a process of its own: a hostile file can end that one, and no more."""

from __future__ import annotations

import json
import os
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from pydantic import BaseModel

from service.github.snapshot import SOURCE_SUFFIXES
from worker.intake.discovery import python_files
from worker.report import Place

_MOST_SECONDS = 120
_CHILD = Path(__file__).with_name("static_child.py")


class Finding(Place):
    rule: str
    effect: str
    message: str
    advice: str


class Findings(BaseModel):
    findings: list[Finding] = []
    failure: str | None = None


def static_findings(root: Path, paths: Sequence[str] | None) -> Findings:
    """In the given files, or with None in all."""
    files = python_files(root, SOURCE_SUFFIXES)
    request = {"root": str(root), "files": files if paths is None else sorted(set(files) & set(paths))}
    # It gets none of the service's secrets, and the repository is never where it looks for modules.
    environment = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, [str(_CHILD.parents[2]), *sys.path]))}
    try:
        done = subprocess.run(
            [sys.executable, "-P", _CHILD],
            input=json.dumps(request).encode(),
            env=environment,
            capture_output=True,
            timeout=_MOST_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return Findings(failure=f"It took more than {_MOST_SECONDS} s.")
    if done.returncode:
        return Findings(failure="A file is too large or too deeply nested to read.")
    return Findings.model_validate(json.loads(done.stdout))
