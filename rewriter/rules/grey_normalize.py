"""`Normalize` with three means, on images that have one channel."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, number
from rewriter.rules._evidence import RAISED

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ERRORS = ("output with shape [1, ", "doesn't match the broadcast shape [3, ")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    # The error is raised where a batch is loaded, far from the line that has to change.
    if not any(all(text in str(error) for text in _ERRORS) for error in context.facts.get(RAISED, {}).values()):
        return
    for call in file.calls("torchvision.transforms.Normalize", "torchvision.transforms.transforms.Normalize"):
        given = (argument(call, 0, "mean"), argument(call, 1, "std"))
        triples = [each for each in given if isinstance(each, ast.Tuple | ast.List) and len(each.elts) == 3]
        if len(triples) == 2 and context.reached(file.span(call)) is not False:
            values = [{number(element) for element in triple.elts} for triple in triples]
            is_uniform = all(len(each) == 1 and None not in each for each in values)
            yield Hit(
                call,
                "`Normalize` used to ignore the means that a grey image has no channel for. It now raises.",
                "For grey images, keep only the first mean and deviation.",
                partial(_keep_first, triples) if is_uniform else None,
            )


def _keep_first(triples: list[ast.Tuple | ast.List], editor: Editor) -> None:
    for triple in triples:
        editor.replace(triple, "[{0}]", triple.elts[0])


def examples() -> Iterator[Example]:
    head = "from torchvision import transforms\nloader = []\nbatch = list(loader)\nscale = transforms.Normalize"
    facts = {RAISED: {"list(loader)": "output with shape [1, 28, 28] doesn't match the broadcast shape [3, 28, 28]"}}
    yield fixed(head + "((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))", head + "([0.5], [0.5])", facts=facts)
    yield reported(head + "((0.4, 0.5, 0.6), (0.5, 0.5, 0.5))", facts=facts)
    yield left_alone(head + "((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))")


RULE = Rule(
    id="grey-normalize",
    summary="`Normalize` with three means on a grey image",
    why="It paired channels with means and ignored the rest. One mean serves any number of channels, so where the "
    "three are equal the edit changes nothing for colour images.",
    changed_in="torchvision 0.2.2",
    effect="error",
    fix="needs-fact",
    screen=("Normalize",),
    find=find,
    examples=examples,
    relies_on=("values",),
)
