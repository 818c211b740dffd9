"""Projects, held as a dictionary of path to text: to disk, back, and as diffs."""

import difflib
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


def write(project, folder):
    for path, text in project.items():
        (folder / path).parent.mkdir(parents=True, exist_ok=True)
        (folder / path).write_text(text)


def read(folder):
    files = (file for file in folder.rglob("*") if file.is_file() and "__pycache__" not in file.parts)
    return {file.relative_to(folder).as_posix(): file.read_text() for file in files}


@contextmanager
def on_disk(project):
    with tempfile.TemporaryDirectory(prefix="generated-") as folder:
        write(project, Path(folder))
        yield Path(folder)


def diff(before, after):
    """A patch between two projects. A file that only one has counts as empty in the other."""
    return "".join(
        line
        for path in {**before, **after}
        for line in difflib.unified_diff(
            before.get(path, "").splitlines(keepends=True),
            after.get(path, "").splitlines(keepends=True),
            f"a/{path}",
            f"b/{path}",
        )
    ).encode()


def patched(project, patch):
    with on_disk(project) as folder:
        subprocess.run(["git", "apply", "--whitespace=nowarn", "-"], input=patch, cwd=folder, check=True)
        return read(folder)
