"""Deals runs out to a sandbox's lanes: first those that are waited for, then those that are only expected."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass

from worker.sandbox.lane import Lane, Message
from worker.sandbox.lanes import Sandbox

TAPES_KEPT = 3  # in each lane, beside the one being recorded


class TapeLost(Exception):
    """No lane has the tape that a run is to follow."""


@dataclass(eq=False)
class Order:
    """A request for a run, and what has come of it."""

    request: Message
    seconds: float
    records: str | None = None
    follows: str | None = None
    progress: Message | None = None
    glimpse: Message | None = None
    result: Message | None = None
    ended: Message | None = None
    lost_sandbox: bool = False


class Schedule:
    def __init__(self, sandbox: Sandbox, side_by_side: bool) -> None:
        self._sandbox, self._side_by_side = sandbox, side_by_side
        self._waited_for: list[Order] = []  # several, if the engine looks ahead while it waits
        self._expected: list[Order] = []
        self._running: dict[Lane, Order] = {}
        self._tapes: dict[Lane, list[str]] = defaultdict(list)

    @property
    def has_room(self) -> bool:
        return len(self._lanes) > 1

    def is_under_way(self, order: Order) -> bool:
        return bool(order.ended) or order in self._running.values()

    def is_expected(self, order: Order) -> bool:
        return order in self._expected or self.is_under_way(order)

    def expect(self, orders: list[Order]) -> None:
        """In place of those that were expected so far."""
        self._expected = [order for order in dict.fromkeys(orders) if not order.ended]
        for lane, order in list(self._running.items()):
            if order not in self._expected and order not in self._waited_for:
                self._interrupt(lane)

    def keep(self, order: Order) -> None:
        """Goes on expecting a run that is no longer waited for."""
        if order not in self._expected:
            self._expected.insert(0, order)

    def wait(self, order: Order, meanwhile: Callable[[], None]) -> None:
        """`meanwhile` is called often. It may wait for other runs, or raise."""
        is_surprise = not self.is_expected(order)
        self._waited_for.append(order)
        try:
            while not order.ended:
                self._sandbox.revive()
                self._deal()
                if not self.is_under_way(order) and (is_surprise or order.follows):
                    self._make_way(order)
                for lane, message in self._sandbox.listen():
                    self._take(lane, message)
                self._deal()
                meanwhile()
        finally:
            self._waited_for.remove(order)

    @property
    def _lanes(self) -> list[Lane]:
        return self._sandbox.lanes if self._side_by_side else self._sandbox.lanes[:1]

    def _lanes_for(self, order: Order) -> list[Lane]:
        lanes = [lane for lane in self._lanes if lane.versions or lane is self._lanes[0]]
        return [lane for lane in lanes if not lane.is_closed and order.follows in (None, *self._tapes[lane])]

    def _deal(self) -> None:
        for order in (*self._waited_for, *self._expected):
            free = [lane for lane in self._lanes_for(order) if not lane.is_busy]
            if free and not self.is_under_way(order):
                self._begin(max(free, key=lambda lane: bool(lane.versions)), order)

    def _begin(self, lane: Lane, order: Order) -> None:
        for tapes in self._tapes.values():
            tapes[:] = [tape for tape in tapes if tape != order.records]
        tapes = self._tapes[lane] = sorted(self._tapes[lane], key=lambda tape: tape == order.follows)[-TAPES_KEPT:]
        self._running[lane], order.result = order, None
        lane.begin({**order.request, "tapes": tapes}, order.seconds)

    def _make_way(self, order: Order) -> None:
        lanes = self._lanes_for(order)
        if order.follows and not lanes:
            raise TapeLost
        if all(lane in self._running for lane in lanes):  # else one is about to be free
            guesses = [lane for lane in self._running if lane in lanes and self._running[lane] not in self._waited_for]
            if guesses:
                self._interrupt(guesses[-1])  # the latest to begin

    def _interrupt(self, lane: Lane) -> None:
        del self._running[lane]
        lane.interrupt()

    def _take(self, lane: Lane, message: Message) -> None:
        if (order := self._running.get(lane)) is None:
            return  # of a run that was interrupted
        if (kind := message.get("kind")) in ("progress", "glimpse", "result"):
            setattr(order, kind, message)
        elif kind == "ended":
            del self._running[lane]
            if lane.is_closed and lane is not self._sandbox.lanes[0]:
                return  # the cause may be that there were two: the first lane runs it again
            order.ended, order.lost_sandbox = message, lane.is_closed
            if order in self._expected:
                self._expected.remove(order)
            if order.records and order.result:
                self._tapes[lane].append(order.records)
