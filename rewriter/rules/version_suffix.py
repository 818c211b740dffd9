"""`int(...)` of each part of `torch.__version__`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import is_constant

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, _context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.__version__.split", "torchvision.__version__.split"):
        is_split_at_dots = len(call.args) == 1 and is_constant(call.args[0], ".")
        if isinstance(call.func, ast.Attribute) and is_split_at_dots and _takes_each_as_a_number(file, call):
            yield Hit(
                call,
                "The version now ends in the name of its build, such as `+cu130`, which is no number.",
                "Cut that off first.",
                partial(_edit, call.func.value),
            )


def _takes_each_as_a_number(file: SourceFile, parts: ast.Call) -> bool:
    match parent := file.parent(parts):
        case ast.Call(ast.Name("map"), [ast.Name("int"), _]):
            return True
        case ast.comprehension(ast.Name(part), ifs=[]):
            return ast.unparse(getattr(file.parent(parent), "elt", parts)) == f"int({part})"
    return False


def _edit(version: ast.expr, editor: Editor) -> None:
    editor.replace(version, '{0}.partition("+")[0]', version)


def examples() -> Iterator[Example]:
    for code in ("tuple(int(part) for part in {}.split('.'))", "list(map(int, {}.split('.')))"):
        yield fixed(
            f"version = {code.format('torch.__version__')}",
            "version = " + code.format('torch.__version__.partition("+")[0]'),
        )
    yield left_alone("major = int(torch.__version__.split('.')[0])")


RULE = Rule(
    id="version-suffix",
    summary="`int` of each part of `torch.__version__`",
    why="Wheels name their build after a `+`, so the last part of the version is no longer a number.",
    changed_in="torch 1.2",
    effect="error",
    fix="safe",
    screen=("__version__",),
    find=find,
    examples=examples,
)
