"""A removed part of torch that a file imports at its top, and uses only in functions that training may never call."""

from __future__ import annotations

import ast
import copy
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import RAISED
from rewriter.rules.dead_import import drop
from rewriter.rules.removed_modules import ADVICE

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_COMMENT = "# removed from torch: what follows needs a rewrite"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for statement in (each for each in file.tree.body if isinstance(each, ast.Import | ast.ImportFrom)):
        if context.fact(RAISED, file, statement) is None or file.path.endswith("__init__.py"):
            continue
        for alias in statement.names:
            name = file.names.imported(alias)
            is_gone = any(f"{name}.".startswith(f"{each}.") for each in ADVICE if each.startswith("torch."))
            if is_gone and (users := _users(file, alias)):
                advice = "Import it where it is used. That code still fails, so rewrite it if you need it."
                edit = partial(_move, statement, alias, users)
                yield Hit(statement, f"`{name}` was removed, and only functions use it.", advice, edit)


def _users(file: SourceFile, alias: ast.alias) -> list[ast.stmt]:
    """None, unless each is a simple statement in a function, and the name means nothing else there."""
    uses = [node for node in file.nodes(ast.Name) if node.id == (alias.asname or alias.name)]
    for node in uses:
        is_in_a_function = any(isinstance(each, ast.FunctionDef) for each in file.ancestors(node))
        is_simple = isinstance(file.statement(node), ast.Assign | ast.Expr | ast.Return)
        if not (is_in_a_function and is_simple and list(file.names.bindings(node.id, node)) == [alias]):
            return []
    return list(dict.fromkeys(map(file.statement, uses)))


def _move(statement: ast.Import | ast.ImportFrom, alias: ast.alias, users: list[ast.stmt], editor: Editor) -> None:
    alone = copy.copy(statement)
    alone.names = [alias]
    for user in users:
        editor.insert_before(user, f"{ast.unparse(alone)}  {_COMMENT}")
    drop(statement, [alias], editor)


def examples() -> Iterator[Example]:
    line = "from torch.utils.serialization import load_lua"
    facts = {RAISED: {line: "cannot import name 'load_lua' from 'torch.utils.serialization'"}}
    yield fixed(
        f"{line}\ndef convert(path):\n    return load_lua(path)",
        f"def convert(path):\n    {line}  {_COMMENT}\n    return load_lua(path)",
        facts=facts,
    )
    yield left_alone(f"{line}\nweights = load_lua('vgg.t7')", facts=facts)
    yield left_alone(f"{line}\ndef convert(path, read=load_lua):\n    return read(path)", facts=facts)
    yield left_alone(f"{line}\ndef convert(path, load_lua):\n    return load_lua(path)", facts=facts)


RULE = Rule(
    id="import-at-use",
    summary="An import of `load_lua`, `torch.legacy` or `torch.utils.ffi` that only functions use",
    why="The script dies on a line that its training may not need. Moved to its use, the import fails only there.",
    changed_in="torch 1.0",
    effect="error",
    fix="needs-fact",
    screen=("ffi", "load_lua", "legacy"),
    find=find,
    examples=examples,
)
