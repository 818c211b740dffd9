"""Users' text, made fit to show. It stays text: the only markup comes from here."""

from __future__ import annotations

import re

from markupsafe import Markup

_TERMINAL_ESCAPE = re.compile(r"\x1b\[[0-?]*[ -/]*[@-~]")
# Controls, and the marks that reorder a line, with which code can be made to read as other code.
_UNSHOWABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def showable(text: str) -> str:
    """One character for each, so that columns still count."""
    return _UNSHOWABLE.sub("\ufffd", text)


def prose(text: str) -> Markup:
    """What stands between backticks is set as code."""
    parts = re.split(r"`([^`\n]+)`", showable(text))
    return Markup().join(Markup("<code>{}</code>").format(part) if at % 2 else part for at, part in enumerate(parts))


def as_on_terminal(output: str) -> str:
    """Without colours, and with only the last state of each progress bar."""
    lines = _TERMINAL_ESCAPE.sub("", output).split("\n")
    return showable("\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)).strip("\n")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
