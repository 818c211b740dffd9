"""`Sampler.__init__(data_source)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_SAMPLER = ("torch.utils.data.Sampler", "torch.utils.data.sampler.Sampler")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, receiver in file.method_calls("__init__"):
        owner = next((each for each in file.ancestors(call) if isinstance(each, ast.ClassDef)), None)
        bases = [file.resolve(base) for base in owner.bases] if owner else []
        given: list[ast.expr | ast.keyword] = [*call.args, *call.keywords]
        if called_name(receiver) == "super" and len(bases) == 1 and bases[0] in _SAMPLER and len(given) == 1:
            yield Hit(call, "`Sampler` no longer takes the dataset.", "Drop the argument.", partial(_edit, given[0]))


def _edit(argument: ast.expr | ast.keyword, editor: Editor) -> None:
    editor.drop_argument(argument)


def examples() -> Iterator[Example]:
    code = "class Pairs(torch.utils.data.{}):\n    def __init__(self, rows):\n        super().__init__({})"
    yield fixed(code.format("Sampler", "rows"), code.format("Sampler", ""))
    yield left_alone(code.format("RandomSampler", "rows"))


RULE = Rule(
    id="sampler-source",
    summary="The dataset passed to `Sampler.__init__`",
    why="The base class never used it.",
    changed_in="torch 2.x",
    effect="error",
    fix="safe",
    screen=("Sampler",),
    find=find,
    examples=examples,
)
