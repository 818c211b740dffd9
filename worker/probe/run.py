"""One run of the user's script, from its first line to the result message."""

from __future__ import annotations

import contextlib
import errno
import math
import os
import runpy
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

import torch

from . import kernels, operands
from .backward import Backwards
from .channel import Channel
from .compiler import Compiler
from .coverage import Coverage
from .glimpses import Glimpses
from .lenient import is_refusal
from .options import Options
from .pace import Pace
from .parameters import Parameters
from .patching import wrap
from .randomness import Seeds, reseed, steady_the_order_of_sets
from .repeated_items import RepeatedItems
from .saved import GraphReleased
from .sites import Sites
from .standins import StandIns
from .standins.absent import unimportable
from .steady_clock import SteadyClock
from .surroundings import Keyboard, Loaders, OwnPackagesHidden, forget_shadowed, give_terminal
from .swallowed import Swallowed
from .tape import Tape
from .tensors import Unwatched
from .tracer import Tracer
from .updates import Updates
from .workspace import PROJECT, TAPES

BACKWARDS_WITHOUT_UPDATE = 2000
SLOW_START = 0.2  # of the time limit
PROGRESS_SECONDS = 0.25

_leave = os._exit


class Run:
    def __init__(self, scratch: Path, options: Options, channel: Channel) -> None:
        self._project, self._options, self._channel = scratch / PROJECT, options, channel
        self._sites = Sites(str(self._project))
        self._compiler = Compiler(self._sites)
        self._coverage = Coverage(self._sites)
        self._parameters = Parameters()
        self._tape = Tape(scratch / TAPES, options.record, options.follow)
        self._updates = Updates(options, self._sites, self._parameters, self._tape)
        self._tracer = None
        if options.traced:
            self._tracer = Tracer(options, self._sites, self._parameters, self._updates, self._coverage)
        self._backwards = Backwards(self._sites, self._before_backward, self._tracer, lambda: self._updates.steps)
        self._loaders = Loaders(lambda: len(self._backwards.losses), options.one_batch)
        self._swallowed = Swallowed(self._sites, lambda: len(self._backwards.losses), lambda: self._coverage.marks_run)
        self._directory = self._project / options.directory
        os.chdir(self._directory)
        self._stand_ins = StandIns(options, self._sites, scratch, self._finish)
        self._seeds = Seeds(options.seed, options.stand_ins["own_seeds"], self._stand_ins.note)
        self._steady_clock = SteadyClock(self._sites)
        self._pace = Pace(options.slowest_pace)
        self._glimpses = Glimpses()
        self._started = self._reported = time.monotonic()
        self._training_since: float | None = None  # filling a replay buffer, or reading data, may take long
        self._marks_run = 0
        self._process = os.getpid()

    def execute(self) -> NoReturn:
        self._prepare()
        self._sites.begin_here()
        try:
            with self._tracer.installed(self._compiler) if self._tracer else contextlib.nullcontext():
                if self._options.module:
                    runpy.run_module(self._options.module, run_name="__main__", alter_sys=True)
                else:
                    runpy.run_path(str(self._project / self._options.entry), run_name="__main__")
        except SystemExit as stop:
            if stop.code and (reported := self._reported_by_a_library(stop)):
                self._failed(reported)
            self._exit(stop.code, self._sites.of_traceback(stop.__traceback__))
        except GraphReleased:
            self._finish("budget")
        except BaseException as error:
            self._failed(error)
        if swallowed := self._swallowed.last_error():
            self._failed(swallowed)
        self._finish("finished")

    def _exit(self, status: object, site: int) -> NoReturn:
        if (swallowed := self._swallowed.last_error()) and (self._backwards.losses or self._is_deep(swallowed)):
            self._failed(swallowed)
        self._finish("exit_error" if status else "exit", message=str(status), site=site)

    def _reported_by_a_library(self, stop: SystemExit) -> BaseException | None:
        """Hydra and Sacred call the script's function, print its error, and exit."""
        if not isinstance(caught := stop.__context__, Exception) or not self._own_frames(caught):
            return None
        catcher = traceback.extract_tb(caught.__traceback__)[0]
        return None if self._sites.path_of(catcher.filename) else caught

    def _exit_at_once(self, leave: Callable[[int], NoReturn], status: int) -> NoReturn:
        """`os._exit` would take the findings with it."""
        if os.getpid() == self._process and threading.current_thread() is threading.main_thread():
            self._exit(status, self._sites.here())
        leave(status)

    def _is_deep(self, error: BaseException) -> bool:
        """As under `try: main()`. A handler round a single check says more than the error does."""
        return len(self._own_frames(error)) > 1

    def _own_frames(self, error: BaseException) -> list[traceback.FrameSummary]:
        return [frame for frame in traceback.extract_tb(error.__traceback__) if self._sites.path_of(frame.filename)]

    def _prepare(self) -> None:
        script = self._project / self._options.entry
        args = (
            os.path.expanduser(each) if each.startswith("~/") else each for each in self._options.args
        )  # as a shell does
        sys.argv = [os.path.relpath(script), *args, *self._options.stand_ins["arguments"]]
        os.environ.update(self._options.variables)
        if self._options.without_gpu:
            os.environ["CUDA_VISIBLE_DEVICES"] = ""
        given = filter(None, self._options.variables.get("PYTHONPATH", "").split(os.pathsep))
        folders = [str(self._directory if self._options.module else script.parent), *map(os.path.abspath, given)]
        sys.path[:0] = folders
        forget_shadowed(folders)
        sys.meta_path.insert(0, OwnPackagesHidden)
        give_terminal()
        sys.stdin = Keyboard(
            self._options.stand_ins["answers"], lambda: self._finish("keyboard", site=self._sites.here())
        )
        signal.signal(signal.SIGALRM, lambda *_: self._look_at_the_start())
        signal.setitimer(signal.ITIMER_REAL, SLOW_START * self._options.seconds)
        self._compiler.install()
        self._swallowed.install(self._compiler)
        self._coverage.install(self._compiler)
        if self._options.one_item:
            self._compiler.add(RepeatedItems(lambda: len(self._backwards.losses)).change)
        self._seeds.install()
        steady_the_order_of_sets()
        if self._options.traced:
            self._steady_clock.install()
        self._updates.install()
        self._backwards.install()
        self._loaders.install()
        self._stand_ins.install(self._compiler, self._coverage, self._clock)
        if self._options.traced or self._options.steady_kernels:
            kernels.install()
        wrap(os, "_exit", self._exit_at_once)

    def _before_backward(self) -> None:
        """Runs stop here, between rounds of updates, by leaving the process: a bare `except:` cannot catch that."""
        losses, now = self._backwards.losses, time.monotonic()
        if losses and not math.isfinite(losses[-1][1]):
            self._finish("not_finite", site=losses[-1][0])
        self._swallowed.forget()
        self._stand_ins.on_backward()
        self._steady_clock.on_backward()
        if self._tape.strayed:
            self._finish("strayed")
        if self._options.one_batch:
            reseed(self._options.seed)
        # A GPU's first forward pass loads its kernels, and says nothing of the pace.
        batch_at = None if torch.cuda.is_initialized() else self._loaders.last_batch_at
        self._pace.mark(self._clock(), now, batch_at, self._sites.here)
        if self._pace.calls_for_a_pause(self._stand_ins.has_made_up_data):
            self._finish("paused", site=self._sites.here())
        self._training_since = self._training_since or now
        met_new_code, self._marks_run = self._coverage.marks_run > self._marks_run, self._coverage.marks_run
        # Lines count as covered, so a backward pass must go through the forward pass that first ran them.
        goes_on = met_new_code and self._options.patience is not None
        if self._spent(now - self._training_since) and not goes_on:
            self._finish("budget")
        if self._options.glimpses and self._tracer and self._glimpses.is_due(self._clock(), self._tracer.saw_fault):
            with Unwatched(), torch.no_grad():
                self._channel.send("glimpse", trace=self._result({"kind": "budget"}))
        if losses and now - self._reported > PROGRESS_SECONDS:
            self._reported = now
            latest = next(value for site, value in reversed(losses) if site == losses[0][0])  # one curve, in a game too
            self._channel.send("progress", updates=self._clock(), loss=latest)

    def _look_at_the_start(self) -> None:
        """A script that is still making or evaluating many samples need not use up its time: it can have fewer."""
        can_lower = self._stand_ins.has_large_counts and not self._options.stand_ins["needs_its_counts"]
        can_lower |= self._stand_ins.evaluates_first
        if can_lower and self._options.slowest_pace and not self._backwards.losses:
            self._finish("timeout", site=self._sites.here())
        signal.signal(signal.SIGALRM, lambda *_: self._out_of_time())
        signal.setitimer(signal.ITIMER_REAL, max(self._started + self._options.seconds - time.monotonic(), 0.001))

    def _out_of_time(self) -> NoReturn:
        pause = time.monotonic() - self._reported
        still_training = pause < self._options.seconds / 4 or self._pace.has_paused_as_long(pause)
        self._finish("budget" if still_training and self._clock() else "timeout", site=self._sites.here(), pause=pause)

    def _clock(self) -> int:
        # Without the tracer, hand-written updates go unseen: count backward passes instead.
        return self._updates.lead or (0 if self._tracer else self._backwards.most_at_one_site)

    def _spent(self, elapsed: float) -> bool:
        clock, patience, enough = self._clock(), self._options.patience, self._options.enough
        if not clock:
            return len(self._backwards.losses) >= BACKWARDS_WITHOUT_UPDATE
        if patience is None:
            return clock >= self._options.updates
        if self._tracer and self._tracer.seen_enough:
            return True
        if self._loaders.in_first_epoch:
            return clock >= enough and elapsed > 2 * patience
        return clock >= self._options.updates or (clock >= enough and elapsed > patience)

    def _failed(self, error: BaseException) -> NoReturn:
        self._coverage.note(error)
        lines = ["Traceback (your frames only):\n", *traceback.format_list(self._own_frames(error))]
        text = "".join(lines + traceback.format_exception_only(error))
        site = self._sites.of_traceback(error.__traceback__)
        if isinstance(error, SyntaxError) and (path := self._sites.path_of(error.filename or "")):
            site = self._sites.intern([(path, error.lineno or 1, 0, error.lineno or 1, 0)])
        self._finish(
            "disk" if isinstance(error, OSError) and error.errno == errno.ENOSPC else "error",
            site=site,
            error=type(error).__name__,
            message=_message(error)[:2000],
            traceback=text.replace(f"{self._project}{os.sep}", "")[-4000:],
            refusal=is_refusal(error),
            keys=_keys_in_reach(error) if isinstance(error, KeyError) else {},
            operands=operands.of_the_failure(error, self._sites),
            unimportable=unimportable(error, self._sites, str(self._project)),
        )

    def _finish(self, kind: str, **ending: Any) -> NoReturn:
        status = 0
        try:
            if os.getpid() == self._process:  # not a process that the script forked
                signal.setitimer(signal.ITIMER_REAL, 0)
                self._channel.send("result", trace=self._last_result({"kind": kind, **ending}))
        except BaseException:
            status = 1
            traceback.print_exc()
        finally:
            for stream in (sys.stdout, sys.stderr):
                with contextlib.suppress(Exception):  # the script's own logger need not have the method
                    stream.flush()
            _leave(status)

    def _last_result(self, ending: dict[str, Any]) -> dict[str, Any]:
        if ending["kind"] == "error" and kernels.have_failed():  # no tensor on the GPU can be read any more
            so_far = {"clock": self._clock(), "losses": self._backwards.losses, "stacks": self._sites.stacks}
            return {"ending": ending, "device": "cuda", **so_far}
        with Unwatched(), torch.no_grad():
            if self._tracer:
                self._tracer.finish()
            result = self._result(ending) | self._stand_ins.findings()
            self._tape.close()
        return result

    def _result(self, ending: dict[str, Any]) -> dict[str, Any]:
        findings = self._tracer.findings() if self._tracer else {}
        learners = self._parameters.learners.values()
        return {
            **findings,
            "seconds": time.monotonic() - self._started,
            "seed_matters": self._seeds.matter,
            "seeds_given": self._seeds.given,
            "epoch": self._loaders.epoch,
            "pace": self._pace.seconds,
            "ending": ending,
            "caught": self._swallowed.findings(),
            "clock": self._clock(),
            "losses": self._backwards.losses,
            "updates": self._updates.records,
            "learners": {
                learner.name: {
                    "label": learner.label,
                    "parameters": [leaf.name for leaf in learner.leaves],
                    "descends": not learner.leaves or learner.descends,
                }
                for learner in learners
            },
            "weights_finite": not any(leaf.has_diverged for learner in learners for leaf in learner.leaves),
            "device": self._parameters.device,
            "lines": {path: sorted(lines) for path, lines in self._coverage.lines.items()},
            "in_first_epoch": self._loaders.in_first_epoch,
            "shuffled_batches": self._loaders.shuffled_batches,
            "had_workers": self._loaders.had_workers,
            "stacks": self._sites.stacks,
        }


def _message(error: BaseException) -> str:
    """With a Windows path as it was written, so that it can be told which missing file this is about."""
    return str(error).replace("\\\\", "\\") if isinstance(error, OSError) else str(error)


def _keys_in_reach(error: BaseException) -> dict[str, list[str]]:
    """Those of each small dictionary in the frame that raised."""
    *_, (frame, _) = traceback.walk_tb(error.__traceback__)
    tables = {name: value for name, value in frame.f_locals.items() if isinstance(value, dict) and len(value) <= 100}
    return {name: [str(key)[:100] for key in table] for name, table in list(tables.items())[:100]}
