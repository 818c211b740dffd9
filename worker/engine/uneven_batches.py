"""One cap makes two batch sizes equal. That hides what happens to the samples that one leaves over of the other."""

from __future__ import annotations

import ast
import re

from rewriter.rulekit.source_file import SourceFile
from rewriter.survey import survey
from worker.engine.era import files_of
from worker.engine.outcome import Outcome
from worker.engine.runner import Runner
from worker.engine.surroundings.rare_branches import HURRYING_ENDS_AT

UPDATES_TRIED = 8
TRYING_WITHOUT_A_SIGN_ENDS_AT = 0.5  # of the job's time: mostly the other size is only the evaluation's

_OF_A_SIZE = re.compile(r"\blen\(|\.size\(|\.shape\b|\.numel\(")


def bring_out(runner: Runner, outcome: Outcome) -> bool:
    """Has every later run keep the sizes uneven, if that shows a fault. Returns whether to start again."""
    now, trace = runner.stand_ins, outcome.trace
    if trace is None or not now.batch or now.uneven:
        return False
    sizes = trace.lowered_batches
    uneven = tuple((size, 2 * now.batch + 1) for size in sizes if size % sizes[0])
    if not uneven:
        return False
    place = _backward_that_waits_for_a_size(outcome)
    if runner.time_spent < (HURRYING_ENDS_AT if place else TRYING_WITHOUT_A_SIGN_ENDS_AT):
        runner.announce("trace", "Tracing with batch sizes that leave samples over")
        tried = runner.run(outcome.sources, runner.plan(updates=UPDATES_TRIED), now.changed(uneven=uneven))
        if tried.faulty:
            runner.stand_ins = now.changed(uneven=uneven)
        if tried.faulty or tried.ending.well:
            return tried.faulty
    alike = f"The batch sizes {' and '.join(map(str, sizes))} were lowered alike"
    if place:
        outcome.doubts.append(
            f"{alike}, which may be why the backward pass at {place} never ran. "
            "Give the script small batch sizes that do not divide each other, such as 2 and 5."
        )
    else:
        outcome.caveats.append(f"{alike}, so samples that one leaves over of the other were not checked.")
    return False


def _backward_that_waits_for_a_size(outcome: Outcome) -> str | None:
    lines_run = outcome.lines_run()
    for file in files_of(outcome.sources, lines_run):
        ran = lines_run[file.path]
        missed = [each.line for each in survey(outcome.sources, file.path) if each.kind == "backward"]
        forks = [each for each in file.nodes(ast.If, ast.While) if each.lineno in ran and _may_count(file, each)]
        for line in (each for each in missed if each not in ran):
            if any(fork.lineno < line <= (fork.end_lineno or 0) for fork in forks):
                return f"{file.path}:{line}"
    return None


def _may_count(file: SourceFile, fork: ast.If | ast.While) -> bool:
    """Whether its test takes a size, or reads what the loop around it changes. Else it reads only settings."""
    around = next(
        (each for each in file.ancestors(fork) if isinstance(each, ast.For | ast.While | ast.FunctionDef)), None
    )
    changed = set()
    for node in ast.walk(around) if around else ():
        if isinstance(getattr(node, "ctx", None), ast.Store):
            changed.add(ast.unparse(node))
        elif isinstance(node, ast.Attribute) and node.attr in ("append", "extend"):
            changed.add(ast.unparse(node.value))
    read = {ast.unparse(node) for node in ast.walk(fork.test) if isinstance(node, ast.Name | ast.Attribute)}
    return bool(changed & read or _OF_A_SIZE.search(file.code(fork.test)))
