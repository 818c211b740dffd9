"""`torch._six`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.renaming import moved_names

_MODULE = "torch._six"
_MOVES = {
    f"{_MODULE}.inf": "math.inf",
    f"{_MODULE}.nan": "math.nan",
    f"{_MODULE}.container_abcs": "collections.abc",
    "torch.nn.modules.utils.container_abcs": "collections.abc",
    f"{_MODULE}.queue": "queue",
}
_VALUES = {"string_classes": "(str, bytes)", "int_classes": "int", "PY2": "False", "PY3": "True", "PY37": "True"}
_BORROWERS = ("torch.utils.data.dataloader", "torch.utils.data._utils.collate")  # they imported these names
_MESSAGE = "`torch._six` was removed."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    yield from moved_names(file, _MOVES, "was removed")
    for node, name in file.references_under(_MODULE):
        if isinstance(node, ast.Attribute) and name in _VALUES:
            yield _attribute(node, _VALUES[name])
    for alias in file.nodes(ast.alias):
        name = file.names.imported(alias)
        if (f"{name}.".startswith(f"{_MODULE}.") and name not in _MOVES) or (
            name.rpartition(".")[0] in _BORROWERS and alias.name in _VALUES
        ):
            yield _imported(file.statement(alias), alias)


def _attribute(node: ast.Attribute, value: str) -> Hit:
    return Hit(node, _MESSAGE, f"Write `{value}`.", lambda editor: editor.replace(node, value))


def _imported(statement: ast.stmt, alias: ast.alias) -> Hit:
    if not isinstance(statement, ast.ImportFrom) or alias.name not in _VALUES:
        return Hit(alias, _MESSAGE, "Use the standard library.")
    code = f"{alias.asname or alias.name} = {_VALUES[alias.name]}"
    return Hit(alias, _MESSAGE, f"Write `{code}`.", lambda editor: editor.replace_import(statement, alias, code))


def examples() -> Iterator[Example]:
    yield fixed("from torch._six import inf", "from math import inf")
    yield fixed(
        "from torch._six import container_abcs, string_classes",
        "string_classes = (str, bytes)\nfrom collections import abc as container_abcs",
    )
    yield fixed("named = isinstance(x, torch._six.string_classes)", "named = isinstance(x, (str, bytes))")
    yield reported("from torch._six import with_metaclass")
    yield left_alone("from ._six import inf")


RULE = Rule(
    id="torch-six",
    summary="`torch._six`",
    why="This private module bridged Python 2 and 3. Each name becomes what it stood for in Python 3.",
    changed_in="torch 2.0",
    effect="error",
    fix="safe",
    screen=("_six", "_classes", "container_abcs"),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
