"""`import sibling` inside a package, as Python 2 allowed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.rule import Edit
from rewriter.rules._evidence import is_guarded, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "sibling-module"  # an import failed, and a module of this name lies beside the file, in its package


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for statement in file.nodes(ast.Import, ast.ImportFrom) if FACT in context.facts else ():
        if is_guarded(file, statement, "ImportError", "ModuleNotFoundError"):
            continue
        siblings = seen(context, FACT, file, statement)
        if isinstance(statement, ast.Import):
            for alias in (each for each in statement.names if each.name in siblings):
                yield _hit(alias, partial(_from_the_package, statement, alias))
        elif not statement.level and (statement.module or "").partition(".")[0] in siblings:
            yield _hit(statement, partial(_add_a_dot, statement))


def _hit(node: ast.AST, edit: Edit) -> Hit:
    return Hit(
        node, "Python 3 does not look for a module beside the file that imports it.", "Import it with a dot.", edit
    )


def _from_the_package(statement: ast.Import, alias: ast.alias, editor: Editor) -> None:
    editor.replace_import(statement, alias, f"from . import {ast.unparse(alias)}")


def _add_a_dot(statement: ast.ImportFrom, editor: Editor) -> None:
    import libcst as cst

    editor.change(statement, lambda twin: twin.with_changes(relative=[cst.Dot()]))


def examples() -> Iterator[Example]:
    yield fixed("from layers import *", "from .layers import *", facts={FACT: {"from layers import *": ["layers"]}})
    yield fixed("import layers as L", "from . import layers as L", facts={FACT: {"import layers as L": ["layers"]}})
    yield left_alone("import layers")


RULE = Rule(
    id="implicit-relative-import",
    summary="`import sibling` inside a package",
    why="Python 2 looked in the importing file's own package first. A run shows which import fails, and that the "
    "module lies there.",
    changed_in="Python 3",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
