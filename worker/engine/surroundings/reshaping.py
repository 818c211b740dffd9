"""Changing some of the made-up data, and leaving the rest as it is."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from worker.stand_ins import Data, StandIns
from worker.trace import Trace

SIDES = (256, 64, 32, 512, 224, 128, 28)
RATES = (22_050, 44_100, 48_000, 24_000, 8_000)
WORDY = ("{word", "{sentence}")
TABLES = (".csv", ".tsv")

Change = Callable[[Data], Data]


def guessed_and_read(now: StandIns, given: tuple[Data, ...], trace: Trace) -> list[Data]:
    return [data for data in now.data if data not in given and f"data:{data.path}" in trace.stand_ins]


def each_way(now: StandIns, chosen: list[Data], change: Change) -> Iterator[StandIns]:
    chosen = [data for data in chosen if change(data) != data]
    yield changed(now, chosen, change)
    yield from (changed(now, [data], change) for data in chosen[::-1][:4])


def in_step(now: StandIns, chosen: list[Data], versions: Callable[[Data], Iterator[Data]]) -> Iterator[StandIns]:
    """All in their first version, then all in their second, and so on."""
    for others in zip(*map(versions, chosen), strict=False):
        yield changed(now, chosen, dict(zip(chosen, others, strict=True)).__getitem__)


def changed(now: StandIns, chosen: list[Data], change: Change) -> StandIns:
    return now.changed(data=tuple(change(data) if data in chosen else data for data in now.data))


def update(data: Data, **fields: object) -> Data:
    return data.model_copy(update=fields)


def with_channels(data: Data, channels: int) -> Data:
    if data.has_rows and len(data.shape) != 3:
        return update(data, shape=(channels, 32, 32))
    if data.has_rows and data.shape[-1] in (1, 3):
        return update(data, shape=(*data.shape[:-1], channels))
    return (
        update(data, shape=(channels, *data.shape[1:])) if data.has_rows or data.kind in ("images", "masks") else data
    )


def with_side(data: Data, side: int) -> Data:
    return update(data, shape=(data.shape[0], side, side))
