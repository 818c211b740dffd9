"""Which of the user's lines ran, and where an exception last passed through their code."""

from __future__ import annotations

import builtins
import contextlib
import sys
from collections import defaultdict
from collections.abc import Callable, Iterator
from types import TracebackType

from .compiler import Compiler
from .marks import CAUGHT, RAN, Marks
from .sites import Sites


class Coverage:
    def __init__(self, sites: Sites) -> None:
        self.on_error: Callable[[BaseException, TracebackType], None] = lambda *_: None
        self.left_out: dict[str, set[int]] = defaultdict(set)  # lines that began, and that a stand-in passed over
        self._caught: tuple[str, int] | None = None
        self._sites = sites
        self._marks = Marks()
        self._ran: set[int] = set()

    @property
    def lines(self) -> dict[str, set[int]]:
        found: dict[str, set[int]] = defaultdict(set)
        for mark in sorted(self._ran):
            path, lines = self._marks.lines[mark]
            found[path] |= lines - self.left_out[path]
        return found

    @property
    def marks_run(self) -> int:
        return len(self._ran)

    def install(self, compiler: Compiler) -> None:
        vars(builtins).update({RAN: self._ran.add, CAUGHT: lambda: self.note(sys.exc_info()[1])})
        compiler.add(self._marks.add_to)

    def take_caught(self) -> tuple[str, int] | None:
        """The line whose exception was swallowed since the last call."""
        caught, self._caught = self._caught, None
        return caught

    @contextlib.contextmanager
    def forgetting_errors(self) -> Iterator[None]:
        """For errors that a stand-in swallows, and the script never would."""
        caught = self._caught
        try:
            yield
        finally:
            self._caught = caught

    def note(self, error: BaseException | None) -> None:
        """For each of the user's frames that it has passed through. The outermost is the one that catches it."""
        entries, entry = [], None if error is None else error.__traceback__
        while entry is not None:
            entries.append(entry)
            entry = entry.tb_next
        if error is not None and not isinstance(error, StopIteration | GeneratorExit):
            for entry in reversed(entries):
                if path := self._sites.path_of(entry.tb_frame.f_code.co_filename):
                    self._caught = (path, entry.tb_lineno)
                    self.on_error(error, entry)
