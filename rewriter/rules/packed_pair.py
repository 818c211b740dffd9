"""A `PackedSequence` unpacked as a pair."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, is_unpacking
from rewriter.rules._edits import written_as


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for statement in file.nodes(ast.Assign):
        pair, value = statement.targets[0], statement.value
        if len(statement.targets) > 1 or not isinstance(pair, ast.Tuple) or len(pair.elts) != 2:
            continue
        if any(isinstance(each, ast.Starred) for each in pair.elts):
            continue
        if _packs(file, file.names.value(value) or value):
            message = "A `PackedSequence` now has four fields."
            yield Hit(statement, message, "Take the first two.", written_as(value, "{0}[:2]"))


def _packs(file: SourceFile, node: ast.expr) -> bool:
    """In the given order: the two other fields are then empty."""
    if not isinstance(node, ast.Call) or file.resolve(node.func) != "torch.nn.utils.rnn.pack_padded_sequence":
        return False
    return not argument(node, 3, "enforce_sorted") and not is_unpacking(node)


def examples() -> Iterator[Example]:
    call = "nn.utils.rnn.pack_padded_sequence(scores, [3, 1])"
    yield fixed(f"rows, sizes = {call}", f"rows, sizes = {call}[:2]")
    yield left_alone(f"rows, *rest = {call}")


RULE = Rule(
    id="packed-pair",
    summary="`data, sizes = pack_padded_sequence(...)`",
    why="Captioning code drops the padding so. The result has gained two fields, for sequences that come unsorted.",
    changed_in="torch 1.1",
    effect="error",
    fix="safe",
    screen=("pack_padded_sequence",),
    find=find,
    examples=examples,
)
