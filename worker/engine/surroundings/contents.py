"""What may belong at a path that a run missed, by its name and by the code that looked for it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator

from rewriter.sources import Sources
from worker.stand_ins import Data, StandIns
from worker.trace import Miss, Trace

USUAL_SIDE = 128
MANY_CLASSES = 10
CELEBA_SHAPE = (3, 218, 178)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".webp", ".gif")
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".csv", ".pkl", ".pickle")
_CHECKPOINTS = (".pth", ".pt", ".tar", ".ckpt", ".pyt", ".model", ".bin", ".t7")
_TEXTS = (".txt", ".tokens")
_LISTS = (".lst", ".list", ".flist")
_PACKED = (".zip", ".tar.gz", ".tgz")
_TABLES = (".csv", ".json")
LINES = ("{name}.png {label}", "{name}.png", "{name}", "{name}.png {name}.png", "{name}.png,{label}", "{name} {label}")
_TABLE_LINES = ("{name}.png,{label}", "{name},{label}", "{name}.png,{name}.png", "{name}.png")
_READS_IMAGES = re.compile(r"PIL|cv2|imread|Image|_loader\(")
_FILE_NAMES = re.compile(r"name|file|path|im(a?ge?)s?(_?id)?$|^id$", re.IGNORECASE)
_SUFFIX_IN_SOURCE = re.compile(
    rf"""({"|".join(each[1:] for each in (*IMAGE_SUFFIXES, *_ARRAYS[:5]))})['"]""", re.IGNORECASE
)
_MADE_UP = re.compile(r"\d|\d{5}\.\w+")  # the names of made-up folders and files
_MASKS = re.compile(r"mask|label|annot|seg|ground|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_LABELS = re.compile(r"label|target|class|(?<![a-z])(y|gt)(?![a-z])", re.IGNORECASE)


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
        yield files_for(f"{path}/*/*.png", trace)
    elif miss.how == "list":
        for each in _suffixes_named(trace, miss, sources):
            flat, nested = (files_for(f"{path}/{depth}*{each}", trace) for depth in ("", "*/"))
            yield flat
            if "*" in path:  # folders within made-up folders are often drawn from, as in few-shot learning
                yield flat.model_copy(update={"classes": MANY_CLASSES})
            yield nested
    elif miss.how == "glob":
        plain = re.sub(r"\[!?(.)[^]]*\]", r"\1", path.replace("**", "*")).replace("?", "0")
        if posixpath.splitext(plain)[1].lower() in (*IMAGE_SUFFIXES, *_ARRAYS):
            yield files_for(plain, trace)
        elif plain.endswith(_TEXTS):
            yield Data(path=plain.replace("*", "0"), kind="celeba" if "celeba" in plain.lower() else "text")
        elif plain.endswith("*"):
            stem = plain.removesuffix(".*")
            yield from (files_for(stem + each, trace) for each in _suffixes_named(trace, miss, sources))
        elif plain.endswith("*g"):  # as in *.*g
            yield files_for(f"{posixpath.dirname(plain)}/*.png".lstrip("" if plain[0] == "/" else "/"), trace)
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
            is_one_samples = "*" in folder or (now.data and re.search(r"\d{5}", name))
            table = array_for(posixpath.join(folder, f"*{suffix}") if is_one_samples else path)
            yield from (table.model_copy(update={"separator": each}) for each in _separators(reader))
        text = Data(path=path, kind="text")
        yield from [*lists, text] if _READS_IMAGES.search(reader) else [text, *lists]


def _named_files(miss: Miss, pattern: str, now: StandIns, trace: Trace) -> Iterator[Data]:
    """For a file that no listing gave. A second one in a folder nearby shows that a real list names them."""
    folder, name = posixpath.split(pattern)
    for data in now.data[::-1] if not _MADE_UP.fullmatch(posixpath.basename(miss.path)) else ():
        shared = posixpath.commonprefix([f"{folder}/", data.path]).rpartition("/")[0]
        if shared and data.kind == files_for(pattern, trace).kind and posixpath.basename(data.path) == name:
            yield data.model_copy(update={"path": f"{shared}/**/{name}"})
            break
    yield files_for(pattern, trace)


def array_for(path: str, key: str | None = None) -> Data:
    if _LABELS.search(key or posixpath.basename(path)):
        return Data(path=path, kind="labels", key=key)
    if key and path.endswith(_TABLES) and _FILE_NAMES.search(key):
        return Data(path=path, kind="list", key=key, line=LINES[1])
    return Data(path=path, kind="array", shape=(16,), key=key)


def files_for(pattern: str, trace: Trace) -> Data:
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


def _separators(source: str) -> list[str]:
    named = re.findall(r"""(?:delimiter|sep) ?= ?['"](\\t|.)['"]""", source)
    return list(dict.fromkeys([*(each.replace("\\t", "\t") for each in named), "," if "read_csv" in source else " "]))


def _source_at(trace: Trace, miss: Miss, sources: Sources) -> str:
    return "\n".join(line for span in trace.stack(miss.site)[-1:] for line in sources.lines(span.path))


def _suffixes_named(trace: Trace, miss: Miss, sources: Sources) -> list[str]:
    """The file that lists a folder usually names the extensions that it keeps."""
    named = [f".{each}" for each in _SUFFIX_IN_SOURCE.findall(_source_at(trace, miss, sources))]
    return list(dict.fromkeys([*sorted(named, key=lambda each: each.lower() not in IMAGE_SUFFIXES), ".png"]))[:3]
