"""`Normalize` with three means, on images that have one channel."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, TypeGuard

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, number
from rewriter.rules._evidence import RAISED, errors_raised, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "equal-means"  # it was built with three equal means, and three equal deviations
_ERRORS = ("output with shape [1, ", "doesn't match the broadcast shape [3, ")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    # The error is raised where a batch is loaded, far from the line that has to change.
    if not any(all(text in error for text in _ERRORS) for error in errors_raised(context)):
        return
    for call in file.calls("torchvision.transforms.Normalize", "torchvision.transforms.transforms.Normalize"):
        given = (argument(call, 0, "mean"), argument(call, 1, "std"))
        triples = [each for each in given if each and (_is_a_triple(each) or _is_a_constant(file, each))]
        was_uniform = bool(seen(context, FACT, file, call))
        is_of_three = was_uniform or all(map(_is_a_triple, triples))
        if len(triples) == 2 and is_of_three and context.reached(file.span(call)) is not False:
            is_uniform = all(_is_uniform(each) if _is_a_triple(each) else was_uniform for each in triples)
            yield Hit(
                call,
                "`Normalize` used to ignore the means that a grey image has no channel for. It now raises.",
                "For grey images, keep only the first mean and deviation.",
                partial(_keep_first, triples) if is_uniform else None,
            )


def _is_a_triple(node: ast.expr) -> TypeGuard[ast.Tuple | ast.List]:
    return isinstance(node, ast.Tuple | ast.List) and len(node.elts) == 3


def _is_a_constant(file: SourceFile, node: ast.expr) -> bool:
    """A parameter, or a name that is set in several places, may have other means in another run."""
    value = file.names.value(node) if isinstance(node, ast.Name) else None
    return _is_a_triple(value) if value else isinstance(node, ast.Name | ast.Attribute) and bool(file.resolve(node))


def _is_uniform(triple: ast.Tuple | ast.List) -> bool:
    values = {each.id if isinstance(each, ast.Name) else number(each) for each in triple.elts}
    return len(values) == 1 and None not in values


def _keep_first(triples: list[ast.expr], editor: Editor) -> None:
    for triple in triples:
        if _is_a_triple(triple):
            editor.replace(triple, "[{0}]", triple.elts[0])
        else:
            editor.replace(triple, "{0}[:1]", triple)


def examples() -> Iterator[Example]:
    head = "from torchvision import transforms\nloader = []\nbatch = list(loader)\nscale = transforms.Normalize"
    facts = {RAISED: {"list(loader)": "output with shape [1, 28, 28] doesn't match the broadcast shape [3, 28, 28]"}}
    yield fixed(head + "((0.5, 0.5, 0.5), (0.5, 0.5, 0.5))", head + "([0.5], [0.5])", facts=facts)
    named = f"half = (0.5, 0.5, 0.5)\n{head}"
    equal = {"transforms.Normalize(half, half)": [""]}
    yield fixed(named + "(half, half)", named + "(half[:1], half[:1])", facts={**facts, FACT: equal})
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
    relies_on=("channels",),
)
