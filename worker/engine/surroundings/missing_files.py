"""From the paths that a failed run looked for in vain, to the files that it may have wanted there."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from rewriter.sources import Sources
from worker.stand_ins import Data, StandIns
from worker.trace import Miss, Trace

MISSES_TRIED = 5
LINES_TO_THE_ERROR = 12
USUAL_SIDE = 128
CELEBA_SHAPE = (3, 218, 178)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".webp", ".gif")
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".csv", ".pkl", ".pickle")
_ARCHIVES = (".npz", ".mat", ".h5", ".hdf5")
_CHECKPOINTS = (".pth", ".pt", ".tar", ".ckpt", ".pyt", ".model", ".bin", ".t7")
_TEXTS = (".txt", ".tokens")
_LISTS = (".lst", ".list", ".flist")
_PACKED = (".zip", ".tar.gz", ".tgz")
_TABLES = (".csv", ".json")
LINES = ("{name}.png {label}", "{name}.png", "{name}", "{name}.png {name}.png", "{name}.png,{label}", "{name} {label}")
_TABLE_LINES = ("{name}.png,{label}", "{name},{label}", "{name}.png,{name}.png", "{name}.png")
_READS_IMAGES = re.compile(r"PIL|cv2|imread|Image|_loader\(")
_NO_NETWORK = re.compile(
    r"URLError|gaierror|ConnectionError|name resolution|Network is unreachable|offline|\b(wget|curl)\b", re.IGNORECASE
)
_FILE_NAMES = re.compile(r"name|file|path|im(a?ge?)s?(_?id)?$|^id$", re.IGNORECASE)
_SUFFIX_IN_SOURCE = re.compile(
    rf"""({"|".join(each[1:] for each in (*IMAGE_SUFFIXES, *_ARRAYS[:5]))})['"]""", re.IGNORECASE
)
_MADE_UP = re.compile(r"\d|\d{5}\.\w+")  # the names of made-up folders and files
_MASKS = re.compile(r"mask|label|annot|seg|ground|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_LABELS = re.compile(r"label|target|class|(?<![a-z])(y|gt)(?![a-z])", re.IGNORECASE)


def guesses(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """The last look comes first: it is the likeliest cause."""
    misses = sorted(trace.misses, key=lambda miss: miss.path in trace.ending.message)[::-1]
    options = [(miss, found) for miss in misses if (found := list(wanted(miss, now, trace, sources)))]
    # Scripts look for a checkpoint to resume from, or a folder to make, and do well without.
    optional = [each for each in options if each[1][0].kind in ("weights", "folder") and not _is_blamed(each[0], trace)]
    needed = [each for each in options if each not in optional]
    together = [found[0] for miss, found in needed if not miss.exists and found[0].kind not in ("weights", "folder")]
    if len(together) > 1:  # paired folders are of no use one by one
        yield _with(now, given, together)
    for miss, found in [*needed[:MISSES_TRIED], *optional[:MISSES_TRIED]]:
        yield from (_with(now, given, _with_keys(data, miss, trace, sources)) for data in found)
    if together and now.samples and not trace.clock:  # it may hold thousands of them out
        yield _with(now, given, together).changed(samples=None)
    # A script may pass over a folder that is not there, and then find that it has no data.
    passed_over = [miss for miss, found in options if miss.how == "check" and found[0].kind == "folder"]
    for depth in ("", "*/") if passed_over and not trace.clock else ():
        yield _with(now, given, [_files(f"{miss.path}/{depth}*.png", trace) for miss in passed_over[:MISSES_TRIED]])


def lacks_a_network(trace: Trace) -> bool:
    return bool(_NO_NETWORK.search(f"{trace.ending.error} {trace.ending.message}"))


def _is_blamed(miss: Miss, trace: Trace) -> bool:
    """Whether the error names the path, or is raised just below the look."""
    looked, failed = trace.stack(miss.site)[-1:], trace.stack(trace.ending.site)[-1:]
    is_near = any(a.path == b.path and 0 <= b.line - a.line <= LINES_TO_THE_ERROR for a in looked for b in failed)
    return is_near or miss.path in trace.ending.message


def wanted(miss: Miss, now: StandIns, trace: Trace, sources: Sources) -> Iterator[Data]:
    """What may belong at the missed path, likeliest first."""
    path = _generalised(miss) if now.data else miss.path
    folder, name = posixpath.split(path)
    suffix = posixpath.splitext(name)[1].lower()
    lists = [Data(path=path, kind="list", line=line) for line in LINES]
    if miss.is_public and miss.how != "write":
        yield Data(path=path, kind="public")
    elif miss.how == "read" and name.endswith(_PACKED):
        yield Data(path=path, kind="archive")
    elif miss.how == "classes":
        yield _files(f"{path}/*/*.png", trace)
    elif miss.how == "list":
        for each in _suffixes_named(trace, miss, sources):
            yield from (_files(f"{path}/{depth}*{each}", trace) for depth in ("", "*/"))
    elif miss.how == "glob":
        plain = re.sub(r"\[!?(.)[^]]*\]", r"\1", path.replace("**", "*")).replace("?", "0")
        if posixpath.splitext(plain)[1].lower() in (*IMAGE_SUFFIXES, *_ARRAYS):
            yield _files(plain, trace)
        elif plain.endswith(_TEXTS):
            yield Data(path=plain.replace("*", "0"), kind="celeba" if "celeba" in plain.lower() else "text")
        elif plain.endswith("*"):
            stem = plain.removesuffix(".*")
            yield from (_files(stem + each, trace) for each in _suffixes_named(trace, miss, sources))
        elif plain.endswith("*g"):  # as in *.*g
            yield _files(f"{posixpath.dirname(plain)}/*.png".lstrip("" if plain[0] == "/" else "/"), trace)
    elif miss.how == "write" or (miss.how == "check" and not suffix):
        yield Data(path=path, kind="folder")
    elif miss.how == "checkpoint" or suffix in _CHECKPOINTS:
        yield Data(path=path, kind="weights")
        yield from [array_for(path)] if miss.how == "checkpoint" and suffix in (".pt", ".pth") else []
    elif suffix in IMAGE_SUFFIXES or (suffix in _ARRAYS and now.data and re.search(r"\d{5}", name)):
        yield from _named_files(miss, posixpath.join(folder, f"*{suffix}"), now, trace)
    elif suffix in _TABLES:
        tables = [Data(path=path, kind="list", line=line) for line in _TABLE_LINES]
        if _READS_IMAGES.search(_source_at(trace, miss, sources)):
            yield from tables if suffix == ".csv" else lists[1:3]
        yield from [array_for(path)] if suffix == ".csv" else []
    elif suffix in _ARRAYS:
        yield array_for(path)
    elif re.fullmatch(r".*attr.*celeba.*\.txt|.*celeba.*attr.*\.txt", name, re.IGNORECASE):
        yield Data(path=path, kind="celeba")
    elif suffix in _LISTS:
        yield from (lists[1], lists[0], lists[2])
    elif suffix in _TEXTS:
        reader = _source_at(trace, miss, sources)
        if re.search(r"loadtxt|genfromtxt|read_csv", reader):
            yield from (array_for(path).model_copy(update={"separator": each}) for each in _separators(reader))
        text = Data(path=path, kind="text")
        yield from [*lists, text] if _READS_IMAGES.search(reader) else [text, *lists]


def _named_files(miss: Miss, pattern: str, now: StandIns, trace: Trace) -> Iterator[Data]:
    """For a file that no listing gave. A second one in a folder nearby shows that a real list names them."""
    folder, name = posixpath.split(pattern)
    for data in now.data[::-1] if not _MADE_UP.fullmatch(posixpath.basename(miss.path)) else ():
        shared = posixpath.commonprefix([f"{folder}/", data.path]).rpartition("/")[0]
        if shared and data.kind == _files(pattern, trace).kind and posixpath.basename(data.path) == name:
            yield data.model_copy(update={"path": f"{shared}/**/{name}"})
            break
    yield _files(pattern, trace)


def array_for(path: str, key: str | None = None) -> Data:
    if _LABELS.search(key or posixpath.basename(path)):
        return Data(path=path, kind="labels", key=key)
    if key and path.endswith(_TABLES) and _FILE_NAMES.search(key):
        return Data(path=path, kind="list", key=key, line=LINES[1])
    return Data(path=path, kind="array", shape=(16,), key=key)


def _with_keys(data: Data, miss: Miss, trace: Trace, sources: Sources) -> list[Data]:
    """One array for each name that the lines below read out of an archive."""
    if not data.path.endswith(_ARCHIVES):
        return [data]
    below = (sources.lines(span.path)[span.line - 1 :][:LINES_TO_THE_ERROR] for span in trace.stack(miss.site)[-1:])
    keys = re.findall(r"""(?:\[|\.get\()['"](\w+)['"]""", "".join(line for lines in below for line in lines))
    return [array_for(data.path, key) for key in dict.fromkeys(keys)] or [data]


def _files(pattern: str, trace: Trace) -> Data:
    if not pattern.lower().endswith(IMAGE_SUFFIXES):
        return array_for(pattern)
    side = max(64, *trace.sizes) if trace.sizes else USUAL_SIDE
    if "celeba" in pattern.lower() and side <= CELEBA_SHAPE[2]:
        return Data(path=pattern, kind="images", shape=CELEBA_SHAPE)
    if _MASKS.search(posixpath.basename(posixpath.dirname(pattern).rstrip("*/")) + posixpath.basename(pattern)):
        return Data(path=pattern, kind="masks", shape=(1, side, side))
    return Data(path=pattern, kind="images", shape=(3, side, side))


def _generalised(miss: Miss) -> str:
    """A path that the script built from made-up names stands for all that it would build."""
    parts = miss.path.split("/")
    folders = len(parts) - (miss.how not in ("list", "classes"))
    return "/".join("*" if at < folders and _MADE_UP.fullmatch(part) else part for at, part in enumerate(parts))


def _with(now: StandIns, given: tuple[Data, ...], additions: list[Data]) -> StandIns:
    """Files that turn out to be folders make way for what lies within them."""

    def is_replaced(old: Data) -> bool:
        folder = posixpath.dirname(old.path)
        deeper = "*" in posixpath.basename(old.path) and any(new.path.startswith(f"{folder}/*/") for new in additions)
        return old not in given and (deeper or any(_covers(new, old) for new in additions))

    kept = [old for old in now.data if not is_replaced(old)]
    is_listed = any("**" in new.path for new in additions)  # and such a list is as long as the real dataset
    return now.changed(data=tuple(dict.fromkeys([*kept, *additions])), short_epochs=now.short_epochs or is_listed)


def _covers(new: Data, old: Data) -> bool:
    folder, is_deep, name = new.path.partition("**")
    is_within = bool(is_deep) and "**" in old.path and old.path.startswith(folder) and old.path.endswith(name)
    return old.path == new.path or is_within


def _separators(source: str) -> list[str]:
    named = re.findall(r"""(?:delimiter|sep) ?= ?['"](\\t|.)['"]""", source)
    return list(dict.fromkeys([*(each.replace("\\t", "\t") for each in named), "," if "read_csv" in source else " "]))


def _source_at(trace: Trace, miss: Miss, sources: Sources) -> str:
    return "\n".join(line for span in trace.stack(miss.site)[-1:] for line in sources.lines(span.path))


def _suffixes_named(trace: Trace, miss: Miss, sources: Sources) -> list[str]:
    """The file that lists a folder usually names the extensions that it keeps."""
    named = [f".{each}" for each in _SUFFIX_IN_SOURCE.findall(_source_at(trace, miss, sources))]
    return list(dict.fromkeys([*sorted(named, key=lambda each: each.lower() not in IMAGE_SUFFIXES), ".png"]))[:3]
