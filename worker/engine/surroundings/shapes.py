"""Other shapes for made-up data, when the script does not take the one that it was given."""

from __future__ import annotations

import itertools
import json
import math
import posixpath
import re
from collections.abc import Callable, Iterator
from functools import partial

from worker.engine.surroundings.contents import CLOUD, LINES, array_for, as_one_array
from worker.engine.surroundings.formats import by_split, with_a_key
from worker.engine.surroundings.layouts import CITYSCAPES_IDS
from worker.stand_ins import WORDS, Data, StandIns
from worker.trace import Trace

LARGEST_ROW = 1 << 18
LARGEST_PICTURE = 1 << 20
MOST_CHANNELS = 4
MOST_COLUMNS = 32
MOST_TARGETS = 1000
MOST_ROWS = 100_000
SAMPLE_FOLDERS = 80
CLASSES_TO_SAMPLE = 16

_SIDES = (256, 64, 32, 512, 224, 128, 28)
_EMBEDDINGS = (100, 200, 50)
_ROWS = ((3, 32, 32), (32, 32, 3), (1, 28, 28), (28, 28), (16, 16), CLOUD, (1,), (), (24, 64, 64, 3))
_RATES = (22_050, 44_100, 48_000, 24_000, 8_000)
_SIDE_BY_RANK = {1: 1024, 2: 64, 3: 32}  # of what a convolution slides over
_CHANNELS = re.compile(r"expected input\[[\d, ]+\] to have (\d+) channels, but got (\d+)")
_CONVOLUTION = re.compile(r"input to conv(?:_transpose)?(\d)d|weight of size \[\d+((?:, \d+)+)\], expected input")
_WANTS_AN_ARRAY = re.compile(
    r"'list' (object has no attribute|and ')|list indices must be|\(got list\)|'str' object has no"
)
_WANTS_AN_AXIS = re.compile(r"^tuple index out of range$|invalid index (to scalar variable|of a 0-dim tensor)")
_JOINED = re.compile(r"must match except in dimension \d. Expected size \d+ but got size \d+")
_SIGNAL_LENGTHS = (16_384, 16_000, 8192, 4096, 2048, 1024)
_WANTS_A_TABLE = re.compile(r"'list' object has no attribute '(keys|items|values)'")
_PRODUCT = re.compile(r"shapes cannot be multiplied \(\d+x(\d+) and (\d+)x\d+\)")
_BELOW_ZERO = re.compile(r"(Target|index) -1 is out of bounds|[Cc]lass values must be non-negative")
_WIDTH = re.compile(r"must be equal to input_size. Expected (\d+), got (\d+)")
_KEY = re.compile(r"""['"]([\w/ -]+?)( is not a file in the archive)?['"]( doesn't exist)?\)?"?$""")
_VIEW = re.compile(r"(?:cannot reshape array of size \d+ into shape \(|shape '\[)([-\d, ]+)")
_RANK = re.compile(r"number of dimensions|[Ee]xpected \dD|axes don't match|too many indices")
_RANK_ASKED_FOR = re.compile(
    r"array is (?P<had>\d)-dimensional, but (?P<wanted>\d) were|unpack \(expected (?P<expected>\d), got (?P<got>\d)"
    r"|too many indices for tensor of dimension (?P<only>\d)"
)
_MISMATCH = re.compile(
    r"size of (?:the )?tensor (?:a )?\((\d+)\) must match the (?:existing size|size of tensor b) \((\d+)\)"
    r"|from shape \((?:\d+,)*(\d+),?\) into shape \((?:\d+,)*(\d+),?\)"
)
_A_SHAPE = re.compile(r"[(\[](\d+(?:, ?\d+)+)[)\]]")
_TOO_SMALL_TO_CROP = re.compile(r"high <= 0|low >= high|empty range|crop size .* larger")
_AXIS = re.compile(r"dimension (\d)")
_LOOKED_UP = re.compile(r"^(?:KeyError|ValueError): '([\w -]+)'(?: is not in list)?$")
_LOW_RESOLUTION = re.compile(r"(?<![a-z])(lr|lq|low|x[234])(?![a-z])|bicubic", re.IGNORECASE)
_COLUMNS = re.compile(
    r"None of \[Index\(\[[^]]*|\[[^]]*\] not (in index|found in axis)"
    r"|(?<=expected but not found: ).*|(?<=parse_dates': ).*"
)
_UNPACKING = re.compile(r"values to unpack \(expected (\d+)")
_TARGETS = re.compile(r"[Tt]arget size \(torch.Size\(\[\d+, (\d+)\]\)\) .* input size \(torch.Size\(\[\d+, (\d+)\]")
_NO_NUMBER = re.compile(r"(?:with base 10|string to float): '(.*)'")
_WORDY = ("{word", "{sentence}")
_TABLES = (".csv", ".tsv")
_COLUMN = re.compile(r"'(?:DataFrame|Series|Pandas)' object has no attribute '(\w+)'")

Change = Callable[[Data], Data]


def from_the_error(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    guessed, message = _guessed(now, given, trace), trace.ending.message
    yield from _for_the_convolution(now, [data for data in guessed if len(data.shape) == 1], message)
    sounds = [data for data in guessed if data.kind == "audio"]
    yield from (_changed(now, sounds, partial(_update, rate=rate)) for rate in _RATES if str(rate) in message)
    if sizes := _CHANNELS.search(message) or _WIDTH.search(message):
        wanted, had = map(int, sizes.groups())
        yield from _with_another_size(now, guessed, had, wanted)
        if "channels" in message and had == 3 * wanted:  # several grey images, stacked
            yield from _each_way(now, guessed, partial(_with_channels, channels=1))
        if "channels" in message and wanted in (1, 3):
            yield from _each_way(now, guessed, partial(_with_channels, channels=wanted))
    yield from _for_the_convolution(now, guessed, message)
    if "argument #1 'indices'" in message:  # of an embedding: they are a sentence's words
        arrays = [data for data in guessed if data.kind == "array" and data.dtype != "int64"]
        yield from _each_way(now, [each for each in arrays if len(each.shape) == 1], partial(_update, dtype="int64"))
        yield from _each_way(now, arrays, partial(_update, dtype="int64"))
    if _WANTS_A_TABLE.search(message):
        yield from (_changed(now, [data], _keyed_by_name) for data in guessed[::-1] if data.kind == "records")
    if message == "list indices must be integers or slices, not str":
        records = [data for data in guessed if data.kind == "records"]
        yield from _each_way(now, records, lambda data: _update(data, layout=by_split(data.layout)))
    if _WANTS_AN_AXIS.search(message):
        yield from _each_way(now, [data for data in guessed if data.has_rows], partial(_with_more_axes, more=1))
    if _WANTS_AN_ARRAY.search(message):
        pickled = [data for data in guessed if data.kind == "records" and not data.path.endswith(".json")]
        yield from (_changed(now, [data], as_one_array) for data in pickled[::-1] if _is_a_flat_list(data))
    if sizes := _PRODUCT.search(message):
        yield from _for_the_product(now, guessed, int(sizes[1]), int(sizes[2]), trace.batch)
    if _BELOW_ZERO.search(message):  # the script takes 1 off
        numbered = [data for data in guessed if not data.labels and "{label}" in data.line + data.layout]
        numbered = [data for data in numbered if data.kind in ("list", "records")]
        yield from _each_way(now, [*numbered, *(data for data in guessed if data.kind == "labels")], _counted_from_1)
    if view := _VIEW.search(message):
        shape = tuple(int(each) for each in re.findall(r"(?<![-\d])[1-9]\d{0,5}(?!\d)", view[1]))
        arrays = [data for data in guessed if data.has_rows and 0 < math.prod(shape) <= LARGEST_ROW]
        yield from _each_way(now, arrays, partial(_update, shape=shape))
    yield from _of_the_rank_asked_for(now, guessed, message)
    if sizes := _MISMATCH.search(message):
        first, second = (int(each) for each in sizes.groups() if each)
        for had, wanted in ((first, second), (second, first)):
            squares = [data for data in guessed if data.kind == "array" and data.shape[-2:] == (had, had)]
            if wanted <= max(_SIDES):  # a target is larger than its input, or smaller
                yield from (
                    _changed(now, [x], partial(_update, shape=(*x.shape[:-2], wanted, wanted)))
                    for x in squares[::-1][:2]
                )
            holders = [data for data in guessed if data.has_rows and had in data.shape]
            yield from _each_way(now, holders, partial(_resized, had=had, wanted=wanted))
        if message.endswith("dimension 0") and first <= MOST_ROWS:  # a table is copied into an embedding layer
            tables = [data for data in guessed[::-1] if data.kind == "array" and "*" not in data.path]
            yield from (_changed(now, [data], partial(_update, count=first)) for data in tables[:2])
    yield from _like_the_other_shape(now, guessed, message)
    if _JOINED.search(message) or _PRODUCT.search(message):  # a signal is halved until it meets a fixed length
        signals = [data for data in guessed if data.kind == "array" and "*" in data.path and len(data.shape) in (1, 2)]
        yield from (_changed(now, signals, partial(_with_length, length=length)) for length in _SIGNAL_LENGTHS)
    if _TOO_SMALL_TO_CROP.search(message):
        yield from (_changed(now, guessed, partial(_with_room_to_crop, side=side)) for side in (96, 160, 288, 544))
    if name := _LOOKED_UP.search(f"{trace.ending.error}: {message}"):
        folders = [data for data in now.data if data not in given and "/*/" in data.path and data.kind == "images"]
        yield _changed(now, folders, partial(_with_a_class, name=name[1]))
    keys = _keys_asked_for(trace)
    for old in {data.path: data for data in guessed if _may_have_keys(data)}.values() if keys else ():
        yield now.changed(data=_with_keys(now.data, old, keys))
    for key in keys[:1] if trace.ending.error == "KeyError" else ():
        for old in (data for data in guessed[::-1] if data.kind == "records"):
            yield from (_changed(now, [old], partial(_update, layout=each)) for each in with_a_key(old.layout, key))
    lists = [data for data in guessed if data.kind == "list" and not data.key]
    if any(miss.how == "read" and posixpath.basename(miss.path).isdigit() for miss in trace.misses[-1:]):
        yield from _each_way(now, lists, _naming_an_image)
    yield from _each_way(now, lists, partial(_with_other_fields, message=message))
    if lists and trace.ending.error in ("AssertionError", "IndexError", "ValueError"):  # it pairs their lines
        corpora = [data for data in guessed if data.kind == "text"]
        yield _changed(now, corpora, partial(_update, kind="list", line="{sentence}"))


def _has_words(data: Data) -> bool:
    return any(field in data.line for field in _WORDY)


def _naming_an_image(data: Data) -> Data:
    """The number that began each line was opened as a file. Groups of numbers after an image are its boxes."""
    if data.line == "{index} {vector} {vector}" and data.separator == ",":
        return _update(data, line="{name}.png {pixel},{pixel},1{pixel},1{pixel},{label}")
    return _update(data, line=re.sub(r"^\{index\}", "{name}.png", data.line))


def _for_the_product(now: StandIns, guessed: list[Data], left: int, right: int, batch: int) -> Iterator[StandIns]:
    """The weights are mostly on the right. A graph's matrix is on the left, and wants a row for each node."""
    yield from _with_another_size(now, guessed, left, right)
    arrays = [data for data in guessed if data.has_rows and left * math.prod(data.shape) <= LARGEST_ROW]
    yield from _each_way(
        now, [each for each in arrays if right in each.shape], partial(_resized, had=right, wanted=left)
    )
    if right == batch:
        yield from _each_way(now, arrays, lambda data: _update(data, shape=(left, *data.shape)))


def _counted_from_1(data: Data) -> Data:
    return _update(data, labels=tuple(range(1, data.classes + 1)))


def _for_the_convolution(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """Its rank is known, and perhaps its channels. The script may add their axis itself, or move it."""
    if found := _CONVOLUTION.search(message):
        channels, *kernel = map(int, re.findall(r"\d+", found[2])) if found[2] else (1, *[0] * int(found[1]))
        sides = [_SIDE_BY_RANK.get(len(kernel), 1)] * len(kernel)
        arrays = [data for data in guessed if data.has_rows and data.kind != "list" and data.count != WORDS]
        for shape in ((channels, *sides), (*sides, channels), tuple(sides)):
            yield from _each_way(now, arrays, partial(_update, shape=shape))


def _like_the_other_shape(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """For an error that names two shapes, of which one is a made-up array's or a batch of them."""
    shapes = [tuple(map(int, re.findall(r"\d+", each))) for each in _A_SHAPE.findall(message)[:3]]
    for had, other in itertools.permutations(shapes, 2):
        for data in (each for each in guessed[::-1] if each.has_rows and each.shape in (had, had[1:])):
            wanted = other[1:] if data.shape != had else (*had[:-1], other[-1])
            if 0 < math.prod(wanted) <= LARGEST_ROW:
                yield _changed(now, [data], partial(_update, shape=wanted))


def _keyed_by_name(data: Data) -> Data:
    match json.loads(data.layout):
        case [record, "..."]:
            return _update(data, layout=json.dumps({"{name}": record}))
    return data


def _is_a_flat_list(data: Data) -> bool:
    return bool(re.fullmatch(r'\["[^"]*", "\.\.\."\]', data.layout))


def for_a_finite_loss(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    """A loss that is NaN before any update: every pixel may have an ignored label, or a mask may be all but empty."""
    masks = [data for data in _guessed(now, given, trace) if data.kind in ("masks", "regions")]
    for fields in ({"labels": CITYSCAPES_IDS}, {"classes": 1}, {"labels": (1, 2)}):
        yield _changed(now, masks, partial(_update, **fields))


def with_a_folder_for_each_sample(now: StandIns, given: tuple[Data, ...], trace: Trace) -> StandIns:
    """As for patients or clips, where two folders make an epoch of one batch at most."""
    nested = [data for data in now.data if data not in given and "/*/" in data.path and not data.labels]
    return _changed(now, nested if trace.epoch <= 1 else [], partial(_update, folders=SAMPLE_FOLDERS))


def with_many_classes(now: StandIns, given: tuple[Data, ...]) -> StandIns:
    """For a sampler that fills each batch from different classes, and so gave none. A number by a file is its class."""

    def change(data: Data) -> Data:
        line = re.sub(r"^\{index\}(?=\W\{name\})", "{label}", data.line)
        return _update(data, line=line, classes=CLASSES_TO_SAMPLE) if "{label}" in line or data.kind != "list" else data

    classed = [data for data in now.data if data not in given and not data.labels]
    return _changed(now, [data for data in classed if data.kind == "list" or "/*/" in data.path], change)


def _keys_asked_for(trace: Trace) -> list[str]:
    message = trace.ending.message
    if several := _COLUMNS.search(message):
        return re.findall(r"'([\w /-]+)'", several[0])[:MOST_COLUMNS]
    key = _KEY.search(message) if trace.ending.error == "KeyError" else _COLUMN.search(message)
    return [key[1]] if key else []


def _with_keys(all_data: tuple[Data, ...], old: Data, keys: list[str]) -> tuple[Data, ...]:
    """A table's unnamed numbers stay as its last columns: the script may take all but those that it names."""
    added = [_update(array_for(old.path, key), separator=old.separator) for key in keys]
    unnamed = [data for data in all_data if data.path == old.path and not data.key]
    if old.path.endswith(_TABLES):
        added = [*(_update(data, shape=()) for data in added), *(data for data in unnamed if data.kind == "array")]
    return tuple(dict.fromkeys([*(data for data in all_data if data not in unnamed), *added]))


def _with_other_fields(data: Data, message: str) -> Data:
    separator = found[0] if (found := re.search(r"::|[\t, ]", data.line)) else " "
    fields = data.line.split(separator)
    if widths := _TARGETS.search(message):  # one label for each of so many classes
        kept = fields[: max(len(fields) - int(widths[1]), 0)]
        fields = [*kept, *["{flag}"] * min(int(widths[2]), MOST_TARGETS)] if kept else fields
    elif counts := _UNPACKING.search(message):
        fields = [*fields, *["{label}"] * MOST_COLUMNS][: int(counts[1])]
    elif text := _NO_NUMBER.search(message):
        culprit = ("{name}.",) if re.search(r"\d\.[a-z]", text[1]) else _WORDY if text[1][:1].isalpha() else ("{real}",)
        fields = ["{label}" if each.startswith(culprit) else each for each in fields]
    return _update(data, line=separator.join(fields)) if "\n" not in data.line and fields else data


def _may_have_keys(data: Data) -> bool:
    return data.kind in ("array", "labels") or (data.kind == "list" and data.path.endswith(_TABLES))


def _of_the_rank_asked_for(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    if found := _RANK_ASKED_FOR.search(message):
        had = int(found["had"] or found["got"] or found["only"])
        wanted = int(found["wanted"] or found["expected"] or had + 1)
        arrays = [data for data in guessed if data.has_rows and len(data.shape) in (had - 1, had)]
        yield from _each_way(now, arrays if had < wanted < 6 else [], partial(_with_more_axes, more=wanted - had))


def _with_more_axes(data: Data, more: int) -> Data:
    rank = len(data.shape) + more
    if rank in (2, 4) and "*" in data.path and data.shape == (16,):  # a slice or a volume in each file
        return _update(data, shape=(1, 32, 32, 32) if rank == 4 else (64, 64))
    return _update(data, shape=(3, 32, 32) if rank == 3 else (*[8] * more, *data.shape))


def _with_room_to_crop(data: Data, side: int) -> Data:
    shape = tuple(each if each <= MOST_CHANNELS else max(each, side) for each in data.shape)
    is_a_picture = data.has_rows and len(shape) > 1 and data.count is None
    return _update(data, shape=shape) if is_a_picture and math.prod(shape) <= LARGEST_PICTURE else data


def _with_a_class(data: Data, name: str) -> Data:
    labels = (*(each for each in data.labels if isinstance(each, str) and each != name), name)
    classes = max(data.classes, len(labels))
    return _update(data, labels=(*labels, *range(len(labels), classes)), classes=classes)


def is_another_mismatch(before: Trace, after: Trace) -> bool:
    """Two sizes that both come from the data stay as far apart, whatever shape it has."""
    gaps = []
    for trace in (before, after):
        sizes = _MISMATCH.search(trace.ending.message)
        first, second = (int(each) for each in sizes.groups() if each) if sizes else (0, 0)
        gaps.append((first - second, _AXIS.findall(trace.ending.message), trace.stack(trace.ending.site)))
    return gaps[0] != gaps[1] or not gaps[0][0]


def comes_of_any_sentences(now: StandIns, trace: Trace) -> bool:
    """Real ones differ in length too, so other data would only hide this error."""
    read = [data for data in now.data if f"data:{data.path}" in trace.stand_ins]
    has_sentences = any(data.kind == "text" or re.search(r"\{(sentence|more)\}", data.line) for data in read)
    return has_sentences and "inhomogeneous shape after 1 dim" in trace.ending.message


def has_wrong_rank(trace: Trace) -> bool:
    return bool(_RANK.search(trace.ending.message))


def has_right_rank_now(before: Trace, after: Trace) -> bool:
    """Sizes are checked after the number of dimensions, so an error about them is progress."""
    return has_wrong_rank(before) and not has_wrong_rank(after) and after.ending.error == before.ending.error


def others(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    guessed = _guessed(now, given, trace)
    pictures = [data for data in guessed if data.kind in ("images", "masks")]
    arrays = [data for data in guessed if data.has_rows and data.kind != "list" and data.count is None]
    # An error within torch comes after the data was read.
    lists = [data for data in guessed if data.kind == "list" and trace.ending.error != "RuntimeError"]
    lists = [data for data in lists if not (data.count or data.header or "*" in data.path or _has_words(data))]
    yield from (_changed(now, lists, partial(_update, line=line)) for line in LINES)
    sounds = [data for data in guessed if data.kind == "audio"]
    yield from (_changed(now, sounds, partial(_update, rate=rate)) for rate in _RATES)
    scans = [data for data in guessed if data.kind in ("scans", "regions")]
    yield from (_changed(now, scans, partial(_update, shape=(side,) * 3, count=8)) for side in (128, 256))
    small = [data for data in pictures if _LOW_RESOLUTION.search(data.path)]
    if small != pictures and len({data.shape[1:] for data in pictures}) == 1:
        yield from (_changed(now, small, partial(_with_side, side=pictures[0].shape[1] // by)) for by in (4, 2))
    embeddings = [data for data in guessed if data.has_rows and data.count == WORDS]
    yield from (_changed(now, embeddings, partial(_update, shape=(width,))) for width in _EMBEDDINGS)
    for side in dict.fromkeys([*trace.sizes[:3], *_SIDES]):
        yield _changed(now, pictures, partial(_with_side, side=side))
    yield from _each_way(now, pictures, lambda data: _with_channels(data, 4 - data.shape[0]))
    yield _changed(now, [data for data in guessed if data.kind != "masks"], partial(_update, classes=10))
    named = [shape for side in trace.sizes[:1] for shape in ((3, side, side), (side, side, 3))]
    for shape in (*named, *_ROWS):
        dtype = "uint8" if len(shape) >= 3 and shape[-1] == 3 else None
        fitting = [data for data in arrays if len(shape) < 3 or not data.path.endswith((*_TABLES, ".txt"))]
        yield _changed(now, fitting, partial(_update, shape=shape, dtype=dtype))
    targets = [data for data in guessed if data.kind == "labels"]  # which may be images, as in restoration
    yield _changed(now, [*arrays, *targets], partial(_update, kind="array", shape=_ROWS[0], dtype=None))
    yield from (_changed(now, [data], _of_another_kind) for data in guessed[::-1])


def for_unread_files(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    """The script listed their folder and took none: it wants them further down, or of another type."""
    unread = [data for data in now.data if data not in given and f"data:{data.path}" not in trace.stand_ins]
    unread = [data for data in unread if "/*." in data.path and "**" not in data.path]
    if trace.clock or trace.side:  # the failure came after the listing
        return
    yield from _each_way(now, unread, lambda data: _update(data, path="/*/".join(data.path.rsplit("/", 1))))
    for suffix in (".jpg", ".png", ".txt"):  # the script's reader then shows what a text is to hold
        pictures = [data for data in unread if data.kind in ("images", "masks")]
        yield _changed(now, pictures, partial(_with_suffix, suffix=suffix))


def _with_suffix(data: Data, suffix: str) -> Data:
    return _update(data, path=posixpath.splitext(data.path)[0] + suffix)


def _guessed(now: StandIns, given: tuple[Data, ...], trace: Trace) -> list[Data]:
    return [data for data in now.data if data not in given and f"data:{data.path}" in trace.stand_ins]


def _with_another_size(now: StandIns, guessed: list[Data], had: int, wanted: int) -> Iterator[StandIns]:
    """Those that have just that size are the likeliest source of it."""
    for chosen in ([data for data in guessed if had in data.shape], guessed):
        yield from _each_way(now, chosen, partial(_resized, had=had, wanted=wanted))


def _each_way(now: StandIns, chosen: list[Data], change: Change) -> Iterator[StandIns]:
    chosen = [data for data in chosen if change(data) != data]
    yield _changed(now, chosen, change)
    yield from (_changed(now, [data], change) for data in chosen[::-1][:4])


def _changed(now: StandIns, chosen: list[Data], change: Change) -> StandIns:
    return now.changed(data=tuple(change(data) if data in chosen else data for data in now.data))


def _update(data: Data, **fields: object) -> Data:
    return data.model_copy(update=fields)


def _with_length(data: Data, length: int) -> Data:
    return _update(data, shape=(*data.shape[:-1], length))


def _with_side(data: Data, side: int) -> Data:
    return _update(data, shape=(data.shape[0], side, side))


def _of_another_kind(data: Data) -> Data:
    fields: dict[str, dict[str, object]] = {
        "images": {"kind": "masks", "shape": (1, *data.shape[1:])},
        "masks": {"classes": 1},  # black and white
        "text": {"kind": "list"},
        "array": {"kind": "labels", "shape": ()},
        "labels": {"shape": (data.classes,)},  # one-hot
    }
    return _update(data, **fields.get(data.kind, {}))


def _with_channels(data: Data, channels: int) -> Data:
    if data.has_rows and len(data.shape) != 3:
        return _update(data, shape=(channels, 32, 32))
    if data.has_rows and data.shape[-1] in (1, 3):
        return _update(data, shape=(*data.shape[:-1], channels))
    return (
        _update(data, shape=(channels, *data.shape[1:])) if data.has_rows or data.kind in ("images", "masks") else data
    )


def _resized(data: Data, had: int, wanted: int) -> Data:
    """The script may have added or dropped some columns on the way."""
    if not data.has_rows or not data.shape or not 0 < wanted < 1 << 20:
        return data
    if had in data.shape:
        at = data.shape.index(had)
        return _update(data, shape=(*data.shape[:at], wanted, *data.shape[at + 1 :]))
    return _update(data, shape=(max(data.shape[0] + wanted - had, 1),)) if len(data.shape) == 1 else data
