"""Detach carried state where a framework calls backward, so that the script has no line after the update."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst
import libcst.matchers as m

from rewriter.carriers import groups
from rewriter.document import spot_at
from rewriter.draft import Draft, Proposal, commented
from rewriter.faults import Carried
from rewriter.repairs.carried_state import detached
from rewriter.sources import Sources


def detach(sources: Sources, fault: Carried) -> Iterator[Proposal]:
    """At the start of the method that the framework calls for each batch, such as Lightning's `training_step`."""
    producer, depth = fault.edges[0].producer, len(fault.needed)
    if len(producer) <= depth or producer[:depth] != fault.needed or not (spot := spot_at(sources, producer[depth])):
        return
    method = spot.scope
    if not (isinstance(method, cst.FunctionDef) and method.params.params):
        return
    docstring = m.SimpleStatementLine([m.Expr(m.SimpleString() | m.ConcatenatedString())])
    first = spot.at(next(each for each in spot.document.statements_in(method) if not m.matches(each, docstring)))
    for group in groups(sources, fault):
        if not all("." in variable.expression for variable in group):
            continue
        # The variables are spelled from outside, as `model.hidden`.
        names = [f"{method.params.params[0].name.value}.{each.expression.partition('.')[2]}" for each in group]
        lines = [f"{name} = {detached(name, each.shape.split())}" for name, each in zip(names, group, strict=True)]
        guarded = [f"if {name} is not None:\n    {line}\n" for name, line in zip(names, lines, strict=True)]
        listed = " and ".join(f"`{name}`" for name in names)
        for codes in (lines, guarded):
            statements = [cst.parse_statement(code) for code in codes]
            statements[0] = commented(statements[0], "keep the value, drop the finished graph")
            yield (
                Draft()
                .insert_before(first, statements)
                .propose("detach-carried", first, f"Detach {listed} before each batch: gradients stop at the update.")
            )
