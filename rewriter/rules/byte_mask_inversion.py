"""`~` on a uint8 mask."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rules._evidence import (
    holds,
    is_byte_tensor,
    seen,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "inverted-integers"  # `~` on an integer tensor: a mask if it held only 0 and 1, else numbers


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(1, 1)) is False:
        return
    for node in file.nodes(ast.UnaryOp):
        if not isinstance(node.op, ast.Invert):
            continue
        kinds = seen(context, FACT, file, node)
        if kinds or (unreached(context, file, node) and holds(file, node.operand, is_byte_tensor)):
            yield Hit(
                node,
                "`~` on a uint8 mask used to swap 0 and 1. It now gives 255 and 254, which select everything.",
                "Add `.bool()` before the `~`.",
                partial(_make_bool, node.operand) if is_old and "numbers" not in kinds else None,
            )


def _make_bool(mask: ast.expr, editor: Editor) -> None:
    editor.replace(mask, "{0}.bool()", mask)


def examples() -> Iterator[Example]:
    start = "padded = torch.ByteTensor([0, 1])\n"
    yield fixed(start + "kept = ~padded", start + "kept = ~padded.bool()", torch=(1, 0))
    yield reported("kept = ~padded", facts={FACT: {"~padded": ["mask"]}})
    yield left_alone("kept = ~padded", torch=(1, 0))
    yield left_alone(start + "bits = ~padded", torch=(1, 4))


RULE = Rule(
    id="byte-mask-inversion",
    summary="`~` on a uint8 mask",
    why="Up to torch 1.1, `~mask` was `1 - mask`. It now flips every bit, so the result is true everywhere. The "
    "cast has to come before the `~`.",
    changed_in="torch 1.2",
    effect="silent",
    fix="needs-fact",
    screen=("~",),
    find=find,
    examples=examples,
    relies_on=("bytes",),
)
