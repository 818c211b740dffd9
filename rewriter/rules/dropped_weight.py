"""Dropout on a weight, whose result is put back on the layer, as in AWD-LSTM."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED

_REFUSED = "TypeError: cannot assign 'torch.FloatTensor' as parameter"
_DROPOUT = "torch.nn.functional.dropout"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if RAISED not in context.facts:
        return
    for place, value in _assignments(file):
        if not str(context.fact(RAISED, file, place)).replace("cuda.", "").startswith(_REFUSED):
            continue
        bindings = file.names.bindings(value.id, value) if isinstance(value, ast.Name) else ()
        for source in (value, *map(file.names.assigned, bindings)):
            if isinstance(source, ast.Call) and file.resolve(source.func) == _DROPOUT:
                yield Hit(
                    source,
                    "In evaluation, dropout now returns the Parameter itself. The layer registers it, "
                    "and then refuses the next dropped weight.",
                    "Clone the result.",
                    written_as(source, "{0}.clone()"),
                )


def _assignments(file: SourceFile) -> Iterator[tuple[ast.expr, ast.expr]]:
    for call in file.nodes(ast.Call):
        if len(call.args) == 3 and file.resolve(call.func) == "builtins.setattr":
            yield call, call.args[2]
    for statement in file.nodes(ast.Assign):
        if isinstance(statement.targets[0], ast.Attribute):
            yield statement.targets[0], statement.value


def examples() -> Iterator[Example]:
    code = """\
layer, raw = nn.Module(), nn.Parameter(torch.ones(2))
for training in (False, True):
    dropped = F.dropout(raw, 1.0, training){}
    setattr(layer, 'weight', dropped)"""
    place = "setattr(layer, 'weight', dropped)"
    yield fixed(code.format(""), code.format(".clone()"), facts={RAISED: {place: f"{_REFUSED} 'weight'"}})
    yield left_alone(code.format(""), facts={RAISED: {place: "AttributeError: weight"}})


RULE = Rule(
    id="dropped-weight",
    summary="Weight dropout that puts its result on the layer",
    why="Dropout used to return a new tensor even when it dropped nothing.",
    changed_in="torch 1.0",
    effect="error",
    fix="needs-fact",
    screen=("dropout",),
    find=find,
    examples=examples,
)
