"""Fills in the `{fields}` of a made-up line, file name or record, so that all files agree on each sample."""

from __future__ import annotations

import collections
import datetime
import json
import re
from collections.abc import Callable
from typing import Any

from . import synthetic

MORE = "..."  # after a list's only item: there are many like it
SENTENCE = 12
CAMERAS = 6
GROUP = 8  # samples

_FIELD = re.compile(r"\{([a-z]+)(?::(0\d))?\}")
_REPEATED_LINE = re.compile(r"^(.*)\n\{more\}$", re.MULTILINE)
_REPEATED_ITEM = re.compile(r"(\{[a-z]+\}|[\w-]+) \{more\}")


class Sample:
    def __init__(self, data: dict[str, Any], at: int, count: int, label: int | None = None) -> None:
        self._data, self.at, self._count = data, at, count
        self._label = at % data["classes"] if label is None else label
        self._asked: collections.Counter[str] = collections.Counter()

    def text(self, template: str) -> str:
        def spelled(field: re.Match[str]) -> str:
            value = self._value(field[1])
            return field[0] if value is None else str(value).zfill(int(field[2] or 0))

        length = synthetic.sentence_length(self.at)
        template = _REPEATED_LINE.sub(lambda line: "\n".join([line[1]] * length), template)
        template = _REPEATED_ITEM.sub(lambda item: " ".join([item[1]] * length), template)
        return _FIELD.sub(spelled, template)

    def value(self, template: str) -> Any:
        """A template that is just one numeric field gives a number."""
        field = _FIELD.fullmatch(template)
        value = self._value(field[1]) if field and not field[2] else None
        return self.text(template) if value is None else value

    def _value(self, field: str) -> Any:
        """A field that comes again in one sample gets its next value."""
        at, label, classes, again = self.at, self._label, self._data["classes"], self._asked[field]
        self._asked[field] += 1
        first_word = label * synthetic.WORDS // classes + at // classes % 7  # so that a sentence shows its class
        values: dict[str, Callable[[], Any]] = {
            "name": lambda: f"{at:05}",
            "index": lambda: at,
            "number": lambda: at + 1,
            "label": lambda: class_name(self._data, label),
            "class": lambda: label + 1,
            "camera": lambda: (at + at // classes) % CAMERAS + 1,
            "flag": lambda: at // classes % 2,
            "other": lambda: (at + again * (classes + again - 1)) % self._count,  # the first two share a class
            "group": lambda: at // GROUP + 1,
            "date": lambda: str(datetime.datetime(2020, 1, 1) + datetime.timedelta(hours=at)),
            "rating": lambda: at % 5 + 1,
            "pixel": lambda: 8 + again // 2 * 20 % 47 + (at + again) % 5,  # pairs of them make a box
            "real": lambda: round(0.2 + (label + again) % 2 * 0.6 + at % 7 / 70, 3),
            "word": lambda: synthetic.word(at + again),
            "token": lambda: synthetic.word(first_word + again),
            "id": lambda: 1 + (first_word + again) % (synthetic.WORDS - 1),
            "words": lambda: synthetic.words(first_word + again, SENTENCE),
            "sentence": lambda: synthetic.words(first_word + again, synthetic.sentence_length(at)),
            "rare": lambda: synthetic.rare_word(at),
            "vector": lambda: self._data["separator"].join(f"{each:.3f}" for each in self._vector()),
        }
        return values[field]() if field in values else None

    def _vector(self) -> list[float]:
        return synthetic.row(self.at, self._label, (self._data["shape"] or [16])[-1]).tolist()


def class_name(data: dict[str, Any], label: int) -> int | str:
    name: int | str = data["labels"][label % len(data["labels"])] if data["labels"] else label
    return name


def _key(text: str) -> str | bytes:
    """`b'name'` is bytes, as in what Python 2 pickled."""
    return found[1].encode() if (found := re.fullmatch(r"b'(.*)'", text)) else text


def records(data: dict[str, Any], count: int, array: Callable[[str], Any], only: Sample | None = None) -> Any:
    """What `layout` describes. Its outermost repetition is over the samples, and any within is over a sentence."""

    def samples(template: object, within: Sample | None) -> list[Sample]:
        many = synthetic.WORDS if template == "{word}" else count
        return [within] * SENTENCE if within else [Sample(data, at, many) for at in range(many)]

    def built(template: Any, within: Sample | None) -> Any:
        match template:
            case [item, more] if more == MORE:
                return [built(item, each) for each in samples(item, within)]
            case [item, "{more}"] if within:
                return [built(item, within) for _ in range(synthetic.sentence_length(within.at))]
            case list():
                return [built(item, within) for item in template]
            case dict():
                fixed = {_key(key): built(part, within) for key, part in template.items() if not _FIELD.search(key)}
                many = [(key, each) for key in filter(_FIELD.search, template) for each in samples(key, within)]
                return fixed | {each.value(key): built(template[key], each) for key, each in many}
            case "{array}" | "{labels}":
                rows = array(template[1:-1])
                return rows[within.at % len(rows)] if within else rows
            case "{counts}":
                return collections.Counter({synthetic.word(at): synthetic.WORDS - at for at in range(synthetic.WORDS)})
            case "{count}":
                return max(count, synthetic.WORDS)
            case str():
                return (within or Sample(data, 0, count)).value(template)
        return template

    return built(json.loads(data["layout"]), only)
