"""The geometry of the charts. Positions are percentages, so that a chart fits any width and its text keeps its size."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

_MOST_TICKS = 5
_SMOOTHED_FROM_POINTS = 40
_SMOOTHING_SHARE = 0.04  # of the points, on each side
_LARGEST = 1e150  # beyond it, a range could overflow
_ERROR_DECADES = (-8, 1)

Point = tuple[float, float | None]


@dataclass(frozen=True)
class Tick:
    at: float
    label: str


@dataclass(frozen=True)
class Chart:
    title: str
    x_label: str
    x_ticks: list[Tick]
    y_ticks: list[Tick]
    path: str
    trend: str  # empty for a curve too short to smooth
    first: float
    last: float
    not_finite: int


class _Axis:
    def __init__(self, low: float, high: float, *, counts: bool) -> None:
        """An axis that `counts` has whole ticks and ends with its data. Any other ends on a tick."""
        if high - low <= max(abs(high) * 1e-9, 1e-30):
            margin = 1 if counts else max(abs(high) / 10, 1e-3)
            low, high = low - margin, high + margin
        rough = max((high - low) / _MOST_TICKS, 1 if counts else 0)
        power = 10.0 ** math.floor(math.log10(rough))
        self._step = next(power * factor for factor in (1, 2, 5, 10, 20) if power * factor >= rough)
        self._low = low if counts else math.floor(low / self._step) * self._step
        self._high = high if counts else math.ceil(high / self._step) * self._step

    def at(self, value: float) -> float:
        return round(100 * (value - self._low) / (self._high - self._low), 2)

    def ticks(self) -> list[Tick]:
        first, last = math.ceil(self._low / self._step - 1e-6), math.floor(self._high / self._step + 1e-6)
        digits = max(len(str(max(abs(first), abs(last)))) + 1, 4)
        values = [count * self._step for count in range(first, last + 1)]
        return [Tick(self.at(value), f"{value:.{digits}g}") for value in values]


def line_chart(title: str, x_label: str, points: Sequence[Point]) -> Chart | None:
    """None if no value is finite. The line breaks where one is not."""
    points = [(x, y if y is not None and abs(y) < _LARGEST else None) for x, y in points]
    finite = [(x, y) for x, y in points if y is not None]
    if not finite:
        return None
    values = [y for _, y in finite]
    across = _Axis(0, max(x for x, _ in points), counts=True)
    up = _Axis(min(values), max(values), counts=False)

    def path(line: Sequence[Point]) -> str:
        runs = (run for is_gap, run in itertools.groupby(line, lambda point: point[1] is None) if not is_gap)
        # "h0" makes a dot of a lone point.
        return "".join(f"M{' '.join(f'{across.at(x)},{100 - up.at(y or 0):.2f}' for x, y in run)}h0" for run in runs)

    trend = ""
    if len(values) >= _SMOOTHED_FROM_POINTS and len(finite) == len(points):
        reach = math.ceil(len(values) * _SMOOTHING_SHARE)
        # The window narrows at the ends, so that it stays centred and a steep start is not flattened.
        reaches = [min(reach, at, len(values) - 1 - at) for at in range(len(values))]
        trend = path([(finite[at][0], fmean(values[at - r : at + r + 1])) for at, r in enumerate(reaches)])
    y_ticks = [Tick(round(100 - tick.at, 2), tick.label) for tick in up.ticks()]
    not_finite = len(points) - len(finite)
    return Chart(title, x_label, across.ticks(), y_ticks, path(points), trend, values[0], values[-1], not_finite)


def error_position(error: float | None) -> float:
    """Where a relative error lies on a logarithmic bar. One that is not finite fills it."""
    low, high = _ERROR_DECADES
    decade = high if error is None else math.log10(error) if error > 0 else low
    return round(100 * (min(max(decade, low), high) - low) / (high - low), 2)
