"""A Python integer that does not fit an array's type."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import number
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED

_ERROR = re.compile(r"Python integer (-?\d+) out of bounds for (u?int(?:8|16))")
_MARKS = (("-1", "uint8"), ("-1", "uint16"), ("255", "int8"), ("65535", "int16"))


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in file.nodes(ast.BinOp, ast.Subscript) if RAISED in context.facts else ():
        if not (error := _ERROR.search(str(context.fact(RAISED, file, node)))):
            continue
        if isinstance(node, ast.BinOp):
            sides = [
                each for each in (node.left, node.right) if number(file.names.value(each) or each) == int(error[1])
            ]
            message = "NumPy used to widen an array's type to hold this number."
            yield Hit(node, message, "Widen it.", written_as(sides[0], "<numpy.int64>({0})") if sides else None)
        elif isinstance(statement := file.parent(node), ast.Assign) and node in statement.targets:
            edit = written_as(statement.value, f"<numpy.array>({{0}}).astype(<numpy.{error[2]}>)")
            # All bits set is a mark for "ignore". Any other number has overflowed, and wrapping it would hide that.
            is_mark = (error[1], error[2]) in _MARKS
            message = "NumPy used to wrap this number round to fit the array."
            yield Hit(statement, message, "Widen the array, or cast the number.", edit if is_mark else None)


def examples() -> Iterator[Example]:
    start, error = "mask = np.ones(2, np.uint8)\n", "Python integer {} out of bounds for uint8"
    facts = {RAISED: {"mask * 256": error.format(256), "mask[0]": error.format(-1)}}
    yield fixed(start + "ids = mask * 256", start + "ids = mask * np.int64(256)", facts=facts)
    yield fixed(start + "mask[0] = -1", start + "mask[0] = np.array(-1).astype(np.uint8)", facts=facts)
    yield reported("labels[at] = kind", facts={RAISED: {"labels[at]": error.format(256)}})
    yield left_alone("ids = mask * 256")


RULE = Rule(
    id="narrow-integers",
    summary="`mask * 256` or `mask[i] = -1` on an array of bytes",
    why="Arithmetic took a type that could hold the number, and now takes 64 bits. A stored number was wrapped, so -1 "
    "became 255, and still does. Any other number that does not fit is only reported.",
    changed_in="NumPy 2.0",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    turn="last",
    relies_on=("dtypes",),
)
