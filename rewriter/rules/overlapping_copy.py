"""A tensor written from a part of itself."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED, raised

_ERROR = "some elements of the input tensor and the written-to tensor refer to a single memory location"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for statement in file.nodes(ast.Assign, ast.AugAssign) if RAISED in context.facts else ():
        place = statement.targets[0] if isinstance(statement, ast.Assign) else statement
        if raised(context, file, place, _ERROR) and called_name(statement.value) != "clone":
            yield _hit(statement, statement.value)
    for call, _ in file.method_calls("copy_"):
        if raised(context, file, call, _ERROR) and call.args and called_name(call.args[0]) != "clone":
            yield _hit(call, call.args[0])


def _hit(node: ast.AST, source: ast.expr) -> Hit:
    message = "Torch now refuses a write whose source overlaps its target."
    return Hit(node, message, "Clone the source.", written_as(source, "{0}.clone()"))


def examples() -> Iterator[Example]:
    start = "frames = torch.arange(4.0)\n"
    facts = {RAISED: {"frames[:-1]": _ERROR}}
    yield fixed(start + "frames[:-1] = frames[1:]", start + "frames[:-1] = frames[1:].clone()", facts=facts)
    yield left_alone(start + "frames[:2] = frames[2:]")


RULE = Rule(
    id="overlapping-copy",
    summary="`x[:-1] = x[1:]`",
    why="Stacks of frames and queues are shifted so. The result used to depend on the order of the copying; the edit "
    "reads every value before it writes any.",
    changed_in="torch 1.7",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
