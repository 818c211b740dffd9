"""Measures each figure of docs/performance.md beside its baseline, and says whether it holds.

    make bench                                  # all of them; leave the machine idle
    python -m benchmarks.speed --cases 5 warm   # one figure, on every fifth case

It needs Linux, two cores and Redis.
"""

from __future__ import annotations

import argparse
import shutil
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from benchmarks import jobs, traced_step
from benchmarks.jobs import GRADMEND, Case, seconds

Measurement = list[tuple[float, float]]  # ours and the baseline, for each case or round


class Figure(NamedTuple):
    title: str
    unit: str
    must_reach: float
    measure: Callable[[list[Case]], Measurement]
    higher_is_better: bool = False


def _help(_: list[Case]) -> Measurement:
    return [(seconds([GRADMEND, "--help"]), seconds([sys.executable, "-c", "pass"])) for _ in range(15)]


def _check(cases: list[Case]) -> Measurement:
    with tempfile.TemporaryDirectory() as folder:
        for copy in range(10):
            for case in cases:
                shutil.copytree(case.root, Path(folder, str(copy), case.name))
        return [(seconds([GRADMEND, "check", folder]), seconds([GRADMEND, "check", f"{folder}/0"])) for _ in range(3)]


FIGURES = {
    "warm": Figure("Upload to verified patch, against the crash", "s", 0.6, jobs.warm),
    "cold": Figure("`gradmend fix`, against the crash", "s", 1.8, jobs.cold),
    "mlp": Figure("Traced MLP step, against `detect_anomaly`", "s", 1.0, lambda _: [traced_step.mlp_step()]),
    "resnet": Figure("Traced ResNet-18 step, against plain", "s", 1.5, lambda _: [traced_step.resnet18_step()]),
    "memory": Figure("Traced ResNet-50 step, against plain", "MB", 2.0, lambda _: [traced_step.resnet50_memory()]),
    "check": Figure("`gradmend check` on 10 times the files", "s", 11, _check),
    "help": Figure("`gradmend --help`, against `python -c pass`", "s", 25, _help),
    "workers": Figure("Two workers, against one", "jobs/min", 1.7, jobs.two_workers, higher_is_better=True),
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("figures", nargs="*", metavar="FIGURE", help=", ".join(FIGURES))
    parser.add_argument("--cases", type=int, default=1, metavar="N", help="take every Nth case")
    options = parser.parse_args()
    if unknown := set(options.figures) - set(FIGURES):
        parser.error(f"There is no figure {min(unknown)!r}.")
    cases = jobs.cases_to_fix()[:: options.cases]
    misses = 0
    print("| Figure | gradmend | Baseline | Ratio | Must reach | |\n|---|---|---|---|---|---|")
    for figure in (FIGURES[name] for name in options.figures or FIGURES):
        pairs = figure.measure(cases)
        ours, baseline = (statistics.median(each) for each in zip(*pairs, strict=True))
        ratio = statistics.median(mine / theirs for mine, theirs in pairs)
        holds = ratio >= figure.must_reach if figure.higher_is_better else ratio <= figure.must_reach
        misses += not holds
        sizes = f"{ours:.4g} {figure.unit} | {baseline:.4g} {figure.unit}"
        print(
            f"| {figure.title} | {sizes} | {ratio:.2f}x | {figure.must_reach}x | {'holds' if holds else 'MISSED'} |",
            flush=True,
        )
    return int(misses > 0)


if __name__ == "__main__":
    sys.exit(main())
