"""A handler that swallows an error must leave the batch, or the loop goes on with the last batch's tensors."""

from __future__ import annotations

from collections.abc import Iterator, Set

import libcst as cst
import libcst.matchers as m

from rewriter.document import Spot, open_document
from rewriter.draft import Draft, Proposal, commented
from rewriter.sources import Sources

RULE = "skip-batch"


def propose(sources: Sources, path: str, line: int, lines_run: Set[int]) -> Iterator[Proposal]:
    """`line` raised the error."""
    document = open_document(sources, path)
    raising = document and document.statement_on(line)
    if not document or not raising:
        return
    around = document.statements_around(raising)
    for position, statement in enumerate(around):
        in_loop = any(isinstance(outer, cst.For | cst.While) for outer in around[position:])
        can_leave = in_loop or isinstance(document.scope(statement), cst.FunctionDef)
        for handler in statement.handlers if isinstance(statement, cst.Try) and can_leave else ():
            body = document.span(handler.body)
            if lines_run & set(range(body.line, body.end_line + 1)):
                yield _leaving(Spot(document, handler), "continue" if in_loop else "return")


def _leaving(handler: Spot, word: str) -> Proposal:
    leave = commented(cst.parse_statement(word), "skip this batch: what follows would train on the last one's graph", 0)

    def with_exit(node: cst.ExceptHandler) -> cst.ExceptHandler:
        block = node.body if isinstance(node.body, cst.IndentedBlock) else None
        body = (
            list(block.body)
            if block
            else [cst.SimpleStatementLine(cst.ensure_type(node.body, cst.SimpleStatementSuite).body)]
        )
        if m.matches(body[-1], m.SimpleStatementLine([m.Pass()])) and not m.findall(body[-1], m.Comment()):
            body.pop()
        return node.with_changes(body=(block or cst.IndentedBlock([])).with_changes(body=[*body, leave]))

    explanation = "Skip the batch whose forward pass failed, instead of training on the previous one's result."
    return Draft().change(handler, with_exit).propose(RULE, handler, explanation)
