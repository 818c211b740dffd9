"""Runs a project's own generator of data, once in a sandbox, and keeps the files that it adds."""

from __future__ import annotations

import contextlib
import shlex
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

SECONDS = 45

# Seeded, since each lane makes the files for itself and all must get the same.
_LAUNCH = """
import importlib.util, os, random, runpy, sys
random.seed(0)
if importlib.util.find_spec("numpy"):
    importlib.import_module("numpy.random").seed(0)
sys.argv.pop(0)
if b"torch" in open(sys.argv[0], "rb").read():
    importlib.import_module("torch").manual_seed(0)
sys.path.insert(0, os.path.dirname(os.path.abspath(sys.argv[0])))
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def files(command: str, project: Path, cache: Path) -> dict[Path, Path]:
    """Each file's place in the project, and its kept copy. `command` is a folder, a script and its arguments."""
    copy = cache / f"generated-{zlib.crc32(command.encode()):08x}"
    if not copy.exists():
        shutil.rmtree(unfinished := cache / "generating", ignore_errors=True)
        shutil.copytree(project, unfinished, symlinks=True)
        folder, *arguments = shlex.split(command)
        with contextlib.suppress(subprocess.TimeoutExpired):
            launch = [sys.executable, "-B", "-c", _LAUNCH, *arguments]
            ended = subprocess.run(launch, cwd=unfinished / folder, stdin=subprocess.DEVNULL, timeout=SECONDS)
            if ended.returncode == 0:
                unfinished.rename(copy)
        copy.mkdir(exist_ok=True)  # a failure is not tried again
    made = (file for file in copy.rglob("*") if file.is_file() and not file.is_symlink() and file.suffix != ".py")
    return {project / file.relative_to(copy): file for file in made}
