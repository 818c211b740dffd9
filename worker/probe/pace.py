"""How long an update takes."""

from __future__ import annotations

PLAINLY_TOO_SLOW = 4  # times the limit: no second look is needed


class Pace:
    def __init__(self, slowest: float | None) -> None:
        self.seconds = 0.0
        self._slowest = slowest
        self._marks: list[tuple[int, float]] = []

    def mark(self, clock: int, now: float, batch_at: float | None) -> None:
        """Called before each backward pass."""
        if not self._marks:
            self.seconds = 0 if batch_at is None else 2 * (now - batch_at)  # backward takes at least as long again
        if not self._marks or clock > self._marks[-1][0]:
            self._marks.append((clock, now))
            if gaps := [
                (t - s) / (n - m) for (m, s), (n, t) in zip(self._marks[-6:], self._marks[-6:][1:], strict=False)
            ]:
                self.seconds = sorted(gaps)[len(gaps) // 2]  # the median ignores warm-up and evaluation

    def calls_for_a_pause(self, has_data_to_size: bool) -> bool:
        """Whether the host should fit the run to the time budget before it goes on."""
        if self._slowest is None or len(self._marks) > 4:
            return False
        if self.seconds > PLAINLY_TOO_SLOW * self._slowest:
            return True
        return len(self._marks) == 4 and (has_data_to_size or self.seconds > self._slowest)
