"""python -m tests.generated validate|score: check the generator, or measure the engine with it."""

import argparse
import sys
from collections import Counter, defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue

from tests.generated import projects, scoring, validation
from tests.generated.judge import Judge
from tests.generated.kinds import FAMILY
from tests.generated.samples import generate
from worker.limits import Limits
from worker.sandbox import Sandbox


def dump(sample, folder):
    projects.write(sample.faulty, folder / "project")
    for group, variants in (("right", sample.twins), ("wrong", sample.wrong)):
        diffs = {f"{name}.diff": projects.diff(sample.faulty, files).decode() for name, files in variants.items()}
        projects.write(diffs, folder / group)


def validate(samples, options):
    invalid = 0
    with Judge() as judge:
        for sample in samples:
            flaws = validation.flaws(judge, sample)
            invalid += bool(flaws)
            line = f"{sample} {'; '.join(flaws) or 'ok'}"
            if options.wrong:
                wrong = judge.wrong_repairs(sample)
                for name in sample.wrong:
                    line += f"\n{'':6}{name}: {wrong[name].error or 'runs' if name in wrong else 'is right'}"[:120]
            print(line, flush=True)
    print(f"{len(samples) - invalid} of {len(samples)} samples are valid")
    return invalid == 0


def print_totals(results, outcomes):
    """A sample with several faults counts under each kind, and once in the total."""
    counts = defaultdict(Counter)
    for result in results:
        for row in {*result.sample.kinds, "total"}:
            counts[row][result.outcome] += 1
    print(f"\n{'':38}" + "".join(f"{outcome:>18}" for outcome in outcomes))
    for row in [*FAMILY, "total"]:
        if row in counts:
            print(f"{FAMILY.get(row, ''):13}{row:25}" + "".join(f"{counts[row][outcome]:18}" for outcome in outcomes))


def score(samples, options):
    # Imported late, so that `validate` runs whatever state the engine is in.
    from worker.engine import Workshop

    results, idle = [], SimpleQueue()

    def note(result):
        results.append(result)
        print(f"{result}\n", end="", flush=True)
        if options.dump:
            report = {f"{result.wrong_repair or 'report'}.json": result.report.model_dump_json(indent=2)}
            projects.write(report, options.dump / str(result.sample.index))

    def work(sample):
        workshop = idle.get()
        try:
            if options.wrong:
                for name in judge.wrong_repairs(sample):
                    note(scoring.score_wrong_repair(workshop, sample, name))
            else:
                note(scoring.score_fix(workshop, judge, sample))
        finally:
            idle.put(workshop)

    with ExitStack() as stack:
        judge = stack.enter_context(Judge())
        for _ in range(options.jobs):
            idle.put(stack.enter_context(Workshop(Sandbox(Limits(), sandboxed=True))))
        list(stack.enter_context(ThreadPoolExecutor(options.jobs)).map(work, samples))
    good = [scoring.REFUSED] if options.wrong else [scoring.REPAIRED, scoring.MISSED]
    print_totals(results, [*good, scoring.WRONGLY_VERIFIED])
    return all(result.outcome in good for result in results)


def main():
    parser = argparse.ArgumentParser(prog="python -m tests.generated", description=__doc__)
    parser.add_argument("command", choices=["validate", "score"])
    parser.add_argument("--count", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1, help="samples to score at a time")
    parser.add_argument("--only", type=lambda text: [int(n) for n in text.split(",")], metavar="INDEX,...")
    parser.add_argument("--wrong", action="store_true", help="judge the wrong repairs")
    parser.add_argument("--dump", type=Path, metavar="DIR", help="write each sample's files and reports here")
    options = parser.parse_args()
    samples = [generate(index, options.seed) for index in options.only or range(options.count)]
    if options.dump:
        for sample in samples:
            dump(sample, options.dump / str(sample.index))
    return 0 if {"validate": validate, "score": score}[options.command](samples, options) else 1


if __name__ == "__main__":
    sys.exit(main())
