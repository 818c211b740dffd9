"""How close each module's gradients came to the reference's."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

from worker.report import Agreement
from worker.trace import Trace, Update

MODULES_LISTED = 200


@dataclass
class _Tensor:
    module: str
    error: float = 0
    agrees: bool = True


@dataclass
class Errors:
    """One comparison's largest relative error for each tensor, by its learner and its position there."""

    tensors: dict[tuple[str, int], _Tensor] = field(default_factory=dict)

    def compared(self, run: Trace, update: Update) -> None:
        if (update.learner, len(update.gradients) - 1) in self.tensors:
            return
        names = run.learners[update.learner].parameters if update.learner in run.learners else []
        for position in range(len(update.gradients)):
            module = names[position].rpartition(".")[0] if position < len(names) else ""
            self.tensors.setdefault((update.learner, position), _Tensor(module or run.label(update.learner).strip("`")))

    def note(self, learner: str, position: int, error: float, agrees: bool) -> None:
        tensor = self.tensors[learner, position]
        tensor.error = max(tensor.error, math.inf if math.isnan(error) else error)
        tensor.agrees &= agrees


def by_module(comparisons: Iterable[Errors]) -> list[Agreement]:
    """The worst of all the comparisons, in the order of the weights. Of too many modules, the closest are left out."""
    grouped: dict[str, list[tuple[tuple[str, int], _Tensor]]] = defaultdict(list)
    for errors in comparisons:
        for key, tensor in errors.tensors.items():
            grouped[tensor.module].append((key, tensor))
    worst = {module: max(tensor.error for _, tensor in entries) for module, entries in grouped.items()}
    listed = set(sorted(worst, key=lambda module: -worst[module])[:MODULES_LISTED])
    return [
        Agreement(
            module=module,
            parameters=len({key for key, _ in entries}),
            error=worst[module] if math.isfinite(worst[module]) else None,
            agrees=all(tensor.agrees for _, tensor in entries),
        )
        for module, entries in grouped.items()
        if module in listed
    ]
