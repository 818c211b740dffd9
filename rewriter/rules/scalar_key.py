"""An element of a tensor as the key of a dictionary."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import RAISED

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_TENSOR_KEY = re.compile(r"KeyError: (?P<quote>['\"]?)tensor\(-?\d+[,)]")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for look_up in file.nodes(ast.Subscript) if RAISED in context.facts else ():
        if not (error := _TENSOR_KEY.search(str(context.fact(RAISED, file, look_up)))):
            continue
        key: ast.expr | None = look_up.slice
        if error["quote"]:  # it was turned into text on the way
            is_str = isinstance(key, ast.Call) and file.resolve(key.func) == "builtins.str" and len(key.args) == 1
            key = key.args[0] if isinstance(key, ast.Call) and is_str else None
        yield Hit(
            look_up,
            "An element of a tensor used to be a Python number. It is now a tensor, which matches no key.",
            "Take the number with `int()`.",
            partial(_take_number, key) if key else None,
        )


def _take_number(key: ast.expr, editor: Editor) -> None:
    editor.replace(key, "int({0})", key)


def examples() -> Iterator[Example]:
    head = "words = {4: 'a', '4': 'b'}\nnumber = torch.tensor([4])[0]\nword = "
    yield fixed(
        head + "words[number]", head + "words[int(number)]", facts={RAISED: {"words[number]": "KeyError: tensor(4)"}}
    )
    look_up = "words[str(number)]"
    yield fixed(head + look_up, head + "words[str(int(number))]", facts={RAISED: {look_up: "KeyError: 'tensor(4)'"}})
    yield left_alone(head + "words[5]", facts={RAISED: {"words[5]": "KeyError: 5"}})


RULE = Rule(
    id="scalar-key",
    summary="A tensor's element as a dictionary key",
    why="Vocabularies were read with the elements of a tensor of ids, which were plain integers.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
