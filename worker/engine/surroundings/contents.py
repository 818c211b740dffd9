"""What may belong at a path that a run missed, by its name and by the code that looked for it."""

from __future__ import annotations

import ast
import posixpath
import re
from collections.abc import Iterator

from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.surroundings import formats
from worker.engine.surroundings.layouts.language import SPEECH_LINE
from worker.engine.surroundings.layouts.vision import CITYSCAPES_IDS
from worker.engine.surroundings.readers import statement_at
from worker.stand_ins import WORDS, Data, StandIns
from worker.trace import Miss, Trace

USUAL_SIDE = 128
USUAL_SCAN = (64, 64, 64)
CLOUD = (1024, 3)
SPECTROGRAM = (80, 188)  # the usual bands, and a frame for each 256 samples of a made-up sound
MANY_CLASSES = 10
FOLDERS_ONE_BY_ONE = 4  # enough for two domains, each with a set for testing
FILES_IN_EACH_FOLDER = 8
CELEBA_SHAPE = (3, 218, 178)

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".webp", ".gif")
_ARRAYS = (".npy", ".npz", ".mat", ".h5", ".hdf5", ".csv", ".pkl", ".pickle")
_PICKLES = (".pkl", ".pickle")
_SOUNDS = (".wav", ".flac")
_SCANS = (".nii.gz", ".nii")
_MAPS = (".pfm", ".flo")  # of disparity and of optical flow
_MEDIA = (*IMAGE_SUFFIXES, *_MAPS, *_SOUNDS, *_SCANS)  # each such file holds one sample
_CHECKPOINTS = (".pth", ".pt", ".tar", ".ckpt", ".pyt", ".model", ".bin", ".t7")
_SHARDS = (".h5", ".hdf5", ".csv")
_TEXTS = (".txt", ".tokens")
_OTHER_TEXTS = re.compile(
    r"(\.(tsv|jsonl|dat|data|train|valid|val|dev|test|src|tgt|trg|en|de|fr|zh|vi|pos|neg|tok|bpe|vocab|dict|label|all))?"
)
_OF_A_SPECTROGRAM = re.compile(r"(?<![a-z])mel(s|_?spec\w*)?(?![a-z])", re.IGNORECASE)
_RECORDS = (".json", ".pkl", ".pickle", ".p", ".pk", ".pt", ".pth", ".npy", ".gz")
_EMBEDDINGS = re.compile(r"embed|glove|w2v|word_?2?_?vec|(?<![a-z])emb(?![a-z])", re.IGNORECASE)
_LISTS = (".lst", ".list", ".flist")
_PACKED = (".zip", ".tar.gz", ".tgz")
_TABLES = (".csv", ".json")
LINES = (
    "{name}.png {label}",
    "{name}.png",
    "{name}",
    "{name}.png {name}.png",
    "{name}.png,{label}",
    "{name} {label}",
    "{name}.png {class}",
)
_TABLE_LINES = ("{name}.png,{label}", "{name},{label}", "{name}.png,{name}.png", "{name}.png")
_READS_IMAGES = re.compile(r"PIL|cv2|imread|Image|_loader\(")
_READS_NUMBERS = re.compile(r"loadtxt|genfromtxt|read_csv")
_READS_TEXT = re.compile(r"(?<![.\w])open\(|(io|codecs)\.open\(|read_text\(|loadtxt|genfromtxt|read_csv")
_READS_BYTES = re.compile(r"""['"]rb['"]|Image""")
_PICTURES = re.compile(r"im(a?ge?)s?(?![a-z])", re.IGNORECASE)
_POINTS = re.compile(r"point|cloud|shapenet|\.(pts|xyz)$", re.IGNORECASE)
_FILE_NAMES = re.compile(r"name|file|path|im(a?ge?)s?(_?id)?$|^id$", re.IGNORECASE)
_SUFFIX_IN_SOURCE = re.compile(rf"""({"|".join(each[1:] for each in (*_MEDIA, *_ARRAYS[:5]))})['"]""", re.IGNORECASE)
_SUFFIX_WITHOUT_ITS_DOT = re.compile(rf"""\*(?=({"|".join(each[1:] for each in (*_MEDIA, *_ARRAYS))})$)""")
_CELEBA_ATTRIBUTES = re.compile(r"(attr[^/]*celeba|celeba[^/]*attr)[^/]*\.txt$", re.IGNORECASE)
_OF_DATA = re.compile(r"data|train|valid|test|vocab|corpus|dict|feat", re.IGNORECASE)
_OF_A_MODEL = re.compile(r".*(pre-?_?train|model|checkpoint|ckpt|weights)", re.IGNORECASE)
_OF_DARKNET = re.compile(r"\.weights$|\.conv\.\d+$")
_A_NETWORKS_ARRAYS = re.compile(
    r"(?i)(imagenet\w*_|bvlc_|r\d+[+-])?(vgg|alexnet|resnet|vit|bit|mixer)[\d_-].*\.np[yz]$"
)
# What a script is to do is never made up.
_SETTINGS = re.compile(r"(conf|cfg|opt(ion)?s?\b|args|param|setting|hyper)[^/]*(/[^/]*)?$|\.(ya?ml|ini|toml)$", re.I)
_MADE_UP = re.compile(r"\d|\d{5}\.\w+")  # the names of made-up folders and files
_OF_A_SAMPLE = re.compile(r"0\d{4}")  # within a name that was built from one
_NUMBERED = re.compile(r"(^|/)\d+\.(json|pkl|pickle|np[yz]|mat|h5)$")
_MASKS = re.compile(r"mask|label|annot|seg|ground|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_LABELS = re.compile(r"label|target|class|(?<![a-z])(y|gt)(?![a-z])", re.IGNORECASE)


def wanted(miss: Miss, now: StandIns, trace: Trace, sources: Sources) -> Iterator[Data]:
    """What may belong at the missed path, likeliest first."""
    path = _generalised(miss) if now.data else miss.path
    is_one_of_many = _is_one_of_many(path, miss, now, trace, sources)
    is_known = miss.is_public or _CELEBA_ATTRIBUTES.search(path)
    if miss.how in ("read", "checkpoint") and not is_known and not is_one_of_many:
        yield from as_it_is_read(path, miss.site, trace, sources)
    elif miss.how == "read" and is_one_of_many and path.endswith((".json", *_PICKLES)):
        pattern = posixpath.join(posixpath.dirname(path), f"*{posixpath.splitext(path)[1]}")
        yield from (each for each in as_it_is_read(pattern, miss.site, trace, sources) if "{" in each.layout[:2])
    yield from _by_name(path, miss, now, trace, sources)


def _is_one_of_many(path: str, miss: Miss, now: StandIns, trace: Trace, sources: Sources) -> bool:
    """Whether the file is named after a made-up sample, or after the index that a dataset was asked for."""
    is_numbered = _NUMBERED.search(path) and _is_in_a_sample(miss.site, trace, sources)
    return bool(is_numbered or (now.data and _OF_A_SAMPLE.search(posixpath.basename(path))))


def as_it_is_read(path: str, site: int, trace: Trace, sources: Sources, whole: bool = False) -> Iterator[Data]:
    """A file whose format follows from the code, if it is of a type that can be written."""
    is_one_sample = "*" in posixpath.basename(path) and not whole
    is_a_checkpoint = path.endswith(_CHECKPOINTS) and not _OF_DATA.search(_OF_A_MODEL.sub("", path))
    is_a_checkpoint |= _is_a_saved_model(path)
    for data in (
        () if is_a_checkpoint or _SETTINGS.search(path) else formats.inferred(path, site, trace, sources, is_one_sample)
    ):
        is_binary = path.lower().endswith((*_MEDIA, *_PACKED, *_ARRAYS[:5], ".gz", ".yml", ".yaml"))
        if data.kind == "list" and not is_binary:
            yield data
        elif data.kind == "records" and (path.endswith(_RECORDS) or not is_binary):
            # An index into an array looks like one into a list. Only names tell of more.
            yield from [data] if not path.endswith(".npy") or data.layout.startswith("{") else []


def listed_as_they_are_read(made: Data, site: int, trace: Trace, sources: Sources) -> Iterator[Data]:
    """For the files of a folder, which were taken for images or arrays before the script read one as text."""
    code = statement_at(site, trace, sources)
    if made.kind == "records":
        for whole in (False, True):
            found = as_it_is_read(made.path, site, trace, sources, whole)
            yield from (data.model_copy(update={"whole": whole}) for data in found)
    if not _READS_TEXT.search(code) or _READS_BYTES.search(code) or made.kind not in ("images", "masks"):
        return
    suffix = ".json" if "json" in code else ".csv" if "csv" in code else ".txt"
    path = posixpath.splitext(made.path)[0] + suffix
    is_a_sample = _is_in_a_sample(site, trace, sources)
    guessed = list(as_it_is_read(path, site, trace, sources, whole=not is_a_sample))
    if _READS_NUMBERS.search(code):
        guessed += (array_for(path).model_copy(update={"separator": each}) for each in _separators(code))
    yield from (data.model_copy(update={"whole": not is_a_sample}) for data in guessed)
    yield Data(path=path, kind="list", line="{sentence}")


def _by_name(path: str, miss: Miss, now: StandIns, trace: Trace, sources: Sources) -> Iterator[Data]:
    folder, name = posixpath.split(path)
    suffix = _SCANS[0] if name.endswith(_SCANS[0]) else posixpath.splitext(name)[1].lower()
    lists = [Data(path=path, kind="list", line=line) for line in LINES]
    if miss.is_public and miss.how != "write":
        yield Data(path=path, kind="public")
    elif miss.how == "read" and name.endswith(_PACKED):
        yield Data(path=path, kind="archive")
    elif miss.how == "classes":
        yield files_for(f"{path}/*/*.png", trace)
    elif miss.how == "list":
        yield from _in_every_folder(path, now)
        for each in _suffixes_named(trace, miss, sources):
            flat, nested = (files_for(f"{path}/{depth}*{each}", trace) for depth in ("", "*/"))
            yield flat
            if "*" in path:  # folders within made-up folders are often drawn from, as in few-shot learning
                yield flat.model_copy(update={"classes": MANY_CLASSES})
            yield nested
    elif miss.how == "glob":
        plain = re.sub(r"\[!?(.)[^]]*\]", r"\1", path.replace("**", "*")).replace("?", "0")
        plain = _SUFFIX_WITHOUT_ITS_DOT.sub("*.", plain)
        if plain.lower().endswith((*_MEDIA, *_ARRAYS)):
            whole = [array_for(plain.replace("*", "0"))] if plain.endswith(_ARRAYS) else []  # of many samples
            yield from (
                (*whole, files_for(plain, trace)) if plain.endswith(_SHARDS) else (files_for(plain, trace), *whole)
            )
        elif plain.endswith(_CHECKPOINTS) and _holds_samples(plain, miss, trace, sources):
            yield array_for(plain.replace("*", "1"))
        elif plain.endswith(_CHECKPOINTS):  # the number of an epoch is often read from the name
            yield Data(path=plain.replace("*", "1"), kind="weights")
            yield from [array_for(plain)] if plain.endswith((".pt", ".pth")) else []
        elif plain.endswith(".json") and not _SETTINGS.search(plain):  # its reader then shows what each holds
            yield Data(path=plain, kind="records", layout="{}")
        elif plain.endswith(_TEXTS):
            yield Data(path=plain.replace("*", "0"), kind="celeba" if "celeba" in plain.lower() else "text")
        elif plain.endswith("*"):
            stem = plain.removesuffix(".*")
            yield from (files_for(stem + each, trace) for each in _suffixes_named(trace, miss, sources))
        elif plain.endswith("*g"):  # as in *.*g
            yield files_for(f"{posixpath.dirname(plain)}/*.png".lstrip("" if plain[0] == "/" else "/"), trace)
    elif miss.how == "write" or (miss.how == "check" and not suffix):
        yield Data(path=path, kind="folder")
    elif miss.how == "checkpoint" and _holds_samples(path, miss, trace, sources):
        yield array_for(path)
    elif miss.how == "checkpoint" or suffix in _CHECKPOINTS or _OF_DARKNET.search(name):
        yield Data(path=path, kind="weights")
        yield from [array_for(path)] if miss.how == "checkpoint" and suffix in (".pt", ".pth") else []
    elif suffix in _MEDIA or (suffix in _ARRAYS and _is_one_of_many(path, miss, now, trace, sources)):
        yield from _named_files(miss, posixpath.join(folder, f"*{suffix}"), now, trace)
    elif suffix == ".csv" and re.search(r"""['"]\|['"]""", _line_at(trace, miss, sources)):  # as speech is listed
        yield Data(path=path, kind="list", line=SPEECH_LINE)
    elif suffix in _TABLES:
        tables = [Data(path=path, kind="list", line=line) for line in _TABLE_LINES]
        if _READS_IMAGES.search(_source_at(trace, miss, sources)):
            yield from tables if suffix == ".csv" else lists[1:3]
        if not _SETTINGS.search(path):
            yield array_for(path) if suffix == ".csv" else Data(path=path, kind="records")
    elif suffix in (*_ARRAYS, ".p"):
        yield from [Data(path=path, kind="weights")] if _is_a_saved_model(path) else []
        yield array_for(path)
    elif not suffix and re.search(r"\b(np|numpy)\.load\(", _line_at(trace, miss, sources)):
        yield array_for(path).model_copy(update={"format": "npy"})
    elif _CELEBA_ATTRIBUTES.search(path):
        yield Data(path=path, kind="celeba")
    elif suffix in _LISTS:
        yield from (lists[1], lists[0], lists[2])
    elif suffix not in _TEXTS and _READS_NUMBERS.search(_line_at(trace, miss, sources)):
        yield from _numbers_as_text(path, now, _source_at(trace, miss, sources))
    elif re.search(r"(?i)pickle|pkl", statement_at(miss.site, trace, sources)) and not _SETTINGS.search(path):
        yield as_one_array(Data(path=path, kind="records"))
    elif suffix in _TEXTS or (_OTHER_TEXTS.fullmatch(suffix) and _is_read_as_text(miss, trace, sources)):
        reader = _source_at(trace, miss, sources)
        if re.search(r"dtype ?= ?(np\.)?(str|object|['\"][<|]?[USs])", _line_at(trace, miss, sources)):
            yield from lists
        elif _READS_NUMBERS.search(reader):
            yield from _numbers_as_text(path, now, reader)
        text = Data(path=path, kind="text")
        yield from [*lists, text] if _READS_IMAGES.search(reader) else [text, *lists]
    elif miss.how == "read" and not _SETTINGS.search(path) and formats.is_a_corpus(miss.site, trace, sources):
        yield Data(path=path, kind="text")


def _holds_samples(path: str, miss: Miss, trace: Trace, sources: Sources) -> bool:
    """An empty checkpoint would pass for a dataset with no samples, over which a script may loop for ever."""
    name = posixpath.basename(path)
    is_a_split = name.endswith(".pt") and re.search(rf"(?<![a-z])({'|'.join(formats.SPLITS)})(?![a-z])", name)
    is_of_samples = is_a_split or re.match(r"(images|labels|attributes|features|dataset)(?![a-z])", name)
    code = statement_at(miss.site, trace, sources)
    return bool(is_of_samples) and not _OF_A_MODEL.match(f"{path} {code}") and "state_dict" not in code


def _is_a_saved_model(path: str) -> bool:
    name = posixpath.basename(path)
    is_of_a_model = re.search(r"(?i)(?<![a-z])(model|weights?|checkpoint|epoch|\w*net\d+)(?![a-z])", name)
    is_saved_so = (
        is_of_a_model if name.endswith(_PICKLES) else _A_NETWORKS_ARRAYS.match(name) and _OF_A_MODEL.match(path)
    )
    return bool(is_saved_so) and not (_OF_DATA.search(name) or _EMBEDDINGS.search(name))


def _is_in_a_sample(site: int, trace: Trace, sources: Sources) -> bool:
    return any(
        each.name == "__getitem__" and each.lineno <= span.line <= (each.end_lineno or 0)
        for span in trace.innermost(site)
        for file in files_of(sources, [span.path])
        for each in file.nodes(ast.FunctionDef)
    )


def as_one_array(data: Data) -> Data:
    """Records that are pickled whole, whatever the file is called."""
    name = posixpath.basename(data.path)
    rows = {"shape": (32, 32, 3), "dtype": "uint8"} if _PICTURES.search(name) else {"shape": (16,)}
    fields = {"layout": '"{labels}"'} if _LABELS.search(name) else {"layout": '"{array}"', **rows}
    return data.model_copy(update=fields)


def _numbers_as_text(path: str, now: StandIns, reader: str) -> Iterator[Data]:
    folder, name = posixpath.split(path)
    is_one_samples = "*" in folder or (now.data and _OF_A_SAMPLE.search(name))
    table = array_for(posixpath.join(folder, f"*{posixpath.splitext(name)[1]}") if is_one_samples else path)
    if is_one_samples and _POINTS.search(path):  # a row for each point
        is_label = _MASKS.search(posixpath.basename(folder) + name)
        fields = {"kind": "labels", "shape": CLOUD[:1]} if is_label else {"shape": CLOUD}
        table = table.model_copy(update=fields)
    yield from (table.model_copy(update={"separator": each}) for each in _separators(reader))


def _in_every_folder(folder: str, now: StandIns) -> Iterator[Data]:
    """A script that lists one folder after another of a tree may know hundreds by name."""
    filled = [data for data in now.data if re.fullmatch(r"[^*]+/\*\.\w+", data.path)][-FOLDERS_ONE_BY_ONE:]
    if len(filled) == FOLDERS_ONE_BY_ONE and len({(data.kind, data.shape) for data in filled}) == 1:
        shared = posixpath.commonprefix([f"{folder}/", *(data.path for data in filled)]).rpartition("/")[0]
        path = f"{shared}/**/{posixpath.basename(filled[0].path)}"
        yield from [filled[0].model_copy(update={"path": path, "count": FILES_IN_EACH_FOLDER})] if shared else []


def _is_read_as_text(miss: Miss, trace: Trace, sources: Sources) -> bool:
    code = _line_at(trace, miss, sources)
    return miss.how == "check" or not re.search(r"""['"]rb['"]|load\(|fromfile|memmap|lmdb""", code)


def _named_files(miss: Miss, pattern: str, now: StandIns, trace: Trace) -> Iterator[Data]:
    """For a file that no listing gave. A second one in a folder nearby shows that a real list names them."""
    folder, name = posixpath.split(pattern)
    beside = [data for data in now.data if _differs_in_one_folder(data.path, pattern)]
    is_of_a_sample = _MADE_UP.fullmatch(posixpath.basename(miss.path)) or _NUMBERED.search(miss.path)
    is_real = not is_of_a_sample or len(beside) >= FOLDERS_ONE_BY_ONE  # no sample has so many parts
    for data in now.data[::-1] if is_real else ():
        shared = posixpath.commonprefix([f"{folder}/", data.path]).rpartition("/")[0]
        if shared and data.kind == files_for(pattern, trace).kind and posixpath.basename(data.path) == name:
            yield data.model_copy(update={"path": f"{shared}/**/{name}"})
            break
    data = files_for(pattern, trace)
    yield (
        data.model_copy(update={"labels": CITYSCAPES_IDS})
        if "_labelIds" in miss.path and data.kind == "masks"
        else data
    )


def _differs_in_one_folder(path: str, other: str) -> bool:
    (*ours, name), (*theirs, other_name) = path.split("/"), other.split("/")
    return name == other_name and len(ours) == len(theirs) and sum(map(str.__ne__, ours, theirs)) == 1


def array_for(path: str, key: str | None = None) -> Data:
    if _LABELS.search(key or posixpath.basename(path)):
        return Data(path=path, kind="labels", key=key)
    if key and path.endswith(_TABLES) and _FILE_NAMES.search(key):
        return Data(path=path, kind="list", key=key, line=LINES[1])
    if key and path.endswith((*_TABLES, ".tsv")) and formats.SENTENCE.search(key):
        return Data(path=path, kind="list", key=key, line="{sentence}")
    if key and path.endswith(_TABLES) and re.search(r"(?i)(?<![a-z])(date|datetime|time)(?![a-z])", key):
        return Data(path=path, kind="list", key=key, line="{date}")
    if "*" in path and _OF_A_SPECTROGRAM.search(path):
        return Data(path=path, kind="array", shape=SPECTROGRAM, key=key)
    if _EMBEDDINGS.search(key or posixpath.basename(path)):
        return Data(path=path, kind="array", shape=(formats.USUAL_EMBEDDING,), count=WORDS, key=key)
    return Data(path=path, kind="array", shape=(16,), key=key)


def is_named_like_a_mask(pattern: str) -> bool:
    folder, name = posixpath.split(pattern)
    return bool(_MASKS.search(posixpath.basename(folder.rstrip("*/")) + name))


def files_for(pattern: str, trace: Trace) -> Data:
    is_a_mask = is_named_like_a_mask(pattern)
    if pattern.lower().endswith(_SOUNDS):
        return Data(path=pattern, kind="audio")
    if pattern.lower().endswith(_SCANS):
        return Data(path=pattern, kind="regions" if is_a_mask else "scans", shape=USUAL_SCAN)
    if not pattern.lower().endswith((*IMAGE_SUFFIXES, *_MAPS)):
        return array_for(pattern)
    side = max(64, trace.named_side) if trace.named_side else USUAL_SIDE
    if "celeba" in pattern.lower() and side <= CELEBA_SHAPE[2]:
        return Data(path=pattern, kind="images", shape=CELEBA_SHAPE)
    if is_a_mask:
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


def _line_at(trace: Trace, miss: Miss, sources: Sources) -> str:
    return "".join(sources.line(span.path, span.line) for span in trace.innermost(miss.site))


def _source_at(trace: Trace, miss: Miss, sources: Sources) -> str:
    return "\n".join(line for span in trace.innermost(miss.site) for line in sources.lines(span.path))


def _suffixes_named(trace: Trace, miss: Miss, sources: Sources) -> list[str]:
    """The file that lists a folder usually names the extensions that it keeps."""
    named = [f".{each}" for each in _SUFFIX_IN_SOURCE.findall(_source_at(trace, miss, sources))]
    return list(dict.fromkeys([*sorted(named, key=lambda each: each.lower() not in IMAGE_SUFFIXES), ".png"]))[:3]
