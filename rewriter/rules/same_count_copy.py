"""`column[i] = row`, where the two differ only in axes of size 1."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED

_SIZES = re.compile(r"(?:Target sizes: |^\w+: expand\([\w.]+\{)\[([\d, ]+)\].*(?:Tensor sizes: |size=)\[([\d, ]+)\]")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if RAISED not in context.facts or context.old_torch.at_most(0, 4) is False:
        return
    for statement in file.nodes(ast.Assign):
        target = statement.targets[0]
        found = _SIZES.search(str(context.fact(RAISED, file, target))) if isinstance(target, ast.Subscript) else None
        if found and _without_ones(found[1]) == _without_ones(found[2]):
            is_plain = not any(isinstance(each, ast.Call | ast.Dict | ast.Set) for each in ast.walk(target))
            yield Hit(
                target,
                "A copy used to need only as many elements as its target. The shapes must now broadcast.",
                "Give the value the target's shape.",
                written_as(statement.value, f"{{0}}.reshape_as({ast.unparse(target)})") if is_plain else None,
            )


def _without_ones(sizes: str) -> list[str]:
    return [each for each in sizes.split(", ") if each != "1"]


def examples() -> Iterator[Example]:
    code, error = "goals = torch.zeros(3, 2, 1)\ngoals[0] = torch.ones(2)", "Target sizes: [2, 1].  Tensor sizes: [{}]"
    yield fixed(code, code + ".reshape_as(goals[0])", torch=(0, 3), facts={RAISED: {"goals[0]": error.format(2)}})
    planes = "image = torch.zeros(2, 3, 4)\nimage[:, 0] = torch.ones(2, 1, 4)"
    more_axes = {RAISED: {"image[:, 0]": "RuntimeError: expand(torch.FloatTensor{[2, 1, 4]}, size=[2, 4]): the number"}}
    yield fixed(planes, planes + ".reshape_as(image[:, 0])", torch=(0, 3), facts=more_axes)
    yield left_alone(code, torch=(0, 3), facts={RAISED: {"goals[0]": error.format(5)}})


RULE = Rule(
    id="same-count-copy",
    summary="A row that is assigned to a column",
    why="Where two shapes did not broadcast, torch copied element by element if their counts were equal.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    relies_on=("ranks",),
)
