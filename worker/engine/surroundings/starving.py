"""When no made-up file satisfies a dataset class of the project's, its samples are made up instead."""

from __future__ import annotations

from collections.abc import Iterator

from rewriter.sources import Sources
from worker.engine.surroundings.contents import files_for
from worker.stand_ins import Data, StandIns
from worker.trace import Trace

PREFIX = "Dataset:"
_KEPT = ("weights", "folder")


def guesses(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """Without the files that were guessed so far, which may be half right; then with more and more of them."""
    guessed = [data for data in now.data if data not in given and data.kind not in _KEPT]
    has_class = any(b"def __getitem__" in (sources.read(path) or b"") for path in trace.lines)
    if not has_class or not (guessed or trace.misses) or any(data.path.startswith(PREFIX) for data in now.data):
        return
    side = files_for("*.png", trace).shape[1:]
    samples = (
        Data(path=f"{PREFIX}images", kind="images", shape=(3, *side)),
        Data(path=f"{PREFIX}masks", kind="masks", shape=(1, *side)),
        Data(path=f"{PREFIX}array", kind="array", shape=(16,)),
        Data(path=f"{PREFIX}labels", kind="labels"),
    )
    for count in dict.fromkeys([0, len(guessed) // 2, max(len(guessed) - 1, 0), len(guessed)]):
        yield now.changed(data=(*(data for data in now.data if data not in guessed[count:]), *samples))


def is_unused(data: Data, trace: Trace) -> bool:
    """Every role is offered, and a dataset takes only some."""
    return data.path.startswith(PREFIX) and f"data:{data.path}" not in trace.stand_ins
