"""Stand-ins for a package that is missing, or too old or too new for the script."""

from __future__ import annotations

import re

from rewriter.sources import Sources
from worker.engine.surroundings import readers
from worker.stand_ins import StandIns
from worker.trace import Trace

_OF_OLD_GYM = re.compile(r"gym |gym\.wrappers:Monitor |.* 'env_specs'$")
_OLD_NAME = re.compile(
    r"module '(?:numpy|collections)' has no attribute '(\w+)'|^`np\.(\w+)` was removed"
    r"|cannot import name '(\w+)' from '(?:numpy|collections)'"
)


def for_the_error(now: StandIns, trace: Trace, sources: Sources) -> StandIns:
    """`now`, if the run did not end on such a package."""
    missing = trace.ending.unimportable
    if _OF_OLD_GYM.match(f"{missing} {trace.ending.message}") and not now.old_gym:  # Gymnasium may be there
        return now.changed(old_gym=True)
    if not now.root_package and _imports_its_own_folder(trace, sources):
        return now.changed(root_package=missing)
    if not now.old_packages and _is_a_packages_old_name(trace, sources):
        return now.changed(old_packages=True)
    if missing and missing not in now.absent and not _misses_its_own(trace, sources):
        return now.changed(absent=(*now.absent, missing))
    return now


def _imports_its_own_folder(trace: Trace, sources: Sources) -> bool:
    """The missing package is asked only for parts that lie in the project's root."""
    name = trace.ending.unimportable
    if not name.isidentifier() or not trace.ending.message.startswith("No module") or _misses_its_own(trace, sources):
        return False
    code = "\n".join(line for path in trace.lines for line in sources.lines(path))
    parts = set(re.findall(rf"(?m)^\s*(?:from|import) {name}\.(\w+)", code))
    return bool(parts) and all(sources.read(f"{x}.py") or (sources.root / x).is_dir() for x in parts)


def _is_a_packages_old_name(trace: Trace, sources: Sources) -> bool:
    """One that the script itself names is for a rule to mend."""
    names = (name for groups in _OLD_NAME.findall(trace.ending.message)[:1] for name in groups if name)
    return any(not re.search(rf"(\.|import .*)\b{name}\b", readers.failing_code(trace, sources)) for name in names)


def _misses_its_own(trace: Trace, sources: Sources) -> bool:
    """A module of the project's that cannot be found is the project's fault. None imports itself."""
    stem = re.split(r"[.:]", trace.ending.unimportable)[0]
    importers = {sources.root / span.path for span in trace.ended_at}
    patterns = (f"{stem}.py", f"{stem}/*.py") if stem.isidentifier() else ()
    return any(file not in importers for pattern in patterns for file in sources.root.rglob(pattern))
