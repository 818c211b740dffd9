"""Runs jobs on Redis and PostgreSQL while workers, services, Redis and PostgreSQL are killed at random.

    python -m benchmarks.fault_run

It starts every server itself, on loopback. The engine is the tests' scripted one, which sleeps and runs no code.
"""

from __future__ import annotations

import argparse
import sys
import tempfile
import time
from pathlib import Path

from tests.service.faults import fault_run


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--jobs", type=int, default=100)
    parser.add_argument("--services", type=int, default=2)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    began = time.monotonic()
    folder = Path(tempfile.mkdtemp(prefix="fault-run-"))
    print(f"The logs are in {folder}")
    tally = fault_run(folder, **vars(options), pause_seconds=1.5)
    print(", ".join(f"{fault}: {count}" for fault, count in sorted(tally.faults.items())))
    print(f"{options.jobs} jobs accepted, {tally.stored} stored, {tally.done_once} done exactly once")
    print(f"{tally.restarted} were started more than once; {time.monotonic() - began:.0f} s in all")
    sys.exit(not tally.stored == tally.done_once == options.jobs)


if __name__ == "__main__":
    main()
