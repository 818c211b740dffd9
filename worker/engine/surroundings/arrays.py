"""The arrays of a file: their keys and shapes, from what the script does with them."""

from __future__ import annotations

import math
import re

from rewriter.sources import Sources
from worker.engine.surroundings.contents import array_for
from worker.engine.surroundings.uses import EACH, Use, use_at
from worker.stand_ins import Data
from worker.trace import Miss, Trace

LINES_WITH_KEYS = 12
MOST_KEYS = 24
MOST_VALUES = 1 << 26
MOST_ROWS = 1_000_000

_ARCHIVES = (".npz", ".mat", ".h5", ".hdf5")
_ROWS_BY_RANK = {3: (16, 16), 4: (3, 32, 32), 5: (8, 3, 32, 32)}
_SPLIT = re.compile(r"(public|private)?(train|val|test)", re.IGNORECASE)


def of_file(data: Data, miss: Miss, trace: Trace, sources: Sources) -> list[Data]:
    """`data` is what the file's name suggests."""
    if data.kind not in ("array", "labels"):
        return [data]
    use = use_at(miss.site, trace, sources) if miss.how == "read" else Use()
    if not data.path.endswith(_ARCHIVES):
        return [_shaped(data, use) if data.path.endswith(".npy") and "*" not in data.path else data]
    below = (sources.lines(span.path)[span.line - 1 :][:LINES_WITH_KEYS] for span in trace.innermost(miss.site))
    keys = use.keys or re.findall(r"""(?:\[|\.get\()['"](\w+)['"]""", "".join(map("".join, below)))
    arrays = [array_for(data.path, key) for key in list(dict.fromkeys(keys))[:MOST_KEYS]]
    arrays = arrays if "*" in data.path else [_shaped(each, use[each.key]) for each in arrays]
    counts = {_split_of(each): each.count for each in arrays if each.count}  # labels are as many as their samples
    return [each.model_copy(update={"count": each.count or counts.get(_split_of(each))}) for each in arrays] or [data]


def _split_of(data: Data) -> str:
    return found[0].lower() if (found := _SPLIT.search(data.key or "")) else ""


def _shaped(data: Data, use: Use) -> Data:
    fields: dict[str, object] = {}
    rows, *row = use.reshaped or (0,)
    if (each := use.get(EACH)) and "int" in each.traits and not each.parts:
        fields = {"kind": "labels", "shape": ()}
    elif data.kind == "labels" and use.rank < 3:
        fields = {"shape": (data.classes,)} if "one-hot" in use.traits else {}
    elif row and min(row) > 0 and math.prod(row) * max(rows, 1) <= MOST_VALUES and rows <= MOST_ROWS:
        fields = {"shape": tuple(row)} | ({"count": rows, "dtype": "uint8"} if rows > 1 else {})
    elif "channels-last" in use.traits:
        fields = {"shape": (32, 32, 3), "dtype": "uint8"}
    elif use.rank in _ROWS_BY_RANK:
        fields = {"shape": _ROWS_BY_RANK[use.rank]}
    return data.model_copy(update=fields | ({"kind": "array"} if fields and use.rank >= 3 else {}))
