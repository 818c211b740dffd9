"""A margin ranking loss of tensors that differ in rank."""

from __future__ import annotations

import ast
import itertools
import math
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import is_unpacking
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED, raised

_ERROR = "margin_ranking_loss : All input tensors should have same dimension"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.nodes(ast.Call) if RAISED in context.facts else ():
        if not raised(context, file, call, _ERROR):
            continue
        # Only torch 0.4 to 1.9 compared each element with every other. In code for any other, that is a mistake.
        did_broadcast = context.old_torch.at_most(0, 3) is False and context.old_torch.at_most(1, 9)
        is_meant = did_broadcast or _only_pairs_up(str(context.fact(RAISED, file, call)))
        can_edit = len(call.args) == 3 and not call.keywords and not is_unpacking(call)
        template = "{0}(*<torch.broadcast_tensors>({1}, {2}, {3}))"
        yield Hit(
            call,
            "A margin ranking loss no longer broadcasts tensors of different ranks.",
            "Give all three the same shape.",
            written_as(call, template, call.func, *call.args) if can_edit and is_meant else None,
        )


def _only_pairs_up(error: str) -> bool:
    """Whether each tensor is one number, or has as many as the three give when broadcast."""
    shapes = [[int(size) for size in re.findall(r"\d+", each)] for each in re.findall(r"Size\(\[(.*?)\]", error)]
    whole = math.prod(map(max, itertools.zip_longest(*map(reversed, shapes), fillvalue=1)))
    return len(shapes) == 3 and all(math.prod(shape) in (1, whole) for shape in shapes)


def examples() -> Iterator[Example]:
    call = "F.margin_ranking_loss(near, far, sign)"
    error = (
        f"{_ERROR} but got sizes: input1: torch.Size([2, 1]), input2: torch.Size([2, 1]), target: torch.Size([{{}}])"
    )
    yield fixed(
        f"loss = {call}",
        "loss = F.margin_ranking_loss(*torch.broadcast_tensors(near, far, sign))",
        facts={RAISED: {call: error.format(1)}},
    )
    yield reported(f"loss = {call}", torch=(2, 1), facts={RAISED: {call: error.format(2)}})
    yield left_alone(f"loss = {call}")


RULE = Rule(
    id="ranking-loss-shapes",
    summary="`MarginRankingLoss` of shapes such as (N, 1) and (1,)",
    why="It broadcast its three tensors, and now refuses them unless they have the same rank. Shapes that would "
    "give N by N pairs are broadcast only in code that is known to be for torch 0.4 to 1.9.",
    changed_in="torch 1.10",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("values",),
)
