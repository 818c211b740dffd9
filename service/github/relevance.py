"""Whether a pull request touches PyTorch code. It reads strangers' files, so it matches text and parses nothing."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path, PurePosixPath

from service.github.repository import ChangedFile
from service.github.snapshot import SOURCE_SUFFIXES
from service.submit import MB
from worker.intake.discovery import python_files

_MOST_FILES_LISTED = 3000  # GitHub's limit
_MOST_BYTES_READ = 16 * MB
_MOST_IMPORTS = 1_000_000  # bounds the memory that a repository can take
_FRAMEWORKS = {"torch", "torchvision", "torchaudio", "lightning", "pytorch_lightning", "accelerate", "transformers"}
# In a notebook each line is a JSON string.
_IMPORT = re.compile(
    r'(?:^\ufeff?|["\r;]|\\n)[ \t]{0,80}(?:import|from) ((?:[\w., ]{1,400})(?:\([^()]{0,2000})?)', re.M
)


def may_touch_pytorch(files: Sequence[ChangedFile]) -> bool:
    """What the names alone tell, which spares most pull requests a download."""
    return _must_look(files) or bool(_changed_sources(files))


def mentions_pytorch(files: Sequence[ChangedFile]) -> bool:
    """The guess for a repository that cannot be fetched."""
    return any("torch" in (file.patch or "") for file in files if file.filename.endswith(SOURCE_SUFFIXES))


def touches_pytorch(root: Path, files: Sequence[ChangedFile]) -> bool:
    """A module counts if it imports PyTorch, however indirectly, or if such a module imports it."""
    changed = _changed_sources(files)
    sources = python_files(root, SOURCE_SUFFIXES)
    by_name = defaultdict(set)
    for path in {*sources, *changed}:
        by_name[_module_name(path)].add(path)
    imports: dict[str, set[str]] = defaultdict(set)
    importers: dict[str, set[str]] = defaultdict(set)
    import_count = 0
    for path in sources:
        imports[path] = {name for name in _imported_names(root / path) if name in by_name or name in _FRAMEWORKS}
        for name in imports[path]:
            importers[name].add(path)
        if (import_count := import_count + len(imports[path])) > _MOST_IMPORTS:
            return True
    # Names and paths take turns along each chain, which keeps many namesakes from multiplying the edges.
    users = _reached(_FRAMEWORKS, {path: {_module_name(path)} for path in sources} | importers) & set(sources)
    return bool(users if _must_look(files) else changed & _reached(users, by_name | imports))


def _must_look(files: Sequence[ChangedFile]) -> bool:
    return len(files) >= _MOST_FILES_LISTED or any(
        file.filename == "gradmend.toml" or (file.filename == "pyproject.toml" and "gradmend" in (file.patch or ""))
        for file in files
    )


def _changed_sources(files: Sequence[ChangedFile]) -> set[str]:
    names = (name for file in files for name in (file.filename, file.previous_filename))
    return {name for name in names if name and name.endswith(SOURCE_SUFFIXES)}


def _module_name(path: str) -> str:
    file = PurePosixPath(path)
    return file.parent.name if file.stem == "__init__" else file.stem


def _imported_names(file: Path) -> Iterator[str]:
    with file.open("rb") as content:
        source = content.read(_MOST_BYTES_READ).decode(errors="replace")
    return (name for statement in _IMPORT.finditer(source) for name in re.findall(r"\w+", statement[1]))


def _reached(start: set[str], edges: Mapping[str, set[str]]) -> set[str]:
    seen, pending = set(start), list(start)
    while pending:
        fresh = edges.get(pending.pop(), set()) - seen
        seen |= fresh
        pending += fresh
    return seen
