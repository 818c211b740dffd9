"""How the commonest public datasets lie on disk. One missed path tells the dataset, and so where the rest belongs."""

from __future__ import annotations

import re

from worker.engine.surroundings.layouts import geometry, graphs, language, records, vision
from worker.stand_ins import Data
from worker.trace import Miss, Trace

_LAYOUTS = vision.LAYOUTS | geometry.LAYOUTS | graphs.LAYOUTS | records.LAYOUTS | language.LAYOUTS


def known(miss: Miss, trace: Trace) -> list[Data]:
    """Empty if the path is of no known dataset."""
    for ending, layout in _LAYOUTS.items() if miss.how != "write" else ():
        if found := re.search(f"(?:^|(?<=/))(?:{ending})$", miss.path):
            return layout(miss.path[: found.start()], found, trace)
    return []
