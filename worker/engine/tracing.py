"""Turns plans into traces, in the sandbox and within the job's time. No run is made twice."""

from __future__ import annotations

import base64
import dataclasses
import math
import signal
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from pydantic import ValidationError

from rewriter.sources import Sources
from worker.checks.runs import Problem
from worker.engine.setup import SHELL_SECONDS, Setup
from worker.report import ReasonCode
from worker.run_plan import RunPlan
from worker.sandbox import Sandbox
from worker.sandbox.lane import Message
from worker.sandbox.schedule import Order, Schedule
from worker.stand_ins import StandIns
from worker.task_spec import Cancelled, Progress, ProgressListener
from worker.trace import Ending, Trace

SANDBOX_GRACE_SECONDS = 60  # for laying out the project and sending the result


class OutOfTime(Exception):
    pass


class _Overtaken(Exception):
    """The run that was glimpsed has ended, so there is no more need to guess."""


class Run(NamedTuple):
    """All that decides what a run shows."""

    files: frozenset[tuple[str, bytes | None]]
    plan: RunPlan
    stand_ins: StandIns
    slowest_pace: float | None = None  # set if it may pause to be fitted

    @classmethod
    def of(cls, sources: Sources, plan: RunPlan, stand_ins: StandIns, slowest_pace: float | None = None) -> Run:
        return cls(frozenset(sources.changed.items()), plan, stand_ins, slowest_pace)


class Tracing:
    def __init__(self, sandbox: Sandbox, setup: Setup, listener: ProgressListener, cancelled: Callable[[], bool]):
        self.imports: list[str] = []  # libraries to load once for all runs
        self._setup, self._listener, self._cancelled = setup, listener, cancelled
        # What a preparation makes may be random, so another lane could get other data.
        self._schedule = Schedule(sandbox, side_by_side=not (setup.settings.prepare or setup.shell))
        self._deadline = time.monotonic() + setup.limits.job_seconds
        self._status = Progress(stage="start", message="")
        self._orders: dict[Run, Order] = {}
        self._traces: dict[Run, Trace] = {}
        self._glimpsed: Order | None = None  # while the engine looks ahead from it
        self._is_prepared = False

    @property
    def seconds_left(self) -> float:
        return self._deadline - time.monotonic()

    def announce(self, status: Progress) -> None:
        if not self._glimpsed:
            self._status = status
            self._listener(status)

    def prepare(self) -> Problem | None:
        """Runs the project's preparation command, and what a shell script does before it trains."""
        command = self._setup.settings.prepare
        if command and (problem := self._run_preparation(command)):
            return problem
        if shell := self._setup.shell:
            request = {"shell": shell, "prepare": True, "prepared": bool(command), "seconds": SHELL_SECONDS}
            self._is_prepared = "commands" in self._wait(Order(request, SHELL_SECONDS + SANDBOX_GRACE_SECONDS))
        return None

    def _run_preparation(self, command: str) -> Problem | None:
        self.announce(Progress(stage="start", message="Preparing the project"))
        seconds = self._setup.limits.job_seconds / 2
        request = {"prepare": command, "variables": self._setup.variables, "seconds": seconds}
        ended = self._wait(Order(request, seconds + SANDBOX_GRACE_SECONDS))
        self._is_prepared = ended.get("status") == 0 and not ended.get("limit")
        if self._is_prepared:
            return None
        fault = f"broke the limit on {limit}" if (limit := ended.get("limit")) else "failed"
        reason = f"The preparation command `{command[:200]}` {fault}. It runs in the project's root, with no network."
        return Problem(ReasonCode.PREPARE_FAILED, f"{reason} Its last output:\n\n{str(ended.get('output'))[-1000:]}")

    def trace(self, run: Run, on_glimpse: Callable[[Trace], None] | None = None) -> Trace:
        """`on_glimpse` may ask for other traces. It is left as soon as this run ends."""
        if run not in self._traces:
            order = self._order(run)
            trace = self._traces[run] = _trace_of(order, self._wait(order, on_glimpse))
            del self._orders[run]
            if trace.ending.kind != "paused":
                self._traces[run._replace(slowest_pace=None)] = trace
            if order.lost_sandbox:
                self.prepare()  # what it made went with the sandbox
        return self._traces[run]

    def repeat(self, run: Run) -> None:
        """For its tape."""
        self._traces.pop(run, None)
        self.trace(run)

    def is_known(self, run: Run) -> bool:
        return run in self._traces

    def is_foreseen(self, run: Run) -> bool:
        return run in self._traces or (run in self._orders and self._schedule.is_expected(self._orders[run]))

    def expect(self, runs: Iterable[Run]) -> None:
        """Spare lanes make these ahead of time. Any that is news voids the earlier guesses."""
        runs = [run for run in dict.fromkeys(runs) if run not in self._traces]
        if self._schedule.has_room and not all(map(self.is_foreseen, runs)):
            self._schedule.expect([self._order(run) for run in runs])

    def expect_nothing(self) -> None:
        self._schedule.expect([])

    def _order(self, run: Run) -> Order:
        if run not in self._orders or not self._schedule.is_expected(self._orders[run]):
            options = self._options(run)
            files = {path: None if data is None else base64.b64encode(data).decode() for path, data in run.files}
            request = {"options": options, "files": files, "imports": self.imports, "prepared": self._is_prepared}
            self._orders[run] = Order(
                request, options["seconds"] + SANDBOX_GRACE_SECONDS, run.plan.record, run.plan.follow
            )
        return self._orders[run]

    def _options(self, run: Run) -> dict[str, Any]:
        command, longest = self._setup.command, self._setup.limits.run_seconds
        return {
            **dataclasses.asdict(run.plan),
            "entry": self._setup.spec.entry,
            "args": self._setup.spec.args,
            "module": command.script if command.is_module else None,
            "directory": command.directory,
            "variables": dict(run.stand_ins.variables) | self._setup.variables,
            "stand_ins": run.stand_ins.model_dump(),
            "slowest_pace": run.slowest_pace,
            "glimpses": self._schedule.has_room and run.plan.record is not None,
            # Late in a job, a run leaves time for those that must follow it.
            "seconds": min(run.plan.seconds, longest, max(self.seconds_left / 2.5, longest / 4)),
        }

    def _wait(self, order: Order, on_glimpse: Callable[[Trace], None] | None = None) -> Message:
        def meanwhile() -> None:
            self._poll()
            if self._glimpsed:
                if self._glimpsed.ended and not order.ended:
                    self._schedule.keep(order)  # the engine will most likely ask for it next
                    raise _Overtaken
            elif progress := order.progress:
                order.progress = None
                self._pass_on(progress)
            if on_glimpse and (glimpse := order.glimpse) and not order.result:
                order.glimpse, self._glimpsed = None, order
                try:
                    on_glimpse(Trace.from_probe(glimpse.get("trace")))
                except (_Overtaken, ValidationError):
                    pass
                finally:
                    self._glimpsed = None

        self._poll()
        self._schedule.wait(order, meanwhile)
        return order.ended or {}

    def _pass_on(self, message: Message) -> None:
        loss, updates = message.get("loss"), message.get("updates")
        if isinstance(loss, float) and math.isfinite(loss) and isinstance(updates, int):
            self._listener(self._status.model_copy(update={"loss": loss, "updates": updates}))

    def _poll(self) -> None:
        if self._cancelled():
            raise Cancelled
        if self.seconds_left < 0:
            raise OutOfTime


def _trace_of(order: Order, ended: Message) -> Trace:
    trace = Trace(ending=_ending(ended.get("limit"), ended.get("status")))
    if order.result and not order.lost_sandbox:
        try:
            trace = Trace.from_probe(order.result.get("trace"))
        except ValidationError as error:
            ending = Ending(kind="crashed", message="it sent a result that is not valid")
            return Trace(ending=ending, output=str(error)[:4000])
    trace.output = str(ended.get("output"))[-4000:]
    return trace


def _ending(limit: object, status: object) -> Ending:
    """For a run that sent no result."""
    if limit in ("time", "memory", "processes", "disk", "output"):
        return Ending.model_validate({"kind": "timeout" if limit == "time" else limit})
    if status == 0:
        return Ending(kind="exit")
    if isinstance(status, int) and -status in signal.valid_signals():
        return Ending(kind="crashed", message=signal.strsignal(-status) or "")
    return Ending(kind="crashed", message="the sandbox ended" if status is None else f"exit status {status}"[:100])
