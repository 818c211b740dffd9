"""Which variables a statement reads and writes. `self.x` counts as a variable of its own."""

from __future__ import annotations

import ast
import builtins
import functools
from dataclasses import dataclass

import libcst as cst
import libcst.matchers as m

from rewriter.document import Document, Spot
from rewriter.rulekit.calls import variable
from rewriter.translation import parse

_FILLING = ("append", "extend", "insert", "update")


@dataclass(frozen=True)
class Flow:
    reads: frozenset[str]
    writes: frozenset[str]
    updates: frozenset[str]  # writes that build on the old value: `x += y`, `x[i] = y`, `x.append(y)`


@functools.lru_cache(maxsize=4096)
def flow(statement: cst.BaseStatement) -> Flow:
    tree = parse(cst.Module([]).code_for_node(statement))
    reads: set[str] = set()
    writes: set[str] = set()
    updates: set[str | None] = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Name | ast.Attribute) and (name := variable(node)):
            (reads if isinstance(node.ctx, ast.Load) else writes).add(name)
        elif isinstance(node, ast.AugAssign):
            updates.add(variable(node.target))
        elif isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store):
            updates.add(variable(node.value))
        elif isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and node.func.attr in _FILLING:
            updates.add(variable(node.func.value))
        elif isinstance(node, ast.FunctionDef | ast.ClassDef):
            writes.add(node.name)
    known = frozenset(name for name in updates if name)
    return Flow(frozenset(reads) | known, frozenset(writes) | known, known)


def local_names(document: Document, scope: cst.CSTNode) -> set[str]:
    names = {name for statement in document.statements_in(scope) for name in flow(statement).writes}
    if isinstance(scope, cst.FunctionDef):
        given = scope.params
        names |= {each.name.value for each in (*given.posonly_params, *given.params, *given.kwonly_params)}
    return names


def _global_names(document: Document) -> set[str]:
    """What a function or class binds within itself is not among them."""
    names: set[str] = set()
    for each in document.statements_in(document.module):
        names |= {each.name.value} if isinstance(each, cst.FunctionDef | cst.ClassDef) else flow(each).writes
    return names | {
        item.name.value
        for node in m.findall(document.module, m.Global())
        for item in cst.ensure_type(node, cst.Global).names
    }


def unused_name(name: str, taken: set[str]) -> str:
    while name in taken:
        name += "_"
    return name


def can_run_at(statements: list[cst.BaseStatement], spot: Spot) -> bool:
    """Whether every name that the statements read exists there. The run then shows if it means the same."""
    document = spot.document
    known = local_names(document, spot.scope) | _global_names(document) | set(document.imports)
    known |= set(dir(builtins)) | {name for statement in statements for name in flow(statement).writes}
    return all(name in known for statement in statements for name in flow(statement).reads if "." not in name)


def caller_relies_on(spot: Spot, target: cst.BaseExpression) -> bool:
    """A helper that writes to its argument and returns nothing exists for that write, even where no run shows it."""
    scope = spot.scope
    if not isinstance(scope, cst.FunctionDef) or not isinstance(target, cst.Name):
        return False
    is_argument = target.value in {each.name.value for each in scope.params.params}
    results = m.Return(m.MatchIfTrue(lambda value: value is not None)) | m.Yield()
    return is_argument and not m.findall(scope, results)
