"""`retain_graph=True`: added where two passes truly share a graph, and removed where it only hid a stale one."""

from __future__ import annotations

import re
from collections.abc import Iterator

import libcst as cst

from rewriter.draft import Draft, Proposal
from rewriter.repairs.restrict import backward_call
from rewriter.sources import Sources
from rewriter.spans import Stack
from rewriter.survey import BACKWARD_NAMES
from rewriter.syntax import keyword, with_keyword, without_keyword


def add(sources: Sources, freed_by: Stack) -> Iterator[Proposal]:
    if call := backward_call(sources, freed_by, (*BACKWARD_NAMES, "grad")):
        draft = Draft().change(call, lambda node: with_keyword(node, "retain_graph", "True"))
        draft.comment(call, "a later backward pass shares this graph")
        yield draft.propose("retain-graph", call, "Keep the graph, because a later backward pass goes through it too.")


def remove(sources: Sources, backward: Stack) -> Iterator[Proposal]:
    call = backward_call(sources, backward, (*BACKWARD_NAMES, "grad"))
    if call and keyword(cst.ensure_type(call.node, cst.Call), "retain_graph"):
        draft = Draft().change(call, lambda node: without_keyword(node, "retain_graph"))
        draft.change(call.at(call.statement), _without_excuse)
        yield draft.propose("drop-retain-graph", call, "`retain_graph=True` only hid the stale graph, and held memory.")


def _without_excuse(statement: cst.BaseStatement) -> cst.BaseStatement:
    """A comment that explains the flag goes with it."""
    comment = statement.trailing_whitespace.comment if isinstance(statement, cst.SimpleStatementLine) else None
    if comment and re.search(r"retain|error|second time", comment.value, re.IGNORECASE):
        return statement.with_changes(trailing_whitespace=cst.TrailingWhitespace())
    return statement
