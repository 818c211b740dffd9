"""Puts users' text into GitHub's Markdown so that it stays text: no markup, link, mention or reference."""

from __future__ import annotations

import re
from collections.abc import Iterable

from service.web.view.text import showable

MOST_BYTES = 65_000  # a comment or a check's text takes 65,535, and this leaves room for a marker

_LONGEST_LINE = 1500
_LONGEST_LIST_BYTES = 12_000
_LEFT_OUT = "_Some of this is left out, since GitHub limits the length._"
_CODE_SPAN = re.compile(r"`([^`]+)`")
_MARKUP = re.compile(r"[\\`*_\[\]<>&|~$#]|^[-+=]")
_NUMBERED = re.compile(r"^\d+(?=[.)](?: |$))")
# GitHub looks for these in the rendered text, so escaping would not stop them. A zero-width space does.
_LINKED = re.compile(r"@|#(?=\d)|:(?=//)|\bwww(?=\.)|\bgh(?=-\d)", re.IGNORECASE)


def plain(raw: str, longest: int = _LONGEST_LINE) -> str:
    """One line, for where no Markdown is read."""
    line = showable(" ".join(raw.split()))
    return line if len(line) <= longest else line[: longest - 1] + "…"


def text(raw: str) -> str:
    """One line of prose. What it has in backticks stays code."""
    parts = _CODE_SPAN.split(re.sub("`{2,}", "'", plain(raw)))
    return "".join(code(part) if index % 2 else _escaped(part) for index, part in enumerate(parts))


def code(raw: str) -> str:
    line = plain(raw) or " "
    fence = _fence(line, shortest=1)
    return f"{fence} {line} {fence}" if "`" in line else f"`{line}`"


def block(raw: str, language: str = "text") -> str:
    content = showable(raw.replace("\r\n", "\n").replace("\r", "\n")).removesuffix("\n")
    fence = _fence(content, shortest=3)
    return f"{fence}{language}\n{content}\n{fence}"


def survives_copying(data: bytes) -> bool:
    """Whether `block` shows these very bytes."""
    content = data.decode(errors="surrogateescape")
    return showable(content) == content and "\ufeff" not in content


def bullets(title: str, items: Iterable[str]) -> str:
    """Nothing, if there are no items. They are Markdown already, and each is said once."""
    lines = [f"- {item}" for item in dict.fromkeys(items)]
    size = 0
    for count, line in enumerate(lines):
        size += len(line.encode())
        if size > _LONGEST_LIST_BYTES and count:
            lines[count:] = [f"- and {len(lines) - count:,} more"]
            break
    return "\n".join([f"**{title}**\n", *lines]) if lines else ""


def fits(blocks: Iterable[str]) -> bool:
    return sum(len(each.encode()) + 2 for each in blocks) + len(_LEFT_OUT) <= MOST_BYTES


def document(blocks: Iterable[str]) -> str:
    """A block that does not fit is left out whole, so no fence is ever cut open."""
    kept: list[str] = []
    ending = []
    for each in filter(None, blocks):
        if fits([*kept, each]):
            kept.append(each)
        else:
            ending = [_LEFT_OUT]
    return "\n\n".join(kept + ending)


def _escaped(prose: str) -> str:
    escaped = _MARKUP.sub(r"\\\g<0>", _LINKED.sub("\\g<0>\u200b", prose))
    return _NUMBERED.sub(r"\g<0>\\", escaped)


def _fence(content: str, shortest: int) -> str:
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", content))])
