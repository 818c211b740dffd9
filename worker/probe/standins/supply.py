"""Writes made-up files where the host asks for them, so that any library can read them. It never replaces a file."""

from __future__ import annotations

import contextlib
import fnmatch
import io
import itertools
import math
import os
import re
import shutil
import stat
import tempfile
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import torch

from ..tensors import Unwatched
from . import generated, public_files, recordings, synthetic, tables, templates
from .hooks import Note
from .weights import MARK

Data = dict[str, Any]  # as `worker.stand_ins.Data`

IMAGE_SUFFIXES = (".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".ppm", ".pgm", ".webp", ".gif")
WHOLE_FILES = 2  # in each folder
MOST_ON_DEMAND = 20_000
SAMPLES_WITHOUT_A_TRUE_SIZE = 4096
LINES_FOR_A_SAMPLE = 10
SECONDS_OF_AUDIO = 3
FREE_SHARE = 0.3  # of the disk
USUAL_SCAN = (64, 64, 64)

_PUBLISHED = ("public", "archive", "weights")
_MADE_UP_NAME = re.compile(r"(c?\d+_)*\d{5}\.\w+")
_OF_REGIONS = re.compile(r"seg|label|mask|truth|(?<![a-z])gt(?![a-z])", re.IGNORECASE)
_HELD_OUT = re.compile(r"(?<![a-z])(val|valid|validation|test|eval|dev)(set|ing)?(?![a-z])", re.IGNORECASE)


class Supply:
    def __init__(self, data: list[Data], samples: int | None, held_out: int | None, cache: Path, note: Note) -> None:
        self._data = [{**each, "place": os.path.abspath(os.path.expanduser(each["path"]))} for each in data]
        self._samples, self._cache, self._note = samples or SAMPLES_WITHOUT_A_TRUE_SIZE, cache, note
        self._held_out = held_out or max(self._samples // 4, 1)
        self._has_true_sizes = samples is None
        self.project: Path | None = None  # set in a sandbox, where the project's other scripts may be run
        self._made: dict[str, Data] = {}
        self._has_made_room = False
        self._on_the_way: set[str] = set()

    def lay_out(self) -> None:
        os.register_at_fork(after_in_parent=self._note_all)
        for data in self._data:
            self._clear_the_way(Path(data["place"]))
            data["is_among_real_files"] = _has_files(data["place"])
        fixed = [Path(data["place"].partition("*")[0] + "_").parent for data in self._data if "*" in data["place"]]
        self._on_the_way = {str(above) for folder in fixed for above in folder.parents if not above.exists()}
        self._on_the_way -= {*map(str, fixed), *(os.path.dirname(data["place"]) for data in self._data)}
        for data in (each for each in self._data if not each["is_among_real_files"]):
            with contextlib.suppress(OSError):  # the script then meets the lack itself
                if data["kind"] == "folder":
                    os.makedirs(data["place"], exist_ok=True)
                    self._note(f"folder:{data['path']}", f"The missing folder {data['path']} was made.")
                elif data["kind"] == "generated":
                    self._generate(data)
                elif "**" not in data["path"]:  # those are made as they are read
                    for path, number, label in self._expanded(data):
                        self._make(data, path, number, label)

    def on_use(self, path: str) -> None:
        """Called before each read. A script may name a file that no listing gave it, such as an image's mask."""
        if not self._data:
            return
        has_list = any(each["kind"] in ("list", "records") for each in self._data)
        holders = [each for each in self._data if _may_hold(each, path, has_list)]
        data = max(holders, key=lambda each: fnmatch.fnmatchcase(path, each["place"]), default=None)
        if data:
            self._make_on_demand(data, path)
        if path in self._made:
            self._note_use(self._made[path])

    def on_listing(self, folder: str) -> None:
        """Below `**`, a pattern with a count fills each missing folder that the script lists."""
        for data in (each for each in self._data if each["count"] and "**" in each["path"]):
            name = os.path.basename(data["place"])
            if _may_hold(data, f"{folder}/{name}", False) and not os.path.lexists(folder):
                label = zlib.crc32(os.fsencode(folder)) % data["classes"] if data["classes"] > 2 else None
                for number in range(data["count"]):
                    self._make_on_demand(data, f"{folder}/{name.replace('*', f'{number:05}')}", label)

    def only_leads_through(self, folder: str) -> bool:
        """Whether it was made only for the sake of a named folder within it. Its own contents are still missing."""
        return folder in self._on_the_way

    def has_made(self, path: str) -> bool:
        return path in self._made

    def before_write(self, path: str) -> None:
        """A made-up file is shared with later runs, so one that is opened to be changed becomes this run's own."""
        if path in self._made and os.path.isfile(path) and not os.stat(path).st_mode & stat.S_IWUSR:
            shutil.copyfile(path, own := f"{path}.own")
            os.replace(own, path)

    @property
    def has_published_files(self) -> bool:
        return any(each["kind"] in _PUBLISHED for each in self._data)

    def begins_a_published_file(self, start: bytes) -> bool:
        """Whether a file that stands in for a download begins with these bytes."""
        for path in (path for path, data in self._made.items() if data["kind"] in _PUBLISHED):
            with contextlib.suppress(OSError), io.FileIO(path) as file:
                if file.read(len(start)) == start:
                    return True
        return False

    def origin(self, path: str) -> str | None:
        """The pattern that the file was made for."""
        return self._made[path]["path"] if path in self._made else None

    def _clear_the_way(self, place: Path) -> None:
        """A project may hold a link to a disk that is not here."""
        for link in (each for each in (place, *place.parents) if os.path.islink(each) and not os.path.exists(each)):
            if self.project and link.parent.resolve().is_relative_to(self.project):
                with contextlib.suppress(OSError):
                    link.unlink()

    def _make_on_demand(self, data: Data, path: str, label: int | None = None) -> None:
        if path not in self._made and len(self._made) < MOST_ON_DEMAND:
            digits = re.findall(r"\d+", os.path.basename(path))
            number = int(digits[0][-9:]) if digits else zlib.crc32(os.fsencode(path))
            number += zlib.crc32(os.fsencode(os.path.dirname(path))) if "**" in data["path"] else 0
            if data["kind"] == "scans" and "*" in os.path.dirname(data["path"]):  # a folder for each patient
                number = zlib.crc32(os.fsencode(os.path.dirname(path)))
            with contextlib.suppress(OSError):
                self._make(data, path, number, label)

    def _generate(self, data: Data) -> None:
        for place, kept in generated.files(data["line"], self.project, self._cache).items() if self.project else ():
            if not os.path.lexists(place):
                place.parent.mkdir(parents=True, exist_ok=True)
                shutil.copyfile(kept, place)
                self._made[str(place)] = data

    def _note_use(self, data: Data) -> None:
        if data["kind"] == "generated":
            command = data["line"].partition(" ")[2]
            self._note(f"data:{data['path']}", f"{data['path']} is missing. What `python {command}` makes stood in.")
        elif data["kind"] != "weights":
            what = {"public": "samples", "archive": "contents", "list": "lines"}.get(data["kind"], data["kind"])
            shape = f" of shape {'x'.join(map(str, data['shape']))}" if data["shape"] else ""
            self._note(f"data:{data['path']}", f"{data['path']} is missing. Synthetic {what}{shape} stood in.")

    def _note_all(self) -> None:
        """What another process reads is not seen here."""
        for data in list(self._made.values()):
            self._note_use(data)

    def _count(self, data: Data) -> int:
        true_size = public_files.true_size(data["path"]) if self._has_true_sizes and data["kind"] == "public" else None
        return int(data["count"] or true_size or (self._held_out if _HELD_OUT.search(data["path"]) else self._samples))

    def _expanded(self, data: Data) -> Iterator[tuple[str, int, int | None]]:
        """The files of a pattern, each with its number and the class that its folder gives it."""
        *folders, name = data["place"].split("/")
        starred = [at for at, folder in enumerate(folders) if "*" in folder]
        deepest = data["folders"] or data["classes"]
        choices = list(itertools.product(*[range(deepest if at == starred[-1] else 1) for at in starred]))
        count = 1 if "*" not in name else WHOLE_FILES if data["whole"] else max(self._count(data) // len(choices), 2)
        for number, choice in itertools.product(range(count), choices):
            names = choice if data["folders"] else [templates.class_name(data, each) for each in choice]
            for_stars = dict(zip(starred, names, strict=True))
            parts = [folder.replace("*", str(for_stars.get(at))) for at, folder in enumerate(folders)]
            label = choice[-1] % data["classes"] if choice else None
            stem = templates.Sample(data, number, count, label).text(data["name"])
            yield "/".join([*parts, name.replace("*", stem)]), number, label

    def _make(self, data: Data, path: str, number: int, label: int | None) -> None:
        if os.path.lexists(path):
            return
        label = number % data["classes"] if label is None else label
        is_one_line = data["kind"] in ("list", "records") and not data["whole"]
        number %= MOST_ON_DEMAND if is_one_line else synthetic.SCENES  # a line may name its own sample
        siblings = [each for each in self._data if each["place"] == data["place"]]
        if data["kind"] == "scans" and _OF_REGIONS.search(os.path.basename(path)):  # they lie beside their scans
            siblings = [data | {"kind": "regions"}]
        suffix = f".{data['format']}" if data["format"] else Path(path).suffix.lower()
        key = repr((siblings, self._count(data), suffix, number, label))
        cached = self._cache / f"{zlib.crc32(key.encode()):08x}{zlib.adler32(key.encode()):08x}{suffix}"
        if not cached.exists():
            self._cache.mkdir(parents=True, exist_ok=True)
            self._make_room()
            unfinished = cached.with_name(f"unfinished{suffix}")
            with Unwatched():
                self._write(siblings, unfinished, number, label)
            unfinished.chmod(0o444)  # later runs share it
            unfinished.rename(cached)
        os.makedirs(os.path.dirname(path), exist_ok=True)
        _link(cached, path)
        self._made[path] = data

    def _make_room(self) -> None:
        """Once in a run. The files of guesses that were given up would fill the disk."""
        disk = shutil.disk_usage(self._cache)
        if disk.free < FREE_SHARE * disk.total and not self._has_made_room:
            self._has_made_room = True
            for unused in [file for file in self._cache.iterdir() if file.is_file() and file.stat().st_nlink == 1]:
                unused.unlink()

    def _write(self, siblings: list[Data], file: Path, number: int, label: int) -> None:
        data = siblings[0]
        shape, count = _image_shape(data), self._count(data)
        match data["kind"]:
            case "weights":
                file.write_bytes(MARK)
            case "text":
                file.write_text(synthetic.text(count * LINES_FOR_A_SAMPLE, data["path"]))
            case "celeba":
                file.write_text(synthetic.celeba_attributes(count))
            case "list" if "*" in os.path.basename(data["path"]) and not data["whole"]:
                file.write_text(templates.Sample(data, number, count, label).text(data["line"]) + "\n")
            case "list" if not data["key"]:
                tables.save_list(file, data, count, first=number if data["whole"] else 0)
            case "records":
                is_one_sample = "*" in os.path.basename(data["path"]) and not data["whole"]
                tables.save_records(
                    file, data, count, templates.Sample(data, number, count, label) if is_one_sample else None
                )
            case "public":
                public_files.write(file, data["path"], count)
            case "archive":  # an empty one: what the script then misses is made up in turn
                with tempfile.TemporaryDirectory() as empty:
                    kind = "zip" if file.suffix == ".zip" else "gztar"
                    shutil.move(shutil.make_archive(str(file), kind, empty), file)
            case "images" | "masks" if file.suffix in (".pfm", ".flo"):
                file.write_bytes(recordings.shifts(synthetic.mask(number, *shape[1:])[0], file.suffix))
            case "images":
                # Folders that are no classes of one set, as the two sides of a translation, each get their own look.
                look = data["key"] or ("" if "*" in os.path.dirname(data["path"]) else data["path"])
                domain = zlib.crc32(os.fsencode(look)) % 1000 * 1000
                file.write_bytes(synthetic.png(synthetic.image(number, domain + label, shape)))
            case "masks":
                file.write_bytes(
                    synthetic.png(_labelled(data, number, synthetic.mask(number, *shape[1:])).expand(shape))
                )
            case "audio":
                length = math.prod(data["shape"] or (SECONDS_OF_AUDIO * data["rate"],))
                file.write_bytes(recordings.wav(recordings.sound(number, label, length, data["rate"]), data["rate"]))
            case "scans":
                voxels = 255 * recordings.scan(number, label, tuple(data["shape"] or USUAL_SCAN))
                file.write_bytes(recordings.nifti(voxels, is_packed=file.suffix == ".gz"))
            case "regions":
                voxels = _labelled(data, number, recordings.region(number, tuple(data["shape"] or USUAL_SCAN)))
                file.write_bytes(recordings.nifti(voxels, is_packed=file.suffix == ".gz"))
            case _ if data["whole"]:  # files must differ, or a patch could swap two unseen
                arrays = {each["key"] or "data": tables.array(each, count + number)[number:] for each in siblings}
                tables.save(file, arrays, data["separator"])
            case _:
                row = number if "*" in data["path"] else slice(None)  # each of many files holds one sample
                counts = (synthetic.SCENES if "*" in data["path"] else self._count(each) for each in siblings)
                pairs = zip(siblings, counts, strict=True)
                arrays = {each["key"] or "data": tables.array(each, rows)[row] for each, rows in pairs}
                tables.save(file, arrays, data["separator"])


def _labelled(data: Data, number: int, is_inside: torch.Tensor) -> torch.Tensor:
    inside = 255 if data["classes"] == 1 else 1 + number % (data["classes"] - 1)
    values = [int(templates.class_name(data, each)) for each in (0, inside)]
    return torch.tensor(values, dtype=torch.uint8, device="cpu")[is_inside.long()]


def _image_shape(data: Data) -> tuple[int, ...]:
    return (1, *(data["shape"] or (3, 256, 256)))[-3:]


def _has_files(pattern: str) -> bool:
    return "*" in pattern and any(Path("/").glob(pattern.lstrip("/")))


def _may_hold(data: Data, path: str, has_list: bool) -> bool:
    folder, name = os.path.split(data["place"].replace("/**/", "*/"))
    is_image = data["kind"] in ("images", "masks") and path.lower().endswith(IMAGE_SUFFIXES)
    fits = is_image or Path(path).suffix == Path(name).suffix
    # Among real files, such as a README's pictures, only those that a made-up list names.
    fits &= not data["is_among_real_files"] or (has_list and bool(_MADE_UP_NAME.fullmatch(os.path.basename(path))))
    return "*" in name and fits and fnmatch.fnmatchcase(os.path.dirname(path), folder)


def _link(cached: Path, path: str) -> None:
    try:
        os.link(cached, path)
    except OSError:
        with open(path, "xb") as file:
            file.write(cached.read_bytes())
