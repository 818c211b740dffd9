"""What the tracer costs: a traced training step beside a step of the same script without gradmend (Linux).

    python benchmarks/traced_step.py [mlp] [resnet18] [memory]

The traced side is a reference run as a job makes it: in the sandbox, with every hook, recording its gradients.
Each side is a fork of a process that has imported torch, on one thread, and the two take turns.
"""

from __future__ import annotations

import contextlib
import io
import json
import multiprocessing
import runpy
import shutil
import statistics
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from rewriter.sources import Sources
from worker.engine.runner import Runner
from worker.limits import Limits
from worker.sandbox import Sandbox
from worker.task_spec import TaskSpec

SCRIPT = Path(__file__).with_name("timed_training.py")
LIMITS = Limits(run_seconds=600, job_seconds=3600, threads=1)


class Pair(NamedTuple):
    traced: float
    baseline: float

    @property
    def ratio(self) -> float:
        return self.traced / self.baseline


def mlp_step(rounds: int = 9) -> Pair:
    """CPU seconds for a step of a small MLP. The baseline runs under `detect_anomaly`."""
    return _measure("seconds", ("mlp", "64", "200"), rounds, baseline_mode="anomaly")


def resnet18_step(rounds: int = 3) -> Pair:
    """CPU seconds for a step of ResNet-18 on 8 images of 224 by 224. The baseline is a plain step."""
    return _measure("seconds", ("resnet18", "8", "3"), rounds)


def resnet50_memory(batch: int = 16) -> Pair:
    """Peak resident megabytes over four steps of ResNet-50 on images of 224 by 224."""
    return _measure("megabytes", ("resnet50", str(batch), "2"), rounds=1)


def _measure(figure: str, args: tuple[str, ...], rounds: int, baseline_mode: str = "") -> Pair:
    context = multiprocessing.get_context("forkserver")
    context.set_forkserver_preload(["torch", "torch._dynamo"])
    pairs = []
    with _sandbox() as sandbox:
        for _ in range(rounds):
            with context.Pool(1) as pool:
                baseline = pool.apply(_plain, [(*args, baseline_mode)])
            traced = _traced(sandbox, args)
            pairs.append(Pair(*(json.loads(output.splitlines()[-1])[figure] for output in (traced, baseline))))
    return Pair(*map(statistics.median, zip(*pairs, strict=True)))


@contextlib.contextmanager
def _sandbox() -> Iterator[Sandbox]:
    with contextlib.closing(Sandbox(LIMITS, sandboxed=True)) as sandbox:
        shutil.copy(SCRIPT, sandbox.source)
        yield sandbox


def _plain(args: tuple[str, ...]) -> str:
    import torch

    torch.set_num_threads(LIMITS.threads)
    sys.argv = [SCRIPT.name, *args]
    with contextlib.redirect_stdout(io.StringIO()) as output:
        runpy.run_path(str(SCRIPT), run_name="__main__")
    return output.getvalue()


def _traced(sandbox: Sandbox, args: tuple[str, ...]) -> str:
    runner = Runner(sandbox, TaskSpec(SCRIPT.name, args), LIMITS, lambda _: None, lambda: False)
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
