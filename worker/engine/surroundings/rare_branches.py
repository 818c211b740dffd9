"""Logging, sampling and saving often wait for step 1000. One run hurries them, to show the errors that lie there."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from dataclasses import replace

from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.runner import Runner
from worker.stand_ins import Data
from worker.trace import Trace

SHORTEST_PERIOD = 5  # a shorter one tests for something else, such as an even size
UPDATES_WITHOUT_EPOCHS = 20
TIME_SHARE = 0.25  # of a run's time limit
FOLDERS_MADE = 3


def hurried_run(runner: Runner, sources: Sources, trace: Trace) -> Trace | None:
    """None if `trace`, which is of much the same code, passed no such branch by. It is no evidence about training."""
    places = tuple(
        (file.path, test.lineno, test.col_offset)
        for file in files_of(sources, trace.lines)
        for branch in file.nodes(ast.If)
        if _was_passed_by(branch, trace.lines[file.path])
        for test in _periodic_tests(branch.test)
    )
    if not places:
        return None
    runner.announce("trace", "Entering the branches that wait for a later step")
    updates = min(trace.clock, 2 * trace.epoch + 3 if trace.epoch else UPDATES_WITHOUT_EPOCHS)
    plan = replace(runner.plan(updates=updates), seconds=TIME_SHARE * runner.limits.run_seconds)
    stand_ins = runner.stand_ins.changed(hurried=places)
    for _ in range(FOLDERS_MADE):
        hurried = runner.run(sources, plan, stand_ins)
        folders = [Data(path=miss.path, kind="folder") for miss in hurried.misses if miss.how == "write"]
        if hurried.ending.kind != "error" or not folders:
            break
        stand_ins = stand_ins.changed(data=(*stand_ins.data, *folders))
    return hurried


def caveat(hurried: Trace) -> str:
    ending = hurried.ending
    said = f"{ending.error} at {hurried.where(ending.site)}: " + ending.message.partition("\n")[0][:200]
    return (
        f"Some branches wait for a later step than the runs reached. Entered early, one stops with {said.rstrip('.')}. "
        "The haste or a stand-in may be the cause."
    )


def _was_passed_by(branch: ast.If, lines: set[int]) -> bool:
    return branch.lineno in lines and branch.body[0].lineno not in lines


def _periodic_tests(test: ast.expr) -> Iterator[ast.expr]:
    match test:
        case ast.BoolOp():
            for part in test.values:
                yield from _periodic_tests(part)
        case (
            ast.Compare(left=ast.BinOp(op=ast.Mod(), right=period), ops=[ast.Eq() | ast.Is()])
            | ast.UnaryOp(op=ast.Not(), operand=ast.BinOp(op=ast.Mod(), right=period))
        ):
            if not (
                isinstance(period, ast.Constant) and isinstance(period.value, int) and period.value < SHORTEST_PERIOD
            ):
                yield test
