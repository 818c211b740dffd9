"""Other layouts for made-up records, where the script's error says what one of their parts should have been."""

from __future__ import annotations

import contextlib
import json
import re
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from rewriter.sources import Sources
from worker.engine.surroundings.formats import MORE, as_a_line
from worker.engine.surroundings.readers import failing_code
from worker.engine.surroundings.reshaping import changed, guessed_and_read, update
from worker.stand_ins import Data, StandIns
from worker.trace import Trace

PARTS_TRIED = 4  # of each file, one by one
FILES_TRIED = 3
MOST_ITEMS = 32

Place = tuple[int | str, ...]  # the way from the top of a layout to one of its parts
Form = Callable[[Any], Any]

_PICKLES = (".pkl", ".pickle", ".p")
_NUMBERS = {f"{{{name}}}" for name in ("index", "number", "label", "class", "other", "id", "pixel", "real", "count")}
_BARE_FIELD = re.compile(r"(?:(?<=: )|(?<=, )|(?<=\[))(\{[a-z]+\})(?=[,\]}])")
_TYPES = {"float": "int", "ndarray": "array", "Tensor": "array", "tuple": "list", "string": "str"}
_NO_SEQUENCE = re.compile(
    r"'(int|float)' (object )?is not (iterable|subscriptable)|'(int|float)' has no len|non-iterable (int|float)"
    r"|concatenate list \(not \"int|'int' and 'list'"
)
_NO_MEMBER = re.compile(r"^'(?:numpy\.)?(\w+)' object has no attribute '(\w+)'")
_NO_TABLE = re.compile(r"^(list|string) indices must be integers.*str|^only integers, slices")
_NO_NUMBER = re.compile(r"(data type|dimensions|real number, not) '?str|invalid literal|convert string|numpy\.str_")
_NO_TEXT = re.compile(r"(expected|must be) str.* '?int|concatenate str \(not \"int|'int' and 'str'")
_NO_ITEM = re.compile(r"unhashable type: 'list'|argument must be .* not 'list'|indices must be .* not list")
_POINTS_TOO_FAR = re.compile(r"^list index out of range|^index \d+ is out of bounds")
_UNPACKING = re.compile(r"values to unpack \(expected (\d+)")
_OF_ARRAYS = ("shape", "astype", "reshape", "transpose", "size", "ndim", "dtype", "tolist", "T", "float", "long")


def from_the_error(now: StandIns, given: tuple[Data, ...], trace: Trace, sources: Sources) -> Iterator[StandIns]:
    """The error names a type and not a part, so each part of that type is tried, and then all of them."""
    code = failing_code(trace, sources)
    files = [(data, layout) for data in guessed_and_read(now, given, trace)[::-1] if (layout := layout_of(data))]
    for kind, form in _wanted(trace.ending.message):
        holders = [(layout, places) for _, layout in files if (places := _places(layout, kind, code))]
        for layout, places in holders[:FILES_TRIED]:
            alike = [each for each, other in files if other == layout]  # as a dataset's splits are
            for chosen in dict.fromkeys([*((place,) for place in places[:PARTS_TRIED]), tuple(places)]):
                yield changed(now, alike, partial(with_layout, layout=_replaced(layout, chosen, form)))


def _wanted(message: str) -> Iterator[tuple[str, Form]]:
    """The type that is at fault, with each form that the script may want in its place."""
    if _NO_SEQUENCE.search(message):
        yield "int", lambda part: [part if isinstance(part, int) else "{id}", MORE]
    if found := _NO_MEMBER.search(message):
        yield from ((_TYPES.get(found[1], found[1]), form) for form in _forms_with(found[2]))
    if found := _NO_TABLE.search(message):
        yield _TYPES.get(found[1] or "ndarray", "list"), _as_a_table  # the KeyError that follows names a key
    if _NO_NUMBER.search(message):
        yield "str", lambda _: "{id}"
    if _NO_TEXT.search(message):
        yield from (("int", partial(_instead, text)) for text in ("{name}.png", "{sentence}"))
        yield "str", lambda _: "{id}"  # or it adds to what it takes for a number
    if re.match(r"Error opening \d+:", message):  # libsndfile took the number for an open file
        yield "int", partial(_instead, "{name}.wav")
    if _NO_ITEM.search(message):
        yield "list", lambda items: items[0]
    if _POINTS_TOO_FAR.search(message):  # a number that points into another record, or into a sentence
        yield "int", lambda part: 0 if part == "{index}" else part
    if (found := _UNPACKING.search(message)) and int(found[1]) <= MOST_ITEMS:
        yield from ((kind, partial(_with_length, int(found[1]))) for kind in ("list", "array"))


def _forms_with(member: str) -> Iterator[Form]:
    if member == "most_common":
        yield partial(_instead, "{counts}")
    elif member in _OF_ARRAYS:
        yield partial(_instead, "{array}")
    elif hasattr(dict, member):
        yield _as_a_table
    elif hasattr(list, member):
        yield lambda part: [part, MORE]
    elif hasattr(str, member):
        yield from (partial(_instead, text) for text in ("{sentence}", "{name}.png"))


def _instead(part: str, _: object) -> str:
    return part


def _as_a_table(part: Any) -> Any:
    return {"{name}": part[0] if isinstance(part, list) and part[1:] == [MORE] else part}


def _with_length(length: int, part: Any) -> Any:
    if not isinstance(part, list) or part[1:] == [MORE]:  # so many columns, each with an item for every sample
        return [part] * length
    return (part + part[-1:] * length)[:length]


def layout_of(data: Data) -> Any:
    """None if it holds no records."""
    if data.kind == "list" and data.line.startswith('{"'):
        with contextlib.suppress(ValueError):  # another guess may have cut the line up
            return json.loads(_BARE_FIELD.sub(r'"\1"', data.line))
    if data.kind == "array" and data.path.endswith(_PICKLES) and not data.key:
        return "{array}"
    return json.loads(data.layout) if data.kind == "records" else None


def with_layout(data: Data, layout: Any) -> Data:
    if data.kind == "list":
        return update(data, line=as_a_line(layout, bool(data.labels)))
    text = json.dumps(layout)
    return update(data, kind="records", layout=text, shape=data.shape or (16,) * ("{array}" in text))


def _type_of(part: Any) -> str:
    if not isinstance(part, str):
        return type(part).__name__
    return "int" if part in _NUMBERS else "array" if part in ("{array}", "{labels}") else "str"


def _parts(layout: Any, place: Place = ()) -> Iterator[tuple[Place, Any]]:
    """Innermost first."""
    inner = layout.items() if isinstance(layout, dict) else enumerate(layout) if isinstance(layout, list) else ()
    for step, part in inner:
        yield from _parts(part, (*place, step)) if part != MORE else ()
    yield place, layout


def _places(layout: Any, kind: str, code: str) -> list[Place]:
    """Those below a key that the failing code names come first."""
    found = [place for place, part in _parts(layout) if _type_of(part) == kind and part]
    return sorted(found, key=lambda place: -sum(isinstance(step, str) and step in code for step in place))


def _replaced(layout: Any, places: tuple[Place, ...], form: Form, place: Place = ()) -> Any:
    if place in places:
        return form(layout)
    if isinstance(layout, dict):
        return {key: _replaced(part, places, form, (*place, key)) for key, part in layout.items()}
    if isinstance(layout, list):
        return [_replaced(part, places, form, (*place, at)) for at, part in enumerate(layout)]
    return layout
