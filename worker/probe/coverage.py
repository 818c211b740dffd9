"""Which of the user's lines ran, and where an exception last passed through their code."""

from __future__ import annotations

import sys
from collections import defaultdict
from collections.abc import Callable
from types import CodeType, FrameType, TracebackType
from typing import Any

from .patching import Pause
from .sites import Sites

_monitoring: Any = getattr(sys, "monitoring", None)  # from Python 3.12; it costs nothing once a line has been seen
_TOOL = 4  # one that Python has not set aside


class Coverage:
    def __init__(self, sites: Sites) -> None:
        self.lines: dict[str, set[int]] = defaultdict(set)
        self.on_error: Callable[[BaseException, TracebackType], None] = lambda *_: None
        self._caught: tuple[str, int] | None = None
        self._sites = sites
        self._tracers: dict[str, Any] = {}

    def start(self) -> None:
        if _monitoring is None:
            sys.settrace(self._on_call)
            return
        events = _monitoring.events
        _monitoring.use_tool_id(_TOOL, "gradmend")
        for event, callback in (
            (events.PY_START, self._on_start),
            (events.LINE, self._on_line),
            (events.RAISE, self._on_raise),
        ):
            _monitoring.register_callback(_TOOL, event, callback)
        _monitoring.set_events(_TOOL, events.PY_START | events.RAISE)

    def take_caught(self) -> tuple[str, int] | None:
        """The line whose exception was swallowed since the last call. The last frame to see one catches it."""
        caught, self._caught = self._caught, None
        return caught

    def _note_error(self, path: str, error: BaseException, traceback: TracebackType | None) -> None:
        if traceback and not isinstance(error, StopIteration | GeneratorExit):
            self._caught = (path, traceback.tb_lineno)
            self.on_error(error, traceback)

    def _on_start(self, code: CodeType, _offset: int) -> object:
        if self._sites.path_of(code.co_filename):
            _monitoring.set_local_events(_TOOL, code, _monitoring.events.LINE)
        return _monitoring.DISABLE

    def _on_line(self, code: CodeType, line: int) -> object:
        self.lines[self._sites.path_of(code.co_filename) or ""].add(line)
        return _monitoring.DISABLE

    def _on_raise(self, code: CodeType, _offset: int, error: BaseException) -> None:
        if path := self._sites.path_of(code.co_filename):
            self._note_error(path, error, error.__traceback__)

    def _on_call(self, frame: FrameType, _event: str, _argument: object) -> Any:
        try:
            return self._tracers[frame.f_code.co_filename]
        except KeyError:
            path = self._sites.path_of(frame.f_code.co_filename)
            return self._tracers.setdefault(frame.f_code.co_filename, path and self._tracer_for(path))

    def _tracer_for(self, path: str) -> Any:
        lines = self.lines[path]

        def on_event(frame: FrameType, event: str, argument: Any) -> Any:
            if event == "line":
                lines.add(frame.f_lineno)
            elif event == "exception":
                self._note_error(path, *argument[1:])
            return on_event

        return on_event


class Uncovered(Pause):
    """For a stretch in which none of the user's code runs. Under Python 3.11 a trace function slows every call."""

    __slots__ = ("_trace",)

    def __enter__(self) -> Pause:
        self._trace = sys.gettrace()
        if self._trace:
            sys.settrace(None)
        return self

    def __exit__(self, *_: object) -> None:
        if self._trace:
            sys.settrace(self._trace)
