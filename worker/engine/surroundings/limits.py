"""Finds the branches that write into a value once it has grown past a limit. A short run seldom enters one."""

from __future__ import annotations

import ast
from collections.abc import Iterator, Mapping

from rewriter.rulekit.source_file import SourceFile
from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.surroundings.waiting import LONGEST_TEST

Limit = tuple[str, str, str]  # a path, the code of a comparison, and that of the side which is its limit

_ORDERS = (ast.Lt, ast.LtE, ast.Gt, ast.GtE)
_OF_A_SIZE = {"len", "size", "shape", "dim", "ndim", "numel"}


def never_passed(sources: Sources, lines_run: Mapping[str, set[int]]) -> list[Limit]:
    found = (each for file in files_of(sources, lines_run) for each in _in_file(file, lines_run[file.path]))
    return list(dict.fromkeys(found))


def _in_file(file: SourceFile, ran: set[int]) -> Iterator[Limit]:
    for branch in file.nodes(ast.If):
        body = range(branch.body[0].lineno, (branch.body[-1].end_lineno or 0) + 1)
        if branch.lineno not in ran or not ran.isdisjoint(body) or not (written := set(_written(branch.body))):
            continue
        scope = next(each for each in file.ancestors(branch) if isinstance(each, ast.FunctionDef | ast.Module))
        for test in ast.walk(branch.test):
            if isinstance(test, ast.Compare) and len(test.ops) == 1 and isinstance(test.ops[0], _ORDERS):
                sides = (test.left, test.comparators[0])
                others = [each for each in sides if not _measures(each, written, scope, test is not branch.test)]
                if len(others) == 1 and len(code := ast.unparse(test)) <= LONGEST_TEST:
                    yield file.path, code, ast.unparse(others[0])


def _written(block: list[ast.stmt]) -> Iterator[str]:
    for node in (each for statement in block for each in ast.walk(statement)):
        match node:
            case ast.AugAssign(target=target) | ast.Subscript(value=target, ctx=ast.Store()):
                yield ast.unparse(target).removesuffix(".data")
            case ast.Attribute(value=target, attr=name) if name.endswith("_") and not name.startswith("_"):
                yield ast.unparse(target).removesuffix(".data")


def _measures(side: ast.expr, written: set[str], scope: ast.AST, may_be_bare: bool) -> bool:
    """Whether it is worked out from what the branch writes. `if count > 9: count -= 1` measures nothing."""
    names = {node.id for node in ast.walk(side) if isinstance(node, ast.Name)} - written
    assignments = (each for each in ast.walk(scope) if isinstance(each, ast.Assign))
    for value in (side, *(each.value for each in assignments if ast.unparse(each.targets[0]) in names)):
        read = [node for node in ast.walk(value) if isinstance(node, ast.Name | ast.Attribute)]
        is_a_size = any(getattr(node, "attr", getattr(node, "id", "")) in _OF_A_SIZE for node in read)
        is_worked_out = may_be_bare or any(isinstance(node, ast.Call) for node in ast.walk(value))
        if is_worked_out and not is_a_size and not written.isdisjoint(map(ast.unparse, read)):
            return True
    return False
