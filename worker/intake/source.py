"""Parses a user's script or notebook, or says why it is not usable Python."""

from __future__ import annotations

import ast
import re
from pathlib import Path

from rewriter.depth import refuse_if_too_deep
from rewriter.legacy_syntax import translate_or_refuse
from rewriter.notebook import Notebook, is_notebook
from rewriter.translation import Unreadable, parse
from worker.task_spec import InputRefused

_MB = 1024 * 1024
_MAX_SOURCE_MB = 4  # a syntax tree can take hundreds of times the size of its source
_MAX_NOTEBOOK_MB = 64  # most of which is pictures
_STRAY_NULS = 3  # binary data and UTF-16 have more


def read_source(root: Path, name: str) -> bytes:
    most_mb = _MAX_NOTEBOOK_MB if is_notebook(name) else _MAX_SOURCE_MB
    try:
        with (root / name).open("rb") as file:
            source = file.read(most_mb * _MB + 1)
    except OSError as error:
        raise InputRefused("unreadable", f"Cannot read {name!r}: {error.strerror}.") from error
    if 0 < source.count(b"\0") <= _STRAY_NULS < source.count(b"\n") // 2:
        line = source.partition(b"\0")[0].count(b"\n") + 1
        raise InputRefused("not_python", f"{name!r} has a NUL byte on line {line}, which Python refuses. Remove it.")
    if b"\0" in source:
        raise InputRefused("not_python", f"{name!r} is not Python source: it holds binary data, or is UTF-16.")
    if len(source) > most_mb * _MB:
        raise _too_large(name, most_mb)
    return source


def parse_source(root: Path, name: str, *, thorough: bool = False) -> ast.Module:
    """Legacy syntax is translated first. `thorough` adds what only the compiler finds, and what libcst cannot take."""
    source, notebook = read_source(root, name), None
    try:
        if is_notebook(name):
            notebook = Notebook(source)
            if len(source := notebook.script) > _MAX_SOURCE_MB * _MB:
                raise _too_large(name, _MAX_SOURCE_MB)
        if translation := translate_or_refuse(source):
            source = translation.data
        tree = parse(source, thorough=thorough)
        if thorough:
            refuse_if_too_deep(tree, source)
    except Unreadable as error:
        raise InputRefused(error.code, f"{name!r} {_by_cell(str(error), notebook)}") from error
    return tree


def _by_cell(message: str, notebook: Notebook | None) -> str:
    if notebook is None:
        return message
    return re.sub(r"\bline (\d+)", lambda line: "line {1} of cell {0}".format(*notebook.locate(int(line[1]))), message)


def _too_large(name: str, most_mb: int) -> InputRefused:
    advice = "Clear its outputs" if most_mb == _MAX_NOTEBOOK_MB else "Move its data to a file"
    return InputRefused("too_large", f"{name!r} is over {most_mb} MB of source. {advice}.")
