"""An element of a tensor written out with `str`, and read back as a number."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import RAISED, errors_raised, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_WRITTEN = "scalar-text"
_UNREADABLE = re.compile(r"ValueError: (invalid literal for int|could not convert string).*tensor\(")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    # The text may be read back far from where it was written, in another file.
    if not any(_UNREADABLE.match(error) for error in errors_raised(context)):
        return
    for call in file.calls("builtins.str"):
        if len(call.args) == 1 and seen(context, _WRITTEN, file, call) == {"scalar"} and not _is_printed(file, call):
            yield Hit(
                call,
                "An element of a tensor used to be a Python number. Its text is now `tensor(3)`, which is no number.",
                "Take the number with `.item()`.",
                partial(_take_number, call.args[0]),
            )


def _is_printed(file: SourceFile, call: ast.Call) -> bool:
    prints = file.calls("builtins.print")
    around = (each for each in file.ancestors(call) if isinstance(each, ast.Call) and each in prints)
    return any(all(word.arg != "file" for word in each.keywords) for each in around)


def _take_number(element: ast.expr, editor: Editor) -> None:
    editor.replace(element, "{0}.item()", element)


def examples() -> Iterator[Example]:
    code = "row = torch.tensor([4])\nprint(str(row[-1]))\nline = {}\nnumber = int(line)"
    error = {"int(line)": "ValueError: invalid literal for int() with base 10: 'tensor(4)'"}
    written = {"str(row[0])": ["scalar"], "str(row[-1])": ["scalar"]}
    old = code.format("str(row[0])")
    yield fixed(old, code.format("str(row[0].item())"), facts={RAISED: error, _WRITTEN: written})
    yield left_alone("row = torch.tensor([4])\nline = str(row[0])", facts={_WRITTEN: {"str(row[0])": ["scalar"]}})


RULE = Rule(
    id="scalar-text",
    summary="`str()` of a tensor's element, read back as a number",
    why="Scripts wrote their data files from the elements of a tensor, which were plain numbers.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("str",),
    find=find,
    examples=examples,
)
