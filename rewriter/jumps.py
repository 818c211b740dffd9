"""Statements that leave their block. One that is moved, or moved past, changes which code runs."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst

_OWN_SCOPES = (cst.FunctionDef, cst.ClassDef, cst.Lambda)


def jumps_out_of(node: cst.CSTNode, in_own_loop: bool = False) -> Iterator[cst.CSTNode]:
    """Each `return` and `yield`, and each `break` and `continue` whose loop lies outside the node."""
    if isinstance(node, cst.Return | cst.Yield) or (isinstance(node, cst.Break | cst.Continue) and not in_own_loop):
        yield node
    elif not isinstance(node, _OWN_SCOPES):
        for child in node.children:
            is_loop_body = isinstance(node, cst.For | cst.While) and child is node.body
            yield from jumps_out_of(child, in_own_loop or is_loop_body)
