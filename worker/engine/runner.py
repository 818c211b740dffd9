"""Runs versions of one project in the sandbox, within the job's time."""

from __future__ import annotations

import base64
import dataclasses
import math
import signal
import time
import uuid
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError

from rewriter.sources import Sources
from worker.checks.runs import Problem
from worker.engine.setup import Setup
from worker.report import ReasonCode
from worker.run_plan import Adjustment, RunPlan
from worker.sandbox import Sandbox, SandboxLost
from worker.sandbox.process import Message
from worker.stand_ins import StandIns
from worker.task_spec import Cancelled, Progress, ProgressListener, Stage
from worker.trace import Ending, Trace

PATIENCE_SHARE = 0.15  # of a run's time limit
TRACE_SHARE = 0.035  # of the job's: a job traces about ten times
FEWEST_TRACED_UPDATES = 10
UPDATES_IN_A_RUN = 250  # a script that is too slow for this many gets a smaller batch
SANDBOX_GRACE_SECONDS = 60  # for laying out the project and sending the result
SLOWER_THAN_ITS_REFERENCE = 4
TAPES_KEPT = 3  # as in the probe


class OutOfTime(Exception):
    pass


@dataclasses.dataclass(frozen=True)
class Reference:
    """A traced run that others can follow in lockstep."""

    sources: Sources
    plan: RunPlan
    trace: Trace


class Runner:
    def __init__(
        self,
        sandbox: Sandbox,
        setup: Setup,
        listener: ProgressListener,
        cancelled: Callable[[], bool],
    ) -> None:
        self.setup, self.spec, self.limits = setup, setup.spec, setup.limits
        self.stand_ins = StandIns(data=setup.settings.data, batch=setup.settings.budget.batch_size)
        self.discarded: set[StandIns] = set()
        self.is_fitted = False  # until then, a run pauses once it knows its pace, if there is something to fit
        self.pace = 0.0  # seconds for a traced update
        self.paths: tuple[str, ...] = ()  # the entry script, and what it imports
        self.imports: list[str] = []  # libraries to load once for all runs
        self.heading = ""  # put before each progress message
        self.lenient = False  # switched on for good by the first write that torch refuses
        self.keeps_graphs = False  # switched on for good by the first pass that needs a graph that was let go
        self.old_code = False  # switched on for good by a sign of age, or by an error
        self._sandbox, self._listener, self._cancelled = sandbox, listener, cancelled
        self._deadline = time.monotonic() + self.limits.job_seconds
        self._status = Progress(stage="start", message="")
        self._references: dict[object, Reference] = {}
        self._plain_runs: dict[object, Trace] = {}
        self._failed_trials: dict[object, Trace] = {}
        self._tapes: list[str] = []
        self._is_prepared = False

    @property
    def time_spent(self) -> float:
        """As a share of the job's."""
        return 1 - (self._deadline - time.monotonic()) / self.limits.job_seconds

    @property
    def slowest_pace(self) -> float:
        return self.limits.run_seconds / UPDATES_IN_A_RUN

    def prepare(self) -> Problem | None:
        """Runs the project's preparation command, if it has one."""
        if not (command := self.setup.settings.prepare):
            return None
        self.announce("start", "Preparing the project")
        seconds = self.limits.job_seconds / 2
        request = {"prepare": command, "variables": self.setup.variables, "seconds": seconds}
        try:
            *_, ended = self._sandbox.run(request, seconds + SANDBOX_GRACE_SECONDS, self._poll)
        except SandboxLost as lost:
            ended = {"limit": lost.limit, "output": str(lost)}
        self._is_prepared = ended.get("status") == 0 and not ended.get("limit")
        if self._is_prepared:
            return None
        fault = f"broke the limit on {limit}" if (limit := ended.get("limit")) else "failed"
        reason = f"The preparation command `{command[:200]}` {fault}. It runs in the project's root, with no network."
        return Problem(ReasonCode.PREPARE_FAILED, f"{reason} Its last output:\n\n{str(ended.get('output'))[-1000:]}")

    def announce(self, stage: Stage, message: str) -> None:
        self._status = Progress(stage=stage, message=self.heading + message)
        self._listener(self._status)

    def plan(self, seed: int = 0, updates: int | None = None) -> RunPlan:
        """The usual budget, which a slow script may cut short; or just `updates`."""
        patience = None if updates else PATIENCE_SHARE * self.limits.run_seconds
        affordable = int(TRACE_SHARE * self.limits.job_seconds / self.pace) if self.pace else RunPlan.enough
        enough = min(max(affordable, FEWEST_TRACED_UPDATES), RunPlan.enough)
        return RunPlan(updates or self.limits.run_updates, seed, patience, enough)

    def first_look(self, sources: Sources, plan: RunPlan) -> Reference:
        """A reference, unless it pauses to be fitted."""
        if plan.seed == 0 and (failed := self._failed_trials.get(self._key(sources, RunPlan(0)))):
            return Reference(sources, _taped(plan), failed)
        return self.reference(sources, plan) if self.is_fitted else self._record(sources, _taped(plan), may_pause=True)

    def trial(self, sources: Sources, stand_ins: StandIns, updates: int) -> Trace:
        """A short trace with other stand-ins."""
        trace = self.run(sources, self.plan(updates=updates), stand_ins, may_pause=not self.is_fitted)
        if trace.ending.kind == "error":  # a longer run would end alike
            self._failed_trials[self._key(sources, RunPlan(0), stand_ins)] = trace
        return trace

    def reference(self, sources: Sources, plan: RunPlan, adjustment: Adjustment | None = None) -> Reference:
        plan = plan.adjusted(adjustment or Adjustment())
        if (key := self._key(sources, plan)) not in self._references:
            self._references[key] = self._record(sources, _taped(plan))
        return self._references[key]

    def follow(self, reference: Reference, sources: Sources, updates: int | None = None) -> Trace:
        """Run `sources` as the reference was run, but without its cuts and rewinds: the patch must do those."""
        if reference.plan.record not in self._tapes:
            self._record(reference.sources, reference.plan)
        ran = reference.trace
        whole = ran.clock if ran.ending.kind == "budget" else ran.clock + 3  # far enough to show extra updates
        plan = dataclasses.replace(
            reference.plan, cuts=(), rewinds=(), drops=(), record=None, follow=reference.plan.record
        )
        # A wrong edit can make a script hang.
        seconds = SLOWER_THAN_ITS_REFERENCE * ran.seconds + self.limits.run_seconds / 4
        plan = dataclasses.replace(plan, updates=min(updates or whole, whole), patience=None, seconds=seconds)
        return self.run(sources, plan)

    def run(self, sources: Sources, plan: RunPlan, stand_ins: StandIns | None = None, may_pause: bool = False) -> Trace:
        if not plan.traced and (known := self._plain_runs.get(self._key(sources, plan, stand_ins))):
            return known
        asked = dataclasses.replace(plan, lenient=self.lenient, old_code=self.old_code, keeps_graphs=self.keeps_graphs)
        trace = self._run_once(sources, self._options(asked, stand_ins or self.stand_ins, may_pause))
        if not plan.traced:
            self._plain_runs[self._key(sources, plan, stand_ins)] = trace
        elif trace.ending.refusal and not self.lenient:
            self.lenient = True
            return self.run(sources, plan, stand_ins, may_pause)
        elif trace.released and not self.keeps_graphs:
            self.keeps_graphs = True
            return self.run(sources, plan, stand_ins, may_pause)
        return trace

    def _key(self, sources: Sources, plan: RunPlan, stand_ins: StandIns | None = None) -> object:
        plan = dataclasses.replace(plan, record=None)
        return frozenset(sources.changed.items()), plan, self.old_code and plan.traced, stand_ins or self.stand_ins

    def _record(self, sources: Sources, plan: RunPlan, may_pause: bool = False) -> Reference:
        trace = self.run(sources, plan, may_pause=may_pause)
        self._tapes = [*self._tapes, plan.record or ""][-TAPES_KEPT:]
        return Reference(sources, plan, trace)

    def _options(self, plan: RunPlan, stand_ins: StandIns, may_pause: bool) -> dict[str, Any]:
        command, left = self.setup.command, self._deadline - time.monotonic()
        return {
            **dataclasses.asdict(plan),
            "entry": self.spec.entry,
            "args": self.spec.args,
            "module": command.script if command.is_module else None,
            "directory": command.directory,
            "variables": self.setup.variables,
            "stand_ins": stand_ins.model_dump(),
            "slowest_pace": self.slowest_pace if may_pause else None,
            # Late in a job, a run leaves time for those that must follow it.
            "seconds": min(plan.seconds, self.limits.run_seconds, max(left / 2.5, self.limits.run_seconds / 4)),
        }

    def _run_once(self, sources: Sources, options: dict[str, Any]) -> Trace:
        self._poll()
        files = {path: data and base64.b64encode(data).decode() for path, data in sources.changed.items()}
        request: Message = {
            "options": options,
            "files": {path: "" if data == b"" else data for path, data in files.items()},
        }
        request.update(imports=self.imports, prepared=self._is_prepared)
        trace = None
        try:
            for message in self._sandbox.run(request, options["seconds"] + SANDBOX_GRACE_SECONDS, self._poll):
                if message.get("kind") == "progress":
                    self._pass_on(message)
                elif message.get("kind") == "result":
                    trace = Trace.from_probe(message.get("trace"))
                elif message.get("kind") == "ended":
                    trace = trace or Trace(ending=_ending(message.get("limit"), message.get("status")))
                    trace.output = str(message.get("output"))[-4000:]
        except SandboxLost as lost:
            self._tapes = []
            self.prepare()  # what it made went with the sandbox
            return Trace(ending=_ending(lost.limit, None), output="" if lost.limit else str(lost)[-4000:])
        except ValidationError as error:
            self._tapes = []
            return Trace(
                ending=Ending(kind="crashed", message="it sent a result that is not valid"), output=str(error)[:4000]
            )
        assert trace is not None
        return trace

    def _pass_on(self, message: dict[str, Any]) -> None:
        update = Progress.model_validate(
            {**self._status.model_dump(), **{k: message.get(k) for k in ("updates", "loss")}}
        )
        if update.loss is not None and math.isfinite(update.loss):
            self._listener(update)

    def _poll(self) -> None:
        if self._cancelled():
            raise Cancelled
        if time.monotonic() > self._deadline:
            raise OutOfTime


def _taped(plan: RunPlan) -> RunPlan:
    return dataclasses.replace(plan, record=uuid.uuid4().hex)


def _ending(limit: object, status: object) -> Ending:
    """For a run that sent no result."""
    if limit:
        return Ending.model_validate({"kind": "timeout" if limit == "time" else limit})
    if status == 0:
        return Ending(kind="exit")
    if isinstance(status, int) and -status in signal.valid_signals():
        return Ending(kind="crashed", message=signal.strsignal(-status) or "")
    return Ending(kind="crashed", message="the sandbox ended" if status is None else f"exit status {status}"[:100])
