"""A patch as hunks of highlighted source, each with the reasons for its edits. A notebook is shown by its cells."""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from difflib import SequenceMatcher
from typing import Literal

from markupsafe import Markup

from rewriter.diffs import PatchError, apply_patch
from rewriter.sources import Sources
from service.web.view.code import Listing, Mark, common_indent, listings_of, unit_name
from worker.report import Edit

_CONTEXT_LINES = 3
_MAX_ROWS = 3_000
_ALIKE = 0.3  # of the shorter line
_WORD = re.compile(r"\w+|[-+*/=<>]+|.")

Change = Literal["same", "removed", "added"]
_Opcode = tuple[str, int, int, int, int]


@dataclass(frozen=True)
class Row:
    change: Change
    old: int | None
    new: int | None
    html: Markup


@dataclass(frozen=True)
class Reason:
    """Edits that share an explanation."""

    edit: Edit
    lines: list[int]


@dataclass(frozen=True)
class Hunk:
    rows: list[Row]
    reasons: list[Reason] = field(default_factory=list)


@dataclass
class Diff:
    units: dict[str, list[Hunk]] = field(default_factory=dict)  # by the name of the file or cell
    other_reasons: list[Reason] = field(default_factory=list)  # for edits that lie in no hunk
    files_written: int = 0  # none if the patch does not apply
    is_cut_short: bool = False

    def count(self, change: Change) -> int:
        return sum(row.change == change for hunks in self.units.values() for hunk in hunks for row in hunk.rows)


def diff_of(patch: bytes, sources: Sources, edits: Sequence[Edit] = ()) -> Diff:
    try:
        files = apply_patch(sources.root, patch)
    except PatchError:  # a candidate is kept as text, which loses bytes that are not UTF-8
        rows = list(_verbatim(patch))
        return Diff({"Patch": [Hunk(rows[:_MAX_ROWS])]}, _reasons(edits), is_cut_short=len(rows) > _MAX_ROWS)

    diff = Diff(files_written=sum(content is not None for content in files.values()))
    unplaced, room = list(edits), _MAX_ROWS
    for path, content in files.items():
        before, after = listings_of(path, sources.read(path)), listings_of(path, content)
        for cell in before | after:
            old, new = before.get(cell, Listing("")), after.get(cell, Listing(""))
            for opcodes in SequenceMatcher(None, old.lines, new.lines).get_grouped_opcodes(_CONTEXT_LINES):
                rows = _rows(old, new, opcodes)
                lines = range(opcodes[0][1] + 1, max(opcodes[-1][2], 1) + 1)
                here = [e for e in unplaced if (e.place.path, e.place.cell) == (path, cell) and e.place.line in lines]
                diff.is_cut_short |= len(rows) > room
                if shown := rows[:room]:
                    diff.units.setdefault(unit_name(path, cell), []).append(Hunk(shown, _reasons(here)))
                    unplaced, room = [edit for edit in unplaced if edit not in here], room - len(shown)
    diff.other_reasons = _reasons(unplaced)
    return diff


def _rows(old: Listing, new: Listing, opcodes: Sequence[_Opcode]) -> list[Row]:
    first, last = opcodes[0], opcodes[-1]
    indent = common_indent(old.lines[first[1] : last[2]] + new.lines[first[3] : last[4]])
    rows: list[Row] = []
    for tag, old_start, old_end, new_start, new_end in opcodes:
        olds, news = range(old_start, old_end), range(new_start, new_end)
        pairs = list(zip(olds, news, strict=False))
        if tag == "equal":
            rows += [Row("same", was + 1, at + 1, old.html(was, (), indent)) for was, at in pairs]
            continue
        removed, added = {}, {}
        for was, at in pairs:
            removed[was], added[at] = _changed_words(old.lines[was], new.lines[at])
        rows += [Row("removed", was + 1, None, old.html(was, removed.get(was, ()), indent)) for was in olds]
        rows += [Row("added", None, at + 1, new.html(at, added.get(at, ()), indent)) for at in news]
    return rows


def _changed_words(old: str, new: str) -> tuple[list[Mark], list[Mark]]:
    """What lies between the start and the end that two lines share, if they are one line, edited."""
    before, after = (_WORD.findall(line) for line in (old, new))
    head = _shared_characters(before, after)
    tail = _shared_characters(*(_WORD.findall(line[head:])[::-1] for line in (old, new)))
    if len(old[:head].lstrip()) + tail < _ALIKE * min(len(old.lstrip()), len(new.lstrip())):
        return [], []
    return [Mark(head, len(old) - tail, "changed")], [Mark(head, len(new) - tail, "changed")]


def _shared_characters(ours: list[str], theirs: list[str]) -> int:
    pairs = zip(ours, theirs, strict=False)
    return sum(len(word) for word, _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))


def _verbatim(patch: bytes) -> Iterator[Row]:
    listing = Listing(patch.decode(errors="replace"), is_python=False)
    for index, line in enumerate(listing.lines):
        if line.startswith(("+++", "---")) or not line.startswith(("+", "-", " ")):
            yield Row("same", None, None, listing.html(index))
        else:
            change: Change = "added" if line[0] == "+" else "removed" if line[0] == "-" else "same"
            yield Row(change, None, None, listing.html(index, indent=1))


def _reasons(edits: Iterable[Edit]) -> list[Reason]:
    alike: dict[object, Reason] = {}
    for edit in sorted(edits, key=lambda edit: (edit.place.path, edit.place.cell or 0, edit.place.line)):
        reason = alike.setdefault((edit.place.unit, edit.explanation, edit.fidelity, edit.reached), Reason(edit, []))
        if edit.place.line not in reason.lines:
            reason.lines.append(edit.place.line)
    return list(alike.values())
