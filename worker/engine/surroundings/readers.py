"""A made-up file takes the format of the function that the script reads it with, whatever its name suggests."""

from __future__ import annotations

import re

from rewriter.sources import Sources
from worker.stand_ins import Data, FileFormat, StandIns
from worker.trace import Trace

_READERS: dict[str, FileFormat] = {
    r"gzip\.open\(": "gz",
    r"\b(np|numpy)\.load\(": "npy",
    r"\b(torch|th)\.load\(": "pt",
    r"(?i)(pickle|pkl|joblib)\.load\(": "pkl",
    r"\bloadmat\(": "mat",
    r"\bh5(py)?\.File\(": "h5",
}
_SERVED_BY = {"npy": (".npy", ".npz"), "pt": (".pt", ".pth"), "pkl": (".pkl", ".pickle", ".p"), "h5": (".h5", ".hdf5")}
_OF_ANOTHER_FORMAT = re.compile(r"pickle|magic number|gzipped|mat file|file signature|load key|Weights only", re.I)
_OF_AN_IMAGE = re.compile(r"\bimread\(|\bImage\.open\(")
_OF_SOUND = re.compile(r"wavfile\.read\(|librosa\.(core\.)?load\(|\b(sf|soundfile)\.read\(|wave\.open\(")


def failing_code(trace: Trace, sources: Sources) -> str:
    """The lines of the script's own expression that raised the run's error."""
    spans = trace.ended_at
    return "".join(line for span in spans for line in sources.lines(span.path)[span.line - 1 : span.end_line])


def fails_just_after(text: str, trace: Trace, sources: Sources) -> bool:
    """Whether the text stands on the failing line, or on one of the two above it."""
    ends = trace.ended_at
    return any(text in sources.line(end.path, end.line - up) for end in ends for up in range(3))


def statement_at(site: int, trace: Trace, sources: Sources) -> str:
    """With the line below a `with`, which reads the file that it opens."""
    lines = [each for span in trace.innermost(site) for each in sources.lines(span.path)[span.line - 1 :][:2]]
    return "".join(lines if lines and lines[0].lstrip().startswith("with ") else lines[:1])


def in_their_formats(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> StandIns:
    """For a run that ended in an error."""
    is_refused = bool(_OF_ANOTHER_FORMAT.search(f"{trace.ending.error} {trace.ending.message}"))

    def adapted(data: Data) -> Data:
        if data in given or data.format or data.path not in trace.readers:
            return data
        code = statement_at(trace.readers[data.path], trace, sources)
        is_picture = data.kind in ("images", "masks")
        if is_picture and _OF_SOUND.search(code):
            return data.model_copy(update={"kind": "audio", "shape": ()})
        if data.kind == "array" and "*." in data.path and _OF_AN_IMAGE.search(code):
            return Data(path=f"{data.path.rpartition('*.')[0]}*.png", kind="images")
        wanted = next((each for call, each in _READERS.items() if re.search(call, code)), None)
        if not (wanted and is_refused) or data.path.endswith(_SERVED_BY.get(wanted, f".{wanted}")):
            return data
        if is_picture:
            return data.model_copy(update={"format": wanted, "kind": "array", "shape": (16,)})
        return data.model_copy(update={"format": wanted}) if data.kind in ("array", "labels", "records") else data

    return now.changed(data=tuple(map(adapted, now.data)))
