"""Translates syntax that Python 3 rejects: Python 2's, and `async` as a name. All other bytes are kept."""

from __future__ import annotations

import contextlib
import re

from rewriter import encoding
from rewriter.legacy_syntax.edits import EXPLANATIONS
from rewriter.translation import Change, Translation, Unreadable, parse

__all__ = [
    "EXPLANATIONS",
    "PRINT_TO_FILE",
    "Change",
    "Translation",
    "Unreadable",
    "asks_for_python2",
    "translate",
    "translate_or_refuse",
]

PRINT_TO_FILE = re.compile(rb"print[ \t]*>>")  # Python 3 parses this, as a shift
_MOST_BYTES = 1 << 20  # fissix is written in Python, and takes seconds on this much


def asks_for_python2(data: bytes) -> bool:
    """By its first line, which a notebook's script takes from the kernel. Its syntax may suit Python 3 as well."""
    return re.match(rb"#![^\r\n]*python2", data) is not None


def translate(data: bytes, path: str = "") -> Translation | None:
    """None if there is nothing to do, or nothing that can be done. Costs one `ast.parse` on an ordinary file."""
    with contextlib.suppress(Unreadable):
        return translate_or_refuse(data, path)
    return None


def translate_or_refuse(data: bytes, path: str = "") -> Translation | None:
    """None if Python 3 reads the file as it is. A missing coding line is added too. Raises Unreadable."""
    declared = encoding.declare(data, path)
    source = declared.data if declared else data
    objection = None
    try:
        parse(source)
        if not PRINT_TO_FILE.search(source):
            return declared
    except Unreadable as error:
        if error.code != "syntax_error":
            raise
        objection = error
    if len(data) > _MOST_BYTES:
        if objection:
            raise objection
        return declared

    from rewriter.legacy_syntax.translator import rewrite

    rewritten = rewrite(data, path, objection)
    if rewritten is None:
        return declared
    if declared := encoding.declare(rewritten.data, path):
        rewritten = Translation(declared.data, declared.changes + rewritten.changes, rewritten.is_python2)
    parse(rewritten.data)
    return rewritten
