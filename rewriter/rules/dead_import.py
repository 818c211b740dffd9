"""An import of something that torch, NumPy, Python or the project itself has dropped, in a file that never uses it."""

from __future__ import annotations

import ast
import re
import sys
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import RAISED

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

OWN_MODULE = "own-module-missing"  # a package of the project's lacks the module

_GONE = re.compile(
    r"No module named '(?P<module>(torch|torchvision|numpy)\.[\w.]+|sets|exceptions|new|md5)'"
    r"|cannot import name '(?P<member>\w+)' from '(?P<owner>[\w.]+)'"
)
_ANY_MODULE = re.compile(r"No module named '(?P<module>[\w.]+)'")
_OWNERS = {"torch", "torchvision", "numpy", *sys.stdlib_module_names}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for statement in file.nodes(ast.Import, ast.ImportFrom) if RAISED in context.facts else ():
        is_own = context.fact(OWN_MODULE, file, statement) is not None
        gone = (_ANY_MODULE if is_own else _GONE).search(str(context.fact(RAISED, file, statement)))
        if not gone or any(isinstance(each, ast.Try) for each in file.ancestors(statement)):
            continue
        if not gone["module"] and gone["owner"].partition(".")[0] not in _OWNERS:
            continue
        name = gone["module"] or f"{gone['owner']}.{gone['member']}"
        dead = [alias for alias in statement.names if f"{file.names.imported(alias)}.".startswith(f"{name}.")]
        if dead and not any(_is_used(file, alias) for alias in dead):
            edit = partial(drop, statement, dead)
            yield Hit(statement, f"`{name}` was removed, and this file never uses it.", "Drop the import.", edit)


def _is_used(file: SourceFile, alias: ast.alias) -> bool:
    bound = alias.asname or alias.name
    if "." in bound:
        return bool(file.references(bound))
    is_offered = bound == "*" or file.path.endswith("__init__.py")
    return is_offered or any(node.id == bound for node in file.nodes(ast.Name))


def drop(statement: ast.Import | ast.ImportFrom, dead: list[ast.alias], editor: Editor) -> None:
    if len(dead) == len(statement.names):
        editor.remove(statement)
    else:
        editor.replace_import(statement, dead[0], "")


def examples() -> Iterator[Example]:
    line = "import torch.nn._functions as functions"
    facts = {RAISED: {line: "No module named 'torch.nn._functions'"}}
    yield fixed(f"{line}\nx = 1", "x = 1", facts=facts)
    yield left_alone(f"{line}\nx = functions.dropout", facts=facts)
    line = "from torch.autograd import Function, StochasticFunction"
    facts = {RAISED: {line: "cannot import name 'StochasticFunction' from 'torch.autograd'"}}
    yield fixed(line, "from torch.autograd import Function", facts=facts)
    line = "from losses.old import hinge"
    facts = {RAISED: {line: "No module named 'losses.old'"}}
    yield fixed(f"{line}\nx = 1", "x = 1", facts=facts | {OWN_MODULE: {line: ""}})
    yield left_alone(f"{line}\nx = 1", facts=facts)


RULE = Rule(
    id="dead-import",
    summary="An unused import of something that torch, NumPy, Python or the project dropped",
    why="The script dies on a line that it does not need. A run shows which import fails.",
    changed_in="many versions",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
