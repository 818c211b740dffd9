"""Each cause as a picture: its steps in the order of time, and the source with those steps marked on it."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cache

from markupsafe import Markup

from rewriter.sources import Sources
from service.causes import ROLES, by_cause
from service.web.view.code import Listing, Mark, common_indent, listings_of, unit_name
from worker.report import Hazard, HazardKind, Place

_CONTEXT_LINES = 1
_LONGEST_UNFOLDED_GAP = 3
_LONGEST_MARK_LINES = 6
_SAVES_SHOWN = 3
_TITLES: dict[HazardKind, str] = {
    "in-place": "A saved tensor is overwritten in place",
    "step-order": "Weights are stepped before a backward pass that needs them",
    "stale-graph": "A graph outlives its update",
    "freed-graph": "A graph is used after it was freed",
    "refused-write": "Torch refuses an in-place write",
}


@dataclass(frozen=True)
class Step:
    number: int
    role: str  # saved, written or needed
    label: str
    places: list[Place]


@dataclass(frozen=True)
class Row:
    number: int
    html: Markup
    steps: list[Step] = field(default_factory=list)  # that begin on this line
    follows_gap: bool = False


@dataclass(frozen=True)
class Cause:
    title: str
    explanation: str
    silent: bool
    steps: list[Step]
    excerpts: dict[str, list[Row]]  # by the name of the file or cell
    saves_left_out: int


def causes_of(hazards: list[Hazard], sources: Sources) -> list[Cause]:
    listings = cache(lambda path: listings_of(path, sources.read(path)))
    return [_cause(alike, lambda path, cell: listings(path).get(cell)) for alike in by_cause(hazards)]


def _cause(alike: list[Hazard], listing_at: Callable[[str, int | None], Listing | None]) -> Cause:
    first = alike[0]
    saves = [hazard.saved for hazard in alike if hazard.saved]
    places = (saves[:_SAVES_SHOWN], [first.written] if first.written else [], [first.needed] if first.needed else [])
    roles = [each for each in zip(("saved", "written", "needed"), ROLES[first.kind], places, strict=True) if each[2]]
    steps = [Step(number, *role) for number, role in enumerate(roles, 1)]

    units: dict[tuple[str, int | None], list[tuple[Step, Place]]] = {}
    for step in steps:
        for place in step.places:
            units.setdefault((place.path, place.cell), []).append((step, place))
    excerpts = {unit_name(*unit): list(_rows(listing_at(*unit), marked)) for unit, marked in units.items()}
    silent = all(hazard.silent for hazard in alike)
    return Cause(_TITLES[first.kind], first.explanation, silent, steps, excerpts, len(saves[_SAVES_SHOWN:]))


def _rows(listing: Listing | None, marked: list[tuple[Step, Place]]) -> Iterator[Row]:
    if listing is None or not all(0 < place.line <= len(listing.lines) for _, place in marked):
        # The file is not in the project: the script made it, or it belongs to a library.
        for step, place in marked:
            yield Row(place.line, Markup().join([place.source.strip()]), [step])
        return
    numbers = _lines_to_show(listing, [place for _, place in marked])
    indent = common_indent(listing.lines[number - 1] for number in numbers)
    for previous, number in zip([numbers[0] - 1, *numbers], numbers, strict=False):
        line = listing.lines[number - 1]
        marks = [_mark(step, place, number, line) for step, place in marked if number in _lines_of(place)]
        beginning = {step.number: step for step, place in marked if place.line == number}
        yield Row(number, listing.html(number - 1, marks, indent), list(beginning.values()), number > previous + 1)


def _lines_of(place: Place) -> range:
    return range(place.line, min(max(place.end_line, place.line) + 1, place.line + _LONGEST_MARK_LINES))


def _lines_to_show(listing: Listing, places: list[Place]) -> list[int]:
    marked = {number for place in places for number in _lines_of(place) if number <= len(listing.lines)}
    near = {number + offset for number in marked for offset in range(-_CONTEXT_LINES, _CONTEXT_LINES + 1)}
    shown: list[int] = []
    for number in sorted(near):
        if number in marked or (0 < number <= len(listing.lines) and listing.lines[number - 1].strip()):
            is_close = shown and number - shown[-1] - 1 <= _LONGEST_UNFOLDED_GAP
            shown += range(shown[-1] + 1, number + 1) if is_close else [number]
    return shown


def _mark(step: Step, place: Place, number: int, line: str) -> Mark:
    start = max(place.column - 1 if number == place.line else 0, len(line) - len(line.lstrip()))
    end = place.end_column - 1 if number == place.end_line else len(line)
    return Mark(start, end if end > start else len(line), step.role)
