"""When a long trace tells the host what it has seen so far: early on, and soon after its first fault."""

from __future__ import annotations

FIRST_AT = 5  # updates; a run that pauses to be fitted has done so by then
AFTER_FAULT = 3  # as many as the host screens an edit for


class Glimpses:
    def __init__(self) -> None:
        self._next: int | None = FIRST_AT
        self._saw_fault = False

    def is_due(self, clock: int, saw_fault: bool) -> bool:
        if saw_fault and not self._saw_fault:
            self._saw_fault, self._next = True, max(FIRST_AT, clock + AFTER_FAULT)
        if self._next is None or clock < self._next:
            return False
        self._next = None
        return True
