"""Point the variable at a copy, then write to the copy."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

from rewriter.dataflow import caller_relies_on
from rewriter.document import Spot, spots_outwards
from rewriter.draft import Draft, Proposal, commented
from rewriter.faults import Write
from rewriter.operands import operands
from rewriter.sources import Sources
from rewriter.syntax import calling, is_imported, is_variable, keyword, method_name, receiver

RULE = "clone-before-write"


def propose(sources: Sources, write: Write, outer: bool = False) -> Iterator[Proposal]:
    """At the write itself or, with `outer`, at the calls that lead to it."""
    spots = spots_outwards(sources, write.stack)
    for spot in spots[1:] if outer else spots[:1]:
        written = _written(spot)
        for operand in [written] if written else list(operands(spot.document, spot.node))[:3]:
            variable = _variable_behind(operand)
            if variable and not is_imported(spot.document, variable) and not caller_relies_on(spot, variable):
                yield _rebinding(spot, variable)
            if outer or not written or not variable:  # the callee may be a library's
                yield from _passing_a_copy(spot, operand)


def _written(spot: Spot) -> cst.BaseExpression | None:
    node = spot.node
    if isinstance(node, cst.AugAssign):
        return node.target
    if isinstance(node, cst.Subscript | cst.Attribute):
        return node
    if isinstance(node, cst.Call) and (out := keyword(node, "out")):
        return out.value
    target = receiver(node)
    in_place = (method_name(node) or "").endswith("_")
    return target if target and in_place and not is_imported(spot.document, target) else None


def _variable_behind(node: cst.BaseExpression) -> cst.BaseExpression | None:
    """`x` for `x[:, 0]`, `x.data` and `x.view(-1)`."""
    while True:
        if isinstance(node, cst.Subscript) or (isinstance(node, cst.Attribute) and node.attr.value in ("data", "T")):
            node = node.value
        elif inner := receiver(node):
            node = inner
        else:
            return node if is_variable(node) and not node.deep_equals(cst.Name("self")) else None


def _rebinding(spot: Spot, variable: cst.BaseExpression) -> Proposal:
    name = spot.document.code(variable).strip("()")
    line = commented(
        cst.parse_statement(f"{name} = {name}.clone()"), "write to a copy: the original must stay as it is"
    )
    explanation = f"Write to a copy of `{name}`, so that the original stays as it is."
    return Draft().insert_before(spot, [line]).propose(RULE, spot, explanation)


def _passing_a_copy(spot: Spot, operand: cst.BaseExpression) -> Iterator[Proposal]:
    if isinstance(spot.node, cst.Call):
        draft = Draft().change(spot.at(operand), lambda node: calling(node, "clone"))
        draft.comment(spot, "the call writes to its input")
        yield draft.propose(RULE, spot, f"Pass a copy of `{spot.document.code(operand)}`, since the call writes to it.")
