"""What the tracer costs: a traced training step beside a step of the same script without gradmend (Linux).

    python -m benchmarks.traced_step [mlp] [resnet18] [memory]

The traced side is a reference run as a job makes it: in the sandbox, with every hook, recording its gradients.
The other is `python timed_training.py`. Both have one thread, and they take turns.
"""

from __future__ import annotations

import contextlib
import json
import os
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from rewriter.sources import Sources
from worker.engine.runner import Runner
from worker.engine.setup import set_up
from worker.limits import Limits
from worker.sandbox import Sandbox
from worker.sandbox.launch import KEEP_FREED_MEMORY
from worker.task_spec import TaskSpec

SCRIPT = Path(__file__).with_name("timed_training.py")
LIMITS = Limits(lanes=1, run_seconds=600, job_seconds=3600, threads=1)


class Pair(NamedTuple):
    traced: float
    baseline: float

    @property
    def ratio(self) -> float:
        return self.traced / self.baseline


def mlp_step(rounds: int = 5) -> Pair:
    """CPU seconds for a step of a small MLP. The baseline runs under `detect_anomaly`."""
    return _measure("seconds", ("mlp", "64", "400"), rounds, baseline_mode="anomaly")


def resnet18_step(rounds: int = 3) -> Pair:
    """CPU seconds for a step of ResNet-18 on 4 images of 224 by 224. The baseline is a plain step."""
    return _measure("seconds", ("resnet18", "4", "3"), rounds)


def resnet50_memory(batch: int = 8) -> Pair:
    """Megabytes that building ResNet-50 and four steps on images of 224 by 224 add to the process, at their peak."""
    return _measure("megabytes", ("resnet50", str(batch), "2"), rounds=1)


def _measure(figure: str, args: tuple[str, ...], rounds: int, baseline_mode: str = "") -> Pair:
    pairs = []
    with contextlib.closing(Sandbox(LIMITS, sandboxed=True)) as sandbox:
        shutil.copy(SCRIPT, sandbox.source)
        for _ in range(rounds):
            baseline, traced = _plain((*args, baseline_mode)), _traced(sandbox, args)
            pairs.append(Pair(*(json.loads(output.splitlines()[-1])[figure] for output in (traced, baseline))))
    return Pair(*map(statistics.median, zip(*pairs, strict=True)))


def _plain(args: tuple[str, ...]) -> str:
    environment = {**os.environ, "OMP_NUM_THREADS": str(LIMITS.threads), "MKL_NUM_THREADS": str(LIMITS.threads)}
    return subprocess.check_output([sys.executable, SCRIPT, *args], env=environment | KEEP_FREED_MEMORY, text=True)


def _traced(sandbox: Sandbox, args: tuple[str, ...]) -> str:
    setup = set_up(sandbox.source, TaskSpec(SCRIPT.name, args), LIMITS)
    runner = Runner(sandbox, setup, lambda _: None, lambda: False)
    trace = runner.reference(Sources(sandbox.source), runner.plan(updates=10_000)).trace
    if trace.ending.kind != "finished" or not trace.passes:
        raise RuntimeError(f"The traced run ended with {trace.ending}:\n{trace.output}")
    return trace.output


def main(wanted: list[str]) -> None:
    rows = {
        "mlp": (mlp_step, "small MLP: traced {0.traced:.6f} s, under detect_anomaly {0.baseline:.6f} s"),
        "resnet18": (resnet18_step, "ResNet-18: traced {0.traced:.3f} s, plain {0.baseline:.3f} s"),
        "memory": (resnet50_memory, "ResNet-50: traced {0.traced:.0f} MB, plain {0.baseline:.0f} MB"),
    }
    for name in wanted or rows:
        measure, text = rows[name]
        pair = measure()
        print(f"{text.format(pair)}, {pair.ratio:.2f}x", flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
