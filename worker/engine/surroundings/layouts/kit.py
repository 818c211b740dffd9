"""What layouts are built from."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from worker.stand_ins import Data
from worker.trace import Trace

# From the dataset's folder, with its slash, and the match of what follows it.
Layout = Callable[[str, re.Match[str], Trace], list[Data]]


def images(path: str, height: int, width: int, **fields: Any) -> Data:
    return Data(path=path, kind="images", shape=(3, height, width), **fields)


def listing(path: str, line: str, **fields: Any) -> Data:
    return Data(path=path, kind="list", line=line, **fields)


def lines(line: str, **fields: Any) -> Layout:
    return lambda root, found, _: [listing(root + found[0], line, **fields)]
