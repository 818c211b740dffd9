"""A commit as an upload for a job.

A tarball is the quick way to get one, but .gitattributes can leave files out of it and rewrite others. So it is
compared with the commit's tree, and what differs is fetched: the job sees the bytes that its patch will be applied to.
"""

from __future__ import annotations

import hashlib
import io
import tarfile
import tempfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from service.github.client import TryLater
from service.github.repository import FILE_MODES, Repository, TreeEntry
from service.submit import MB
from worker.intake import Project, open_project
from worker.limits import Limits
from worker.task_spec import InputRefused

SOURCE_SUFFIXES = (".py", ".ipynb")
_EXACT_SUFFIXES = (*SOURCE_SUFFIXES, ".toml")  # other files may differ for a good reason: Git LFS
_MOST_FETCHED_FILES = 100
_LARGEST_FETCHED_FILE = 20 * MB
_GAPS_NAMED = 5
_TOP = "repository"


@dataclass(frozen=True)
class Snapshot:
    archive: Path
    project: Project
    gaps: str | None  # a sentence on what it lacks


@contextmanager
def snapshot_of(repository: Repository, sha: str, limits: Limits) -> Iterator[Snapshot]:
    """Raises InputRefused if the commit is too large."""
    with tempfile.TemporaryDirectory(prefix="gradmend-github-") as folder, tempfile.TemporaryFile() as tarball:
        if not repository.api.download(repository.path(f"tarball/{sha}"), tarball, limits.upload_mb * MB):
            raise InputRefused("too_large", f"The repository's archive is over {limits.upload_mb:,} MB.")
        tarball.seek(0)
        listed = repository.listed(repository.tree_of(sha))
        lacking = {path: entry for path, entry in listed.items() if int(entry.mode, 8) != 0o40000}
        archive = Path(folder, f"{repository.name.partition('/')[2]}.tar.gz")
        with tarfile.open(archive, "w:gz", compresslevel=1) as packed:
            try:
                _copy_files(tarball, packed, lacking, limits)
            except (tarfile.ReadError, zlib.error, EOFError) as error:
                raise TryLater(f"The repository's archive came damaged: {error}") from error
            _fetch_files(repository, packed, lacking)
        yield Snapshot(archive, open_project(archive, Path(folder), limits), _gaps(sorted(lacking)))


def _copy_files(tarball: IO[bytes], packed: tarfile.TarFile, lacking: dict[str, TreeEntry], limits: Limits) -> None:
    unpacked_bytes = 0
    with tarfile.open(fileobj=tarball, mode="r|gz") as members:
        for count, member in enumerate(members):
            unpacked_bytes += member.size
            if unpacked_bytes > limits.unpacked_mb * MB or count > limits.files:
                most = f"{limits.unpacked_mb:,} MB or {limits.files:,} files"
                raise InputRefused("too_large", f"The repository unpacks to more than {most}.")
            path = member.name.partition("/")[2]
            if not member.isfile() or not (content := members.extractfile(member)):
                continue
            if path.endswith(_EXACT_SUFFIXES) and path in lacking and member.size <= _LARGEST_FETCHED_FILE:
                content = io.BytesIO(data := content.read())
                if hashlib.sha1(b"blob %d\0%b" % (len(data), data)).hexdigest() != lacking[path].sha:
                    continue
            _add(packed, path, member.mode, member.size, content)
            lacking.pop(path, None)


def _fetch_files(repository: Repository, packed: tarfile.TarFile, lacking: dict[str, TreeEntry]) -> None:
    files = [path for path, each in lacking.items() if each.mode in FILE_MODES and each.size <= _LARGEST_FETCHED_FILE]
    for path in sorted(files, key=lambda path: not path.endswith(_EXACT_SUFFIXES))[:_MOST_FETCHED_FILES]:
        entry = lacking.pop(path)
        data = repository.blob(entry.sha)
        _add(packed, path, int(entry.mode, 8), len(data), io.BytesIO(data))


def _add(packed: tarfile.TarFile, path: str, mode: int, size: int, content: IO[bytes]) -> None:
    member = tarfile.TarInfo(f"{_TOP}/{path}")
    member.mode, member.size = mode & 0o777, size
    packed.addfile(member, content)


def _gaps(paths: list[str]) -> str | None:
    if not paths:
        return None
    more = f" and {len(paths) - _GAPS_NAMED:,} more" if len(paths) > _GAPS_NAMED else ""
    names = ", ".join(paths[:_GAPS_NAMED])
    return f"The run lacked these symbolic links, submodules or files that the archive leaves out: {names}{more}."
