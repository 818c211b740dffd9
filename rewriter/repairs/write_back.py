"""`z = z / z.norm()` takes the name away from the tensor that the optimizer steps. Copy the value into that tensor."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import flow
from rewriter.document import Spot, spots_outwards
from rewriter.draft import Draft, Proposal, commented
from rewriter.importing import torch_at
from rewriter.repairs.no_grad import under
from rewriter.sources import Sources
from rewriter.spans import Stack

RULE = "write-back"
_ASSIGNMENT = m.SimpleStatementLine([m.Assign([m.AssignTarget(m.Name() | m.Attribute())])])


def rebindings(sources: Sources, stacks: Iterable[Stack]) -> list[Spot]:
    """The statements `name = f(name)` that these places run in. None at all, unless each runs in one, for one name."""
    found = [next(filter(_rebinds, spots_outwards(sources, stack)), None) for stack in stacks]
    statements = list(dict.fromkeys(spot.at(spot.statement) for spot in found if spot))
    return statements if all(found) and len({_name(spot) for spot in statements}) == 1 else []


def propose(statements: list[Spot]) -> Iterator[Proposal]:
    draft, name = Draft(), _name(statements[0])
    for spot in statements:
        copy = cst.Expr(cst.Call(cst.parse_expression(f"{name}.copy_"), [cst.Arg(_assignment(spot).value)]))
        line = commented(spot.statement.with_changes(body=[copy], leading_lines=()), "the optimizer holds this tensor")
        block = under(torch_at(spot, draft), line.with_changes(leading_lines=spot.statement.leading_lines))  # type: ignore[attr-defined]
        draft.change(spot, lambda _, block=block: block)  # type: ignore[misc]
    yield draft.propose(RULE, statements[0], f"Copy the new value into `{name}`, the tensor that the optimizer steps.")


def _assignment(spot: Spot) -> cst.Assign:
    return cst.ensure_type(cst.ensure_type(spot.statement, cst.SimpleStatementLine).body[0], cst.Assign)


def _name(spot: Spot) -> str:
    return spot.document.code(_assignment(spot).targets[0].target)


def _rebinds(spot: Spot) -> bool:
    return m.matches(spot.statement, _ASSIGNMENT) and _name(spot) in flow(spot.statement).reads
