"""The format of a file's lines or records, from what the script does with them."""

from __future__ import annotations

import copy
import json
import posixpath
import re
from collections.abc import Iterator
from typing import Any

from rewriter.rulekit.calls import called_name
from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.surroundings.uses import COLUMNS, DECODED, EACH, FIELDS, FIRST, VALUES, Use, use_at
from worker.stand_ins import WORDS, Data
from worker.trace import Trace

DEEPEST = 8
MOST_LABELS = 4
SENTENCE_LENGTH = 12
USUAL_EMBEDDING = 300
MORE = "..."
SPLITS = ("train", "valid", "val", "dev", "test")


def _word(choices: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![a-z])({choices})(e?s)?(?![a-z])", re.IGNORECASE)


VOCABULARY = re.compile(r"vocab|w(or)?d?_?(2|to)_?i|i(d|dx|x)?_?(2|to)_?w|[si]to[si]|dict|wordmap", re.IGNORECASE)
SENTENCE = _word("text|sent|sentence|review|question|answer|caption|title|premise|hypothesis|tweet|comment|content|doc")
_TO_WORDS = re.compile(r"i(d|dx|x|ndex)?_?(2|to)_?(w|tok)|itos", re.IGNORECASE)
_TO_NUMBERS = re.compile(r"(w|word|token)_?(2|to)_?i|stoi|word_?map", re.IGNORECASE)
_FROM_AN_ID = re.compile(r"id_?(2|to)_?(idx|index|ix)", re.IGNORECASE)
_LABEL = _word("label|lbl|lab|class|cls|target|category|relation|tag|pid|y|gt|sentiment")
_PATH = _word("path|file|filename|fname|fn|img|image|im|imgname|impath|imgpath|mask|jpg|wav|audio")
_TOKEN = _word("word|token|tok|w|char")
_TOKENS = _word("words|tokens?|pos|ner|deprel|tags|lemmas")
_VECTOR = _word("vec|vector|emb|embedding|feat|feature|coef|x|data")
_SPLIT = _word("train|val|valid|dev|test")
_CORNER = _word("x|y|w|h|x1|y1|x2|y2|xmin|ymin|xmax|ymax|box|bbox|width|height|pts|landmark")
_BOX = re.compile(r"(?<![a-z])b?box$", re.IGNORECASE)
_STATE = re.compile(r"state_?dict|_states?$|^(model|net|optim\w*|epoch|iter\w*|best\w*)$", re.IGNORECASE)
_NUMBERED = _word("id|idx|index|item|node|source|src|dst|iid|timestamp")
_GROUP = _word("session|user|uid")  # each has several rows
_LENGTH = _word("length")  # no made-up sentence is longer
_SIZE = _word("size|num|count|len|n")
_OF_NAMES = re.compile(r"2id|\.dict|map|vocab|names|classes|wnids|synset")  # files in which each line is another
_OF_A_FIELD = {"path", "stem", "int", "float"}
_REPEATED = re.compile(rf'("\{{(?:token|id)\}}"), "{re.escape(MORE)}"')
_NUMERIC = re.compile(r'"(\{(index|label|other|real|id|pixel)\})"')


def inferred(path: str, site: int, trace: Trace, sources: Sources, is_one_sample: bool = False) -> Iterator[Data]:
    """Nothing, if the code from `site` on does not tell."""
    if line := _of_named_columns(path, site, trace, sources):
        yield Data(path=path, kind="list", line=line)
    use = use_at(site, trace, sources)
    code = "".join(sources.line(span.path, span.line)[span.column :] for span in trace.innermost(site))
    is_decoded = re.match(r"(torch|np|numpy|joblib)\.load\(", code)
    if fields := _Format(path, is_one_sample).of_file(Use({DECODED: use}) if is_decoded else use):
        yield Data.model_validate({"path": path, **fields})


def is_a_corpus(site: int, trace: Trace, sources: Sources) -> bool:
    line = use_at(site, trace, sources).get(EACH)
    return line is not None and FIELDS in line.parts and _Format("").of_a_line(line) == "{sentence}"


def _of_named_columns(path: str, site: int, trace: Trace, sources: Sources) -> str:
    """The line of a table that pandas is given the columns' names for."""
    for span in trace.innermost(site):
        for file in files_of(sources, [span.path]):
            for call in (
                x for x in file.calls("pandas.read_csv", "pandas.read_table") if span in file.running_spans(x)
            ):
                options = {each.arg: file.names.value(each.value) or each.value for each in call.keywords}
                names = [getattr(each, "value", None) for each in getattr(options.get("names"), "elts", ())]
                usual = "," if called_name(call) == "read_csv" and "delim_whitespace" not in options else "\t"
                separator = str(getattr(options.get("sep") or options.get("delimiter"), "value", usual))
                fields = (_Format(path).of_a_column(name) for name in names if isinstance(name, str))
                return (" " if separator.startswith("\\s") else separator).join(fields)
    return ""


def with_a_key(whole: Any, key: str) -> Iterator[Any]:
    """The layout with this key in one of its records, for each that lacks it; and then in one of its tables."""
    lacking = (each for each in _dictionaries_in(whole) if key not in each)
    for record in sorted(lacking, key=lambda each: bool(_entries_of(each))):
        for part in (*_entries_of(record), _Format("").of_a_sample(Use(names=[key]))):
            record[key] = part
            yield copy.deepcopy(whole)
            del record[key]


def as_a_line(record: Any, has_named_labels: bool) -> str:
    """For a file with one JSON record in each line."""
    text = _REPEATED.sub(lambda found: ", ".join([found[1]] * SENTENCE_LENGTH), json.dumps(record))
    text = text.replace(f', "{MORE}"', "")
    return _NUMERIC.sub(lambda found: found[0 if found[2] == "label" and has_named_labels else 1], text)


def by_split(layout: str) -> str:
    """For a list of records that the script indexes by a name: one table of whole columns for each split."""
    match json.loads(layout):
        case [dict(record), "..."]:
            columns = {key: x if x in ("{array}", "{labels}") else [x, MORE] for key, x in record.items()}
            return json.dumps(dict.fromkeys(SPLITS, columns))
    return layout


def _dictionaries_in(layout: object) -> Iterator[dict[str, Any]]:
    """Innermost first."""
    for part in list(layout.values()) if isinstance(layout, dict) else layout if isinstance(layout, list) else ():
        yield from _dictionaries_in(part)
    if isinstance(layout, dict):
        yield layout


def _entries_of(dictionary: dict[str, Any]) -> list[Any]:
    """One whose key is a field is a table, and no record."""
    return [part for key, part in dictionary.items() if "{" in key]


def _shows_its_form(line: Use) -> bool:
    is_looked_up = "key" in line.traits and len(set(line.choices)) > 1
    return bool(line.parts.keys() & {FIELDS, DECODED, COLUMNS} or line.traits & _OF_A_FIELD or is_looked_up)


def _is_named(use: Use, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)) for name in use.names[:3])


class _Format:
    def __init__(self, path: str, is_one_sample: bool = False) -> None:
        self._name, self._is_one_sample = posixpath.basename(path), is_one_sample
        self._fields: dict[str, Any] = {}

    def of_file(self, use: Use) -> dict[str, Any] | None:
        if decoded := use.get(DECODED):
            return self._records(decoded)
        line = use.get(EACH)
        if line is None or not _shows_its_form(line):
            is_a_vocabulary = line is not None and VOCABULARY.search(self._name)
            return {"kind": "list", "line": "{word}", "count": WORDS} if is_a_vocabulary else None
        text = self.of_a_line(line)
        if text in ("{sentence}", ""):
            return None  # a corpus
        has_header = FIRST in use.parts or use.skipped
        if "{word}" in text and "{sentence}" not in text:
            self._fields |= {"count": WORDS, "shape": (self._width(),)} if "{vector}" in text else {"count": WORDS}
        header = self._header(use.get(FIRST)) if has_header else ""
        return {"kind": "list", "line": text, "header": header, **self._fields}

    def of_a_sample(self, use: Use) -> Any:
        return self._value(use, DEEPEST, True)

    def of_a_column(self, name: str) -> str:
        use = Use(names=[name])
        if _is_named(use, _GROUP):
            return "{group}"
        return self._field(use, "{other}" if _is_named(use, _NUMBERED) else "{real}")

    def _width(self) -> int:
        return int(found[1]) if (found := re.search(r"(?<!\d)([1-9]\d{1,2})d", self._name)) else USUAL_EMBEDDING

    def _header(self, first: Use | None) -> str:
        if first and (fields := first.get(FIELDS)) and (fields.length == 2 or "{count}" in self._fields):
            return first.separator.join(["{count}", str(self._fields.get("shape", [2])[0])])
        return "{count}"

    def of_a_line(self, line: Use) -> str:
        if decoded := line.get(DECODED):
            return as_a_line(self._value(decoded, DEEPEST, True), self._has_named_labels)
        if columns := line.get(COLUMNS):
            self._fields["header"] = line.separator.join(columns.keys)
            return line.separator.join(self._text(columns[key], line.separator) for key in columns.keys)
        return self._text(line, "\n")

    @property
    def _has_named_labels(self) -> bool:
        return "labels" in self._fields

    def _text(self, use: Use, outer: str, default: str = "{index}") -> str:
        """One field, or several where it is split by something that does not end it."""
        fields = use.get(FIELDS)
        if fields is None or use.separator == outer or (use.traits & {"path", "stem"} and use.separator in "./_"):
            return self._field(use, default)
        rest, has_positions = fields.get(EACH), bool(fields.positions)
        leading = max(fields.length, fields.skipped, *(at + 1 for at in fields.positions))
        trailing = -min(0, 0, *fields.positions)
        if rest and rest.traits & {"float", "int"} and fields.length:  # map(int, ...) to so many names
            for at in range(leading):
                fields[at].traits |= rest.traits
        texts = [self._text(fields[at], use.separator, "{other}" if at else "{index}") for at in range(leading)]
        is_one_or_several = 0 < fields.skipped < leading and "int" in fields[EACH].traits if rest else False  # labels
        if not (fields.length or is_one_or_several) and (rest or "numbers" in fields.traits or not has_positions):
            texts.append(self._rest(fields, use.separator, default))
        if not fields.length:
            texts += [self._text(fields[at], use.separator, "{label}") for at in range(-trailing, 0)]
        if texts[:1] in (["{index}"], ["{token}"]) and texts[1:] in (["{vector}"], ["{index}"]):
            texts[0] = "{word}" if texts[0] == "{token}" or re.search("emb|vec|glove", self._name) else texts[0]
        if len(texts) == 2 and texts[1] == "{other}" and (texts[0].startswith("{name}") or texts[0] == "{sentence}"):
            texts[1] = "{label}"
        return use.separator.join(texts)

    def _rest(self, fields: Use, separator: str, default: str) -> str:
        """Any number of like fields."""
        each = fields[EACH]
        if "float" in each.traits or ("numbers" in fields.traits and "int" not in each.traits):
            self._fields["separator"] = separator[0]
            return "{vector}"
        if "int" in each.traits:
            return separator.join(["{pixel}" if _is_named(fields, _CORNER) else "{other}"] * SENTENCE_LENGTH)
        if separator == " " and (each.choices or _is_named(each, _LABEL) or _is_named(fields, _LABEL)):  # one a word
            return (self._choice(each) if each.choices else "{label}") + " {more}"
        if each.parts or each.traits & {"path", "stem"} or separator != " ":
            usual = "{label}" if "key" in each.traits else "{sentence}"
            return separator.join([self._text(each, separator, usual)] * 2)
        return "{sentence}"

    def _field(self, use: Use, default: str) -> str:
        is_number = bool(use.traits & {"int", "float"})
        if use.choices and not is_number:
            return self._choice(use)
        if "stem" in use.traits:
            return "{name}"
        if "path" not in use.traits and re.search(r"(?i)(image|img|question|sample)_?id$", "".join(use.names[:1])):
            return "{index}"
        if not is_number and ("path" in use.traits or _is_named(use, _PATH)):
            return "{name}.wav" if "sound" in use.traits else "{name}.png"
        if _is_named(use, _LABEL):
            return "{index}" if _OF_NAMES.search(self._name) else "{label}"
        if is_number and _is_named(use, _LENGTH):
            return str(SENTENCE_LENGTH)
        if is_number:
            return "{pixel}" if _is_named(use, _CORNER) else default if "int" in use.traits else "{real}"
        if _is_named(use, SENTENCE) or FIELDS in use.parts or EACH in use.parts:
            return "{sentence}"
        if _is_named(use, _TOKEN):
            return "{word}"
        return "{sentence}" if "text" in use.traits and "key" not in use.traits and default != "{index}" else default

    def _choice(self, use: Use) -> str:
        """The first field with several choices gives the classes. Any other keeps to one."""
        choices = [each for each in dict.fromkeys(use.choices) if not re.match(r"[-<\[#]", each)] or use.choices
        if len(choices) == 1 or self._has_named_labels:
            return "{label}" if choices[:2] == list(self._fields.get("labels", ()))[:2] else str(choices[0])
        self._fields |= {"labels": choices[:MOST_LABELS], "classes": len(choices[:MOST_LABELS])}
        return "{label}"

    def _records(self, use: Use) -> dict[str, Any] | None:
        is_checkpoint = any("weights" in each.traits for each in (use, *use.parts.values()))
        if is_checkpoint or any(map(_STATE.search, use.keys)):
            return None
        use.names.append(posixpath.splitext(self._name)[0])
        layout = self._value(use, DEEPEST, self._is_one_sample)
        if isinstance(layout, str):
            return None
        text = json.dumps(layout)
        return {"kind": "records", "layout": text, "shape": (16,) * ("{array}" in text), **self._fields}

    def _value(self, use: Use, depth: int, in_a_sample: bool) -> Any:
        if not depth:
            return "{index}"
        if not in_a_sample and not use.parts and _is_named(use, _SIZE):
            return "{count}"
        if not in_a_sample and (table := self._vocabulary(use)):
            return table
        if not in_a_sample and not use.keys and _is_named(use, _FROM_AN_ID):
            return {"{index}": "{index}"}
        if use.keys:
            return {key: self._value(use[key], depth - 1, in_a_sample) for key in use.keys}
        if in_a_sample and _BOX.search("".join(use.names[:1])) and not use.parts.keys() & {EACH, VALUES}:
            return ["{pixel}"] * 4
        if "array" in use.traits:
            return "{labels}" if _is_named(use, _LABEL) else "{array}"
        if values := use.get(VALUES):
            key = "{name}.png" if _is_named(use[EACH], _PATH) else "{index}"
            return {key: self._value(values, depth - 1, True)}
        each = use.get(EACH)
        if use.length or (use.positions and not each):
            length = max([use.length, *(at + 1 if at >= 0 else -at for at in use.positions)])
            if not use.length and not in_a_sample and use.positions == [0]:
                return [self._value(use[0], depth - 1, True), MORE]
            return [self._value(use.get(at) or use[at - length], depth - 1, in_a_sample) for at in range(length)]
        if not in_a_sample:
            return self._samples(use, depth)
        if _is_named(use, _TOKENS) or each:
            if each and (each.keys or each.length or each.positions or EACH in each.parts):
                # A reader that hands a list back to itself seems to nest it without end, and each level is a dozen.
                is_a_bare_list = not (each.keys or each.length or each.positions)
                return [self._value(each, max(depth - (3 if is_a_bare_list else 1), 0), True), MORE]
            is_numeric = "numbers" in use.traits or _is_named(use, _word("id|idx|ix|indices"))
            return ["{id}" if is_numeric else "{token}", MORE]
        if "numbers" in use.traits and not _is_named(use, _LABEL):
            return "{array}" if _is_named(use, _VECTOR) else ["{id}", MORE]
        if _is_named(use, _LENGTH):
            return SENTENCE_LENGTH
        if _is_named(use, _word("start|end|begin|pos|position|offset")):
            return 1
        if _is_named(use, _word("type|name|split")) and not use.choices and not _is_named(use, _PATH):
            return "train" if _is_named(use, _word("split")) else "{word}"
        return self._field(use, "{index}")

    def _samples(self, use: Use, depth: int) -> Any:
        """Outside any sample, a value is likeliest to hold them all."""
        each = use.get(EACH)
        if each and (each.parts or each.traits - {"numbers", "array"}):
            return [self._value(each, depth - 1, True), MORE]
        if _LENGTH.search(self._name):
            return [SENTENCE_LENGTH, MORE]
        for pattern, item in ((_LABEL, "{label}"), (SENTENCE, ["{id}", MORE]), (_PATH, "{name}.png")):
            if _is_named(use, pattern) and not (item == "{name}.png" and "numbers" in use.traits):
                return "{labels}" if item == "{label}" and not self._name.endswith(".json") else [item, MORE]
        return "{array}"

    def _vocabulary(self, use: Use) -> Any:
        specials = [key for key in use.keys if re.fullmatch(r"[<\[_].*|[A-Z]+|unk|pad", key)]
        if use.keys != specials or "array" in use.traits or use.length:
            return None
        first = next((name for name in use.names[:3] if _TO_WORDS.search(name) or _TO_NUMBERS.search(name)), "")
        if _TO_WORDS.search(first):
            return {"{index}": "{word}"} if VALUES in use.parts else ["{word}", MORE]
        if specials or _is_named(use, _TO_NUMBERS) or _is_named(use, VOCABULARY):
            return {"{word}": "{index}"} | {key: at for at, key in enumerate(specials or ["<pad>", "<unk>"])}
        return None
