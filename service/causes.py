"""Hazards as people read them: grouped into causes, with a name for each place."""

from __future__ import annotations

from collections.abc import Iterable

from worker.report import Hazard, HazardKind

# What happens at a hazard's `saved`, `written` and `needed`.
ROLES: dict[HazardKind, tuple[str, str, str]] = {
    "in-place": ("saved here", "overwritten here", "needed here"),
    "step-order": ("the old weights are saved here", "stepped here", "needed here"),
    "stale-graph": ("made here", "stepped here", "used again here"),
    "freed-graph": ("saved here", "freed here", "needed again here"),
    "refused-write": ("made here", "written here", "needed here"),
}


def by_cause(hazards: Iterable[Hazard]) -> list[list[Hazard]]:
    """One write often hits a tensor in every layer: that is one cause."""
    causes: dict[object, list[Hazard]] = {}
    for hazard in hazards:
        causes.setdefault((hazard.kind, str(hazard.written), str(hazard.needed)), []).append(hazard)
    return list(causes.values())
