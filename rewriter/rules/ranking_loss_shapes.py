"""A margin ranking loss of tensors that differ in rank."""

from __future__ import annotations

import ast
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
        # Up to torch 0.3 it paired up the elements instead. With one target for all, that is the same.
        is_one_target = re.search(r"target: torch\.Size\(\[1?\]\)", str(context.fact(RAISED, file, call)))
        can_edit = len(call.args) == 3 and not call.keywords and not is_unpacking(call)
        template = "{0}(*<torch.broadcast_tensors>({1}, {2}, {3}))"
        yield Hit(
            call,
            "A margin ranking loss no longer broadcasts tensors of different ranks.",
            "Give all three the same shape.",
            written_as(call, template, call.func, *call.args)
            if can_edit and (is_one_target or context.old_torch.at_most(0, 3) is False)
            else None,
        )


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
    yield reported(f"loss = {call}", facts={RAISED: {call: error.format(2)}})
    yield left_alone(f"loss = {call}")


RULE = Rule(
    id="ranking-loss-shapes",
    summary="`MarginRankingLoss` of shapes such as (N, 1) and (1,)",
    why="It broadcast its three tensors, and now refuses them unless they have the same rank.",
    changed_in="torch 1.10",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
