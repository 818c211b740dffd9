"""Finds the loops that keep a short run from a later phase of training, as pre-training does."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from rewriter.rulekit.calls import called_name
from rewriter.rulekit.source_file import SourceFile
from rewriter.sources import Sources
from rewriter.spans import Span
from rewriter.survey import BACKWARD_NAMES
from worker.engine.era import files_of
from worker.engine.surroundings.loops import named_loops, named_statements
from worker.stand_ins import StandIns
from worker.trace import Trace

MOST_LOOPS = 200
CALLS_DEEP = 4


class LaterPhase(NamedTuple):
    start: Span
    loops: frozenset[tuple[str, str]]  # the others, by path and name; only one that makes updates is ever cut
    whole: tuple[tuple[str, str], ...] = ()  # its own path and name, if it shares those loops

    def entered(self, stand_ins: StandIns) -> StandIns:
        loops = tuple(sorted({*stand_ins.short_loops, *self.loops}))
        return stand_ins.changed(short_loops=loops, whole_phases=self.whole)

    def was_reached(self, trace: Trace) -> bool:
        return self.start.line in trace.lines.get(self.start.path, ())


def later_phase(sources: Sources, trace: Trace, ran: Mapping[str, set[int]]) -> LaterPhase | None:
    """The last one, for a `trace` that was still training when it was stopped."""
    project = _Project(files_of(sources, ran), ran)
    stack = trace.stack(trace.losses[-1][0]) if trace.losses else ()
    phases = [each for each in project.still_to_come(stack) if project.trains(each[1])]
    for file, last in phases[-1:]:
        shared = {function for _, between in phases[:-1] for function in project.called_by(between)}
        own = {node for part in {last, *project.called_by(last)} - shared for node in ast.walk(part)}
        own |= set(file.ancestors(last))
        files = sorted(project.files, key=lambda each: each.path not in {span.path for span in stack})
        loops = [(x.path, name) for x in files for loop, name in named_loops(x.tree).items() if loop not in own]
        return LaterPhase(file.span(last), frozenset(loops[:MOST_LOOPS]))
    return None


def repeated_phase(sources: Sources, trace: Trace, to_the_end: Trace) -> LaterPhase | None:
    """The last one that calls the same training code again. Only a run shows whether such a call trains."""
    project = _Project(files_of(sources, trace.lines), trace.lines)
    stack = trace.stack(trace.losses[-1][0]) if trace.losses else ()
    trained = {span[:2] for site, _ in to_the_end.losses for span in to_the_end.stack(site)}
    for file, later in list(project.still_to_come(stack))[::-1]:
        if any((file.path, line) in trained for line in range(later.lineno, (later.end_lineno or 0) + 1)):
            name = named_statements(file.tree)[later]
            return LaterPhase(file.span(later), loops_before_the_end(sources, trace), ((file.path, name),))
    return None


def loops_before_the_end(sources: Sources, trace: Trace) -> frozenset[tuple[str, str]]:
    """Those that keep a run from what follows the training, such as a last test. None, if nothing follows."""
    project = _Project(files_of(sources, trace.lines), trace.lines)
    stack = trace.stack(trace.losses[-1][0]) if trace.losses else ()
    if not any(_calls(later) for _, later in project.still_to_come(stack)):
        return frozenset()
    files = sorted(project.files, key=lambda each: each.path not in {span.path for span in stack})
    return frozenset([(file.path, name) for file in files for name in named_loops(file.tree).values()][:MOST_LOOPS])


def loop_over_batches(sources: Sources, trace: Trace) -> tuple[str, str] | None:
    """The innermost one around the backward pass that does not merely count."""
    project = _Project(files_of(sources, trace.lines), trace.lines)
    stack = trace.stack(trace.losses[-1][0]) if trace.losses else ()
    for file, loop in (each for span in stack[::-1] for each in project.statements_around(span)):
        if isinstance(loop, ast.For) and "range" not in _calls(loop.iter):
            return file.path, named_loops(file.tree)[loop]
    return None


class _Project:
    def __init__(self, files: list[SourceFile], ran: Mapping[str, set[int]]) -> None:
        self.files, self._ran = files, ran
        self._unused = [
            function
            for file in files
            for function in file.nodes(ast.FunctionDef)
            if not any(self._has_run(file, each) for each in function.body)
        ]

    def still_to_come(self, stack: tuple[Span, ...]) -> Iterator[tuple[SourceFile, ast.stmt]]:
        """Statements that follow a loop which the run never left. Innermost first."""
        is_in_a_loop = False
        for file, statement in (each for span in stack[::-1] for each in self.statements_around(span)):
            is_in_a_loop |= isinstance(statement, ast.For | ast.While)
            block = file.siblings(statement)
            for later in block[block.index(statement) + 1 :] if is_in_a_loop else ():
                if not (isinstance(later, ast.FunctionDef | ast.ClassDef) or self._has_run(file, later)):
                    yield file, later

    def trains(self, statement: ast.stmt) -> bool:
        return any(not _calls(part).isdisjoint(BACKWARD_NAMES) for part in (statement, *self.called_by(statement)))

    def called_by(self, statement: ast.stmt) -> list[ast.FunctionDef]:
        """At any depth, by their names alone, and only those that never ran."""
        found: list[ast.FunctionDef] = []
        for _ in range(CALLS_DEEP):
            names = {name for part in (statement, *found) for name in _calls(part)}
            found = [function for function in self._unused if function.name in names]
        return found

    def statements_around(self, span: Span) -> Iterator[tuple[SourceFile, ast.stmt]]:
        for file in (each for each in self.files if each.path == span.path):
            around = (each for each in file.nodes(ast.stmt) if each.lineno <= span.line <= (each.end_lineno or 0))
            for statement in sorted(around, key=lambda each: (each.lineno, each.col_offset), reverse=True):
                if isinstance(statement, ast.FunctionDef):
                    return
                yield file, statement

    def _has_run(self, file: SourceFile, statement: ast.stmt) -> bool:
        return not self._ran[file.path].isdisjoint(range(statement.lineno, (statement.end_lineno or 0) + 1))


def _calls(node: ast.AST) -> set[str | None]:
    return {called_name(each) for each in ast.walk(node) if isinstance(each, ast.Call)}
