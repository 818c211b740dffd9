"""Other shapes and amounts of made-up data, where no error says which the script wants."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator
from functools import partial

from worker.engine.surroundings.contents import CLOUD, LINES
from worker.engine.surroundings.layouts.vision import CITYSCAPES_IDS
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

SAMPLE_FOLDERS = 80
CLASSES_TO_SAMPLE = 16
CLASSES_TO_PICK_FROM = 150
PHOTO_SIDE = 512

_SENTENCES = '[["{id}", "..."], "..."]'
_EMBEDDINGS = (100, 200, 50)
_ROWS = ((3, 32, 32), (32, 32, 3), (1, 28, 28), (28, 28), (16, 16), CLOUD, (1,), (), (24, 64, 64, 3))
_LOW_RESOLUTION = re.compile(r"(?<![a-z])(lr|lq|low|x[234])(?![a-z])|bicubic", re.IGNORECASE)


def _has_words(data: Data) -> bool:
    return any(field in data.line for field in WORDY)


def for_a_finite_loss(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    """A loss that is NaN before any update: every pixel may have an ignored label, or a mask may be all but empty."""
    masks = [data for data in guessed_and_read(now, given, trace) if data.kind in ("masks", "regions")]
    for fields in ({"labels": CITYSCAPES_IDS}, {"classes": 1}, {"labels": (1, 2)}):
        yield changed(now, masks, partial(update, **fields))
    # Beside sentences, an array is likely one too: cast to integers, it is all padding.
    mixed = [data for data in guessed_and_read(now, given, trace) if "{id}" in data.layout]
    yield changed(now, mixed, lambda data: update(data, layout=data.layout.replace('"{array}"', _SENTENCES)))


def as_large_as_photos(now: StandIns, given: tuple[Data, ...], trace: Trace) -> StandIns:
    """The project's real boxes may lie outside a small made-up image, or leave a batch with none to count."""
    guessed = guessed_and_read(now, given, trace)
    has_real_labels = all(data.kind in ("images", "weights", "folder") for data in guessed)
    small = [data for data in guessed if data.kind == "images" and max(data.shape[1:]) < PHOTO_SIDE]
    named = [data for data in small if has_real_labels and "/*/" not in data.path]
    return changed(now, named, partial(with_side, side=PHOTO_SIDE))


def with_a_folder_for_each_sample(now: StandIns, given: tuple[Data, ...], trace: Trace) -> StandIns:
    """As for patients or clips, where two folders make an epoch of one batch at most."""
    nested = [data for data in now.data if data not in given and "/*/" in data.path and not data.labels]
    return changed(now, nested if trace.epoch <= 1 else [], partial(update, folders=SAMPLE_FOLDERS))


def with_many_classes(now: StandIns, given: tuple[Data, ...]) -> StandIns:
    """For a sampler that fills each batch from different classes, and so gave none. A number by a file is its class."""

    def change(data: Data) -> Data:
        line = re.sub(r"^\{index\}(?=\W\{name\})", "{label}", data.line)
        return update(data, line=line, classes=CLASSES_TO_SAMPLE) if "{label}" in line or data.kind != "list" else data

    classed = [data for data in now.data if data not in given and not data.labels]
    return changed(now, [data for data in classed if data.kind == "list" or "/*/" in data.path], change)


def with_classes_to_pick_from(now: StandIns, given: tuple[Data, ...]) -> StandIns:
    """For a script that keeps some classes by their numbers, holds out part of each, and so was left with nothing."""
    nested = [data for data in now.data if data not in given and "/*/*." in data.path and not data.labels]
    return changed(now, nested, partial(update, classes=CLASSES_TO_PICK_FROM, count=CLASSES_TO_PICK_FROM * 64))


def others(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    guessed = guessed_and_read(now, given, trace)
    pictures = [data for data in guessed if data.kind in ("images", "masks")]
    arrays = [data for data in guessed if data.has_rows and data.kind != "list" and data.count is None]
    # An error within torch comes after the data was read.
    lists = [data for data in guessed if data.kind == "list" and trace.ending.error != "RuntimeError"]
    lists = [data for data in lists if not (data.count or data.header or "*" in data.path or _has_words(data))]
    yield from (changed(now, lists, partial(update, line=line)) for line in LINES)
    sounds = [data for data in guessed if data.kind == "audio"]
    yield from (changed(now, sounds, partial(update, rate=rate)) for rate in RATES)
    scans = [data for data in guessed if data.kind in ("scans", "regions")]
    yield from (changed(now, scans, partial(update, shape=(side,) * 3, count=8)) for side in (128, 256))
    small = [data for data in pictures if _LOW_RESOLUTION.search(data.path)]
    if small != pictures and len({data.shape[1:] for data in pictures}) == 1:
        yield from (changed(now, small, partial(with_side, side=pictures[0].shape[1] // by)) for by in (4, 2))
    embeddings = [data for data in guessed if data.has_rows and data.count == WORDS]
    yield from (changed(now, embeddings, partial(update, shape=(width,))) for width in _EMBEDDINGS)
    for side in dict.fromkeys([*trace.sizes[:3], *SIDES]):
        yield changed(now, pictures, partial(with_side, side=side))
    yield changed(now, pictures, _side_by_side)
    yield from each_way(now, pictures, lambda data: with_channels(data, 4 - data.shape[0]))
    yield changed(now, [data for data in guessed if data.kind != "masks"], partial(update, classes=10))
    named = [shape for side in trace.sizes[:1] if side <= max(SIDES) for shape in ((3, side, side), (side, side, 3))]
    for shape in (*named, *_ROWS):
        dtype = "uint8" if len(shape) >= 3 and shape[-1] == 3 else None
        fitting = [data for data in arrays if len(shape) < 3 or not data.path.endswith((*TABLES, ".txt"))]
        yield changed(now, fitting, partial(update, shape=shape, dtype=dtype))
    targets = [data for data in guessed if data.kind == "labels"]  # which may be images, as in restoration
    yield changed(now, [*arrays, *targets], partial(update, kind="array", shape=_ROWS[0], dtype=None))
    yield from (changed(now, [data], _of_another_kind) for data in guessed[::-1])


def for_unread_files(now: StandIns, given: tuple[Data, ...], trace: Trace) -> Iterator[StandIns]:
    """The script listed their folder and took none: it wants them further down, or of another type."""
    unread = [data for data in now.data if data not in given and f"data:{data.path}" not in trace.stand_ins]
    unread = [data for data in unread if "/*." in data.path and "**" not in data.path]
    if trace.clock or trace.side:  # the failure came after the listing
        return
    yield from each_way(now, unread, lambda data: update(data, path="/*/".join(data.path.rsplit("/", 1))))
    for suffix in (".jpg", ".png", ".txt"):  # the script's reader then shows what a text is to hold
        pictures = [data for data in unread if data.kind in ("images", "masks")]
        yield changed(now, pictures, partial(_with_suffix, suffix=suffix))


def _with_suffix(data: Data, suffix: str) -> Data:
    return update(data, path=posixpath.splitext(data.path)[0] + suffix)


def _side_by_side(data: Data) -> Data:
    """An input and its target in one file, as pix2pix keeps them."""
    return update(data, shape=(*data.shape[:2], 2 * data.shape[1]))


def _of_another_kind(data: Data) -> Data:
    fields: dict[str, dict[str, object]] = {
        "images": {"kind": "masks", "shape": (1, *data.shape[1:])},
        "masks": {"classes": 1},  # black and white
        "text": {"kind": "list"},
        "array": {"kind": "labels", "shape": ()},
        "labels": {"shape": (data.classes,)},  # one-hot
    }
    return update(data, **fields.get(data.kind, {}))
