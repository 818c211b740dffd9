"""Other shapes for made-up data, where the text of the script's error says which it wants."""

from __future__ import annotations

import itertools
import json
import math
import posixpath
import re
from collections.abc import Iterator
from functools import partial

from worker.engine.surroundings.contents import CLOUD, array_for, as_one_array, is_named_like_a_mask
from worker.engine.surroundings.formats import by_split, with_a_key
from worker.engine.surroundings.record_shapes import layout_of, with_layout
from worker.engine.surroundings.reshaping import (
    RATES,
    SIDES,
    TABLES,
    WORDY,
    changed,
    each_way,
    guessed_and_read,
    update,
    with_channels,
    with_side,
)
from worker.stand_ins import WORDS, Data, StandIns
from worker.trace import Trace

LARGEST_ROW = 1 << 18
LARGEST_PICTURE = 1 << 20
MOST_CHANNELS = 4
MOST_COLUMNS = 32
MOST_TARGETS = 1000
MOST_ROWS = 100_000

_SIDE_BY_RANK = {1: 1024, 2: 64, 3: 32}  # of what a convolution slides over
_CHANNELS = re.compile(r"expected input\[[\d, ]+\] to have (\d+) channels, but got (\d+)")
_CONVOLUTION = re.compile(r"input to conv(?:_transpose)?(\d)d|weight of size \[\d+((?:, \d+)+)\], expected input")
_WANTS_AN_ARRAY = re.compile(
    r"'list' (object has no attribute|and ')|list indices must be|\(got list\)|'str' object has no"
)
_WANTS_AN_AXIS = re.compile(r"^tuple index out of range$|invalid index (to scalar variable|of a 0-dim tensor)")
_JOINED = re.compile(r"must match except in dimension \d. Expected size \d+ but got size \d+")
_SIGNAL_LENGTHS = (16_384, 16_000, 8192, 4096, 2048, 1024)
_SIGNAL_TOO_SHORT = re.compile(r"padded input size per channel: \(\d+\)")
_BESIDE_A_SPECTROGRAM = 65_536
_WANTS_AN_INDEX = re.compile(r"Expected dtype [int32/]*int64 for index|one_hot is only applicable to index tensor")
_MIXED_PRECISION = re.compile(
    r"Float and Double|type Double but found Float|\(float\) and bias type \(double\)|dtype=double.*dtype=float"
)
_GREY_BESIDE_COLOUR = re.compile(r"together with shapes \((\d+,\d+)(,3\) \(\1|\) \(\1,3)\)")
_WANTS_A_TABLE = re.compile(r"'list' object has no attribute '(keys|items|values)'")
_PRODUCT = re.compile(r"shapes cannot be multiplied \(\d+x(\d+) and (\d+)x\d+\)")
_BELOW_ZERO = re.compile(r"(Target|index) -1 is out of bounds|[Cc]lass values must be non-negative")
_LABEL = re.compile(r"\{(label|class)\}")
_WIDTH = re.compile(r"must be equal to input_size. Expected (\d+), got (\d+)")
_KEY = re.compile(r"""['"]([\w/ -]+?)( is not a file in the archive)?['"]( doesn't exist)?\)?"?$""")
_VIEW = re.compile(r"(?:cannot reshape array of size \d+ into shape \(|shape '\[)([-\d, ]+)")
_VIEW_AS_IMAGES = re.compile(
    r"shape '\[(?P<others>-?\d+(, -?\d+)*), (?P<side>\d+), (?P=side)\]' is invalid for input of size (?P<size>\d+)"
)
_TOO_FEW_VALUES = re.compile(r"cannot reshape array of size (\d+) into shape \(([-\d, ]+)")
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
_A_SENTENCE = re.compile(r"(?:[a-z]{3} ){7}")
_AXIS = re.compile(r"dimension (\d)")
_LOOKED_UP = re.compile(r"^(?:KeyError|ValueError): '([\w -]+)'(?: is not in list)?$")
_COLUMNS = re.compile(
    r"None of \[Index\(\[[^]]*|\[[^]]*\] not (in index|found in axis)"
    r"|(?<=expected but not found: ).*|(?<=parse_dates': ).*"
)
_UNPACKING = re.compile(r"values to unpack \(expected (\d+)")
_TARGETS = re.compile(r"[Tt]arget size \(torch.Size\(\[\d+, (\d+)\]\)\) .* input size \(torch.Size\(\[\d+, (\d+)\]")
_NO_NUMBER = re.compile(r"(?:with base 10|string to float): '(.*)'")
_COLUMN = re.compile(r"'(?:DataFrame|Series|Pandas)' object has no attribute '(\w+)'")


def from_the_error(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    guessed, message = guessed_and_read(now, given, trace), trace.ending.message
    yield from _for_the_convolution(now, [data for data in guessed if len(data.shape) == 1], message)
    sounds = [data for data in guessed if data.kind == "audio"]
    yield from (changed(now, sounds, partial(update, rate=rate)) for rate in RATES if str(rate) in message)
    if sizes := _CHANNELS.search(message) or _WIDTH.search(message):
        wanted, had = map(int, sizes.groups())
        yield from _with_another_size(now, guessed, had, wanted)
        if "channels" in message and had == 3 * wanted:  # several grey images, stacked
            yield from each_way(now, guessed, partial(with_channels, channels=1))
        if "channels" in message and wanted in (1, 3):
            yield from each_way(now, guessed, partial(with_channels, channels=wanted))
    yield from _for_the_convolution(now, guessed, message)
    no_indices = [data for data in guessed if data.kind == "array" and data.dtype != "int64"]
    if "argument #1 'indices'" in message:  # of an embedding: they are a sentence's words
        yield from each_way(now, [each for each in no_indices if len(each.shape) == 1], partial(update, dtype="int64"))
        yield from each_way(now, no_indices, partial(update, dtype="int64"))
    if message == "index out of range in self":  # of an embedding: the numbers are words'
        listed = [data for data in guessed if data.kind == "list" and data.count != WORDS]
        yield changed(now, listed, lambda data: update(data, line=data.line.replace("{other}", "{id}")))
    if _MIXED_PRECISION.search(message):
        floats = [data for data in guessed if data.kind in ("array", "records") and not data.dtype]
        yield from each_way(now, floats, partial(update, dtype="float64"))
    if _WANTS_AN_INDEX.search(message):  # as an action between two observations
        yield from (changed(now, [data], partial(update, kind="labels", shape=())) for data in no_indices[::-1][:4])
    if "spatial targets" in message:  # a class for each pixel, in an array of its own
        maps = [data for data in no_indices if len(data.shape) == 3 and is_named_like_a_mask(data.path)]
        yield changed(now, maps, _as_a_map_of_labels)
    if _GREY_BESIDE_COLOUR.search(message):  # what was taken for a mask is a picture, as in restoration
        masks = [data for data in guessed if data.kind == "masks"]
        yield changed(now, masks, lambda data: update(data, kind="images", shape=(3, *data.shape[1:])))
    if _WANTS_A_TABLE.search(message):
        yield from (changed(now, [data], _keyed_by_name) for data in guessed[::-1] if data.kind == "records")
    if message == "list indices must be integers or slices, not str":
        records = [data for data in guessed if data.kind == "records"]
        yield from each_way(now, records, lambda data: update(data, layout=by_split(data.layout)))
    if _WANTS_AN_AXIS.search(message):
        yield from each_way(now, [data for data in guessed if data.has_rows], partial(_with_more_axes, more=1))
        for row in [data.shape for data in guessed if data.kind == "array" and len(data.shape) == 1][:1]:
            labels = [data for data in guessed if data.kind == "labels" and not data.shape and row[0] <= MOST_TARGETS]
            yield changed(now, labels, partial(update, shape=row, classes=row[0]))  # one for each column
    if _WANTS_AN_ARRAY.search(message):
        pickled = [data for data in guessed if data.kind == "records" and not data.path.endswith(".json")]
        yield from (changed(now, [data], as_one_array) for data in pickled[::-1] if _is_a_flat_list(data))
    if sizes := _PRODUCT.search(message):
        yield from _for_the_product(now, guessed, int(sizes[1]), int(sizes[2]), trace.batch)
    if _BELOW_ZERO.search(message):  # the script takes 1 off
        numbered = [data for data in guessed if not data.labels and "{label}" in data.line + data.layout]
        numbered = [data for data in numbered if data.kind in ("list", "records")]
        yield from each_way(now, [*numbered, *(data for data in guessed if data.kind == "labels")], _counted_from_1)
        unlabelled = [data for data in guessed if data.kind == "list" and not _LABEL.search(data.line)]
        yield from each_way(now, unlabelled, lambda data: update(data, line=data.line.replace("{index}", "{class}")))
    yield from _with_as_many_values(now, guessed, message)
    if view := _VIEW.search(message):
        shape = tuple(int(each) for each in re.findall(r"(?<![-\d])[1-9]\d{0,5}(?!\d)", view[1]))
        arrays = [data for data in guessed if data.has_rows and 0 < math.prod(shape) <= LARGEST_ROW]
        if shape == CLOUD[1:]:  # any number of points
            yield from each_way(now, arrays, partial(update, shape=CLOUD))
        yield from each_way(now, arrays, partial(update, shape=shape))
    yield from _with_the_side_that_fits(now, guessed, message)
    yield from _of_the_rank_asked_for(now, guessed, message)
    if sizes := _MISMATCH.search(message):
        first, second = (int(each) for each in sizes.groups() if each)
        for had, wanted in ((first, second), (second, first)):
            squares = [data for data in guessed if data.kind == "array" and data.shape[-2:] == (had, had)]
            if wanted <= max(SIDES):  # a target is larger than its input, or smaller
                yield from (
                    changed(now, [x], partial(update, shape=(*x.shape[:-2], wanted, wanted))) for x in squares[::-1][:2]
                )
            holders = [data for data in guessed if data.has_rows and had in data.shape]
            yield from each_way(now, holders, partial(_resized, had=had, wanted=wanted))
            if had == 3 * wanted:  # a target with one channel, such as a depth map
                coloured = [data for data in guessed if data.has_rows and len(data.shape) == 3]
                yield from (changed(now, [data], partial(with_channels, channels=1)) for data in coloured[::-1][:3])
            if had == trace.batch and wanted <= MOST_TARGETS:  # a flag for each class, and not one label
                labels = [data for data in guessed if data.kind == "labels" and not data.shape]
                yield changed(now, labels, partial(update, shape=(wanted,), classes=wanted, dtype="float32"))
        if message.endswith("dimension 0") and first <= MOST_ROWS:  # a table is copied into an embedding layer
            tables = [data for data in guessed[::-1] if data.kind == "array" and "*" not in data.path]
            yield from (changed(now, [data], partial(update, count=first)) for data in tables[:2])
    yield from _like_the_other_shape(now, guessed, message)
    if _JOINED.search(message) or _PRODUCT.search(message):  # a signal is halved until it meets a fixed length
        signals = [data for data in guessed if data.kind == "array" and "*" in data.path and len(data.shape) in (1, 2)]
        waves = [data for data in signals if len(data.shape) == 1]
        if waves and waves != signals:  # beside spectrograms, each of whose frames stands for a few hundred samples
            yield changed(now, waves, partial(_with_length, length=_BESIDE_A_SPECTROGRAM))
            signals = waves
        yield from (changed(now, signals, partial(_with_length, length=length)) for length in _SIGNAL_LENGTHS)
    if _SIGNAL_TOO_SHORT.search(message):
        signals = [data for data in guessed if data.kind == "array" and len(data.shape) in (1, 2)]
        lengths = dict.fromkeys([*trace.sizes[:3], *_SIGNAL_LENGTHS[::-1]])
        yield from (changed(now, signals, partial(_with_length, length=length)) for length in lengths)
    if _TOO_SMALL_TO_CROP.search(message):
        yield from (changed(now, guessed, partial(_with_room_to_crop, side=side)) for side in (96, 160, 288, 544))
    if name := _LOOKED_UP.search(f"{trace.ending.error}: {message}"):
        folders = [data for data in now.data if data not in given and "/*/" in data.path and data.kind == "images"]
        yield changed(now, folders, partial(_with_a_class, name=name[1]))
    keys = _keys_asked_for(trace)
    for old in {data.path: data for data in guessed if _may_have_keys(data)}.values() if keys else ():
        yield now.changed(data=_with_keys(now.data, old, keys))
    for key in keys[:1] if trace.ending.error == "KeyError" else ():
        for old in (data for data in guessed[::-1] if data.kind != "array" and layout_of(data) is not None):
            yield from (
                changed(now, [old], partial(with_layout, layout=each)) for each in with_a_key(layout_of(old), key)
            )
    lists = [data for data in guessed if data.kind == "list" and not data.key]
    if any(miss.how == "read" and posixpath.basename(miss.path).isdigit() for miss in trace.misses[-1:]):
        yield from each_way(now, lists, _naming_an_image)
    if any(miss.how == "read" and _A_SENTENCE.search(miss.path) for miss in trace.misses[-1:]):  # it was no corpus
        corpora = [data for data in guessed if data.kind == "text"]
        yield from each_way(now, corpora, partial(update, kind="list", line="{name}.png"))
    yield from each_way(now, lists, partial(_with_other_fields, message=message))
    if lists and trace.ending.error in ("AssertionError", "IndexError", "ValueError"):  # it pairs their lines
        corpora = [data for data in guessed if data.kind == "text"]
        yield changed(now, corpora, partial(update, kind="list", line="{sentence}"))


def _with_as_many_values(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """A batch had one number where the script wants a whole row, so the arrays lack their last axis."""
    if found := _TOO_FEW_VALUES.search(message):
        had, shape = int(found[1]), [int(each) for each in re.findall(r"-?\d+", found[2])]
        if len(shape) > 1 and min(shape) > 0 and math.prod(shape[:-1]) == had and 2 * shape[-1] <= LARGEST_ROW:
            rows = [data for data in guessed if data.has_rows and len(data.shape) == 1]
            yield from each_way(now, rows, partial(update, shape=(2, shape[-1])))


def _with_the_side_that_fits(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """A tensor of the script's own size is viewed with the height and width of the made-up images."""
    if found := _VIEW_AS_IMAGES.search(message):
        pictures = [
            data for data in guessed if data.kind in ("images", "masks") and data.shape[-1:] == (int(found["side"]),)
        ]
        rest, odd = divmod(int(found["size"]), abs(math.prod(map(int, found["others"].split(", ")))) or 1)
        sides = [side for side in range(max(SIDES), 7, -1) if not odd and rest % side**2 == 0]
        for side in sides[:2]:
            yield changed(now, pictures, partial(with_side, side=side))


def _naming_an_image(data: Data) -> Data:
    """The number that began each line was opened as a file. Groups of numbers after an image are its boxes."""
    if data.line == "{index} {vector} {vector}" and data.separator == ",":
        return update(data, line="{name}.png {pixel},{pixel},1{pixel},1{pixel},{label}")
    return update(data, line=re.sub(r"^\{index\}", "{name}.png", data.line))


def _for_the_product(now: StandIns, guessed: list[Data], left: int, right: int, batch: int) -> Iterator[StandIns]:
    """The weights are mostly on the right. A graph's matrix is on the left, and wants a row for each node."""
    yield from _with_another_size(now, guessed, left, right)
    arrays = [data for data in guessed if data.has_rows and left * math.prod(data.shape) <= LARGEST_ROW]
    yield from each_way(
        now, [each for each in arrays if right in each.shape], partial(_resized, had=right, wanted=left)
    )
    if right == batch:
        yield from each_way(now, arrays, lambda data: update(data, shape=(left, *data.shape)))


def _as_a_map_of_labels(data: Data) -> Data:
    return update(data, kind="labels", shape=tuple(side for side in data.shape if side > MOST_CHANNELS), dtype=None)


def _counted_from_1(data: Data) -> Data:
    return update(data, labels=tuple(range(1, data.classes + 1)))


def _for_the_convolution(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """Its rank is known, and perhaps its channels. The script may add their axis itself, or move it."""
    if found := _CONVOLUTION.search(message):
        channels, *kernel = map(int, re.findall(r"\d+", found[2])) if found[2] else (1, *[0] * int(found[1]))
        sides = [_SIDE_BY_RANK.get(len(kernel), 1)] * len(kernel)
        arrays = [data for data in guessed if data.has_rows and data.kind != "list" and data.count != WORDS]
        for shape in ((channels, *sides), (*sides, channels), tuple(sides)):
            yield from each_way(now, arrays, partial(update, shape=shape))


def _like_the_other_shape(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    """For an error that names two shapes, of which one is a made-up array's or a batch of them."""
    shapes = [tuple(map(int, re.findall(r"\d+", each))) for each in _A_SHAPE.findall(message)[:3]]
    for had, other in itertools.permutations(shapes, 2):
        for data in (each for each in guessed[::-1] if each.has_rows and each.shape in (had, had[1:])):
            wanted = other[1:] if data.shape != had else (*had[:-1], other[-1])
            if 0 < math.prod(wanted) <= LARGEST_ROW:
                yield changed(now, [data], partial(update, shape=wanted))


def _keyed_by_name(data: Data) -> Data:
    match json.loads(data.layout):
        case [record, "..."]:
            return update(data, layout=json.dumps({"{name}": record}))
    return data


def _is_a_flat_list(data: Data) -> bool:
    return bool(re.fullmatch(r'\["[^"]*", "\.\.\."\]', data.layout))


def _keys_asked_for(trace: Trace) -> list[str]:
    message = trace.ending.message
    if several := _COLUMNS.search(message):
        return re.findall(r"'([\w /-]+)'", several[0])[:MOST_COLUMNS]
    key = _KEY.search(message) if trace.ending.error == "KeyError" else _COLUMN.search(message)
    return [key[1]] if key else []


def _with_keys(all_data: tuple[Data, ...], old: Data, keys: list[str]) -> tuple[Data, ...]:
    """A table's unnamed numbers stay as its last columns: the script may take all but those that it names."""
    added = [update(array_for(old.path, key), separator=old.separator, format=old.format) for key in keys]
    unnamed = [data for data in all_data if data.path == old.path and not data.key]
    if old.path.endswith(TABLES):
        added = [*(update(data, shape=()) for data in added), *(data for data in unnamed if data.kind == "array")]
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
        culprit = ("{name}.",) if re.search(r"\d\.[a-z]", text[1]) else WORDY if text[1][:1].isalpha() else ("{real}",)
        fields = ["{label}" if each.startswith(culprit) else each for each in fields]
    return update(data, line=separator.join(fields)) if "\n" not in data.line and fields else data


def _may_have_keys(data: Data) -> bool:
    return data.kind in ("array", "labels") or (data.kind == "list" and data.path.endswith(TABLES))


def _of_the_rank_asked_for(now: StandIns, guessed: list[Data], message: str) -> Iterator[StandIns]:
    if found := _RANK_ASKED_FOR.search(message):
        had = int(found["had"] or found["got"] or found["only"])
        wanted = int(found["wanted"] or found["expected"] or had + 1)
        arrays = [data for data in guessed if data.has_rows and len(data.shape) in (had - 1, had)]
        yield from each_way(now, arrays if had < wanted < 6 else [], partial(_with_more_axes, more=wanted - had))


def _with_more_axes(data: Data, more: int) -> Data:
    rank = len(data.shape) + more
    if rank in (2, 4) and "*" in data.path and data.shape == (16,):  # a slice or a volume in each file
        return update(data, shape=(1, 32, 32, 32) if rank == 4 else (64, 64))
    return update(data, shape=(3, 32, 32) if rank == 3 else (*[8] * more, *data.shape))


def _with_room_to_crop(data: Data, side: int) -> Data:
    shape = tuple(each if each <= MOST_CHANNELS else max(each, side) for each in data.shape)
    is_a_picture = data.has_rows and len(shape) > 1 and data.count is None
    return update(data, shape=shape) if is_a_picture and math.prod(shape) <= LARGEST_PICTURE else data


def _with_a_class(data: Data, name: str) -> Data:
    labels = (*(each for each in data.labels if isinstance(each, str) and each != name), name)
    classes = max(data.classes, len(labels))
    return update(data, labels=(*labels, *range(len(labels), classes)), classes=classes)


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
    has_sentences |= any("{more}" in data.layout for data in read)
    return has_sentences and "inhomogeneous shape after 1 dim" in trace.ending.message


def has_wrong_rank(trace: Trace) -> bool:
    return bool(_RANK.search(trace.ending.message))


def fits_better_now(before: Trace, after: Trace) -> bool:
    """Sizes are checked after the number of dimensions, so an error about them is progress. So are equal counts."""
    if (_counts_compared(before), _counts_compared(after)) == (2, 1):  # old torch took two shapes of as many values
        return True
    return has_wrong_rank(before) and not has_wrong_rank(after) and after.ending.error == before.ending.error


def _counts_compared(trace: Trace) -> int:
    shapes = re.findall(r"torch\.Size\(\[([\d, ]+)\]", trace.ending.message)
    return len({math.prod(map(int, re.findall(r"\d+", each))) for each in shapes})


def _with_another_size(now: StandIns, guessed: list[Data], had: int, wanted: int) -> Iterator[StandIns]:
    """Those that have just that size are the likeliest source of it."""
    for chosen in ([data for data in guessed if had in data.shape], guessed):
        yield from each_way(now, chosen, partial(_resized, had=had, wanted=wanted))


def _with_length(data: Data, length: int) -> Data:
    return update(data, shape=(*data.shape[:-1], length))


def _resized(data: Data, had: int, wanted: int) -> Data:
    """The script may have added or dropped some columns on the way."""
    if not data.has_rows or not data.shape or not 0 < wanted < 1 << 20:
        return data
    if had in data.shape:
        at = data.shape.index(had)
        return update(data, shape=(*data.shape[:at], wanted, *data.shape[at + 1 :]))
    return update(data, shape=(max(data.shape[0] + wanted - had, 1),)) if len(data.shape) == 1 else data
