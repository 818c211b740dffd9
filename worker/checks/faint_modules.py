"""Modules whose gradients are far smaller than the rest of their update's, as under a tiny loss weight.

One such tensor may get nothing but rounding, as a bias before BatchNorm does. A whole module seldom does,
and an adaptive optimizer trains it at full speed. So each module is also held to its own size.
"""

from __future__ import annotations

from collections import Counter, defaultdict

from worker.trace import Trace

MODULE_TOLERANCE = 0.01
FEWEST_MISSES = 3


class FaintModules:
    def __init__(self, run: Trace) -> None:
        self._run = run
        self._measured: Counter[str] = Counter()
        self._missed: Counter[str] = Counter()

    def note(self, learner: str, norms: list[float], errors: list[float]) -> None:
        names = self._run.learners[learner].parameters if learner in self._run.learners else []
        modules: dict[str, list[tuple[float, float]]] = defaultdict(list)
        for name, norm, error in zip(names, norms, errors, strict=False):
            if name and norm + error:
                modules[name.rpartition(".")[0]].append((norm, error))
        for module, tensors in modules.items():
            norm, error = map(max, zip(*tensors, strict=True))
            self._measured[module] += 1
            self._missed[module] += error > MODULE_TOLERANCE * norm

    def first_that_is_off(self) -> str | None:
        """In most updates: a gradient may cancel now and then."""
        often = (name for name, count in self._missed.items() if count >= max(FEWEST_MISSES, self._measured[name] / 2))
        return next(often, None)
