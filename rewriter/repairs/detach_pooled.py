"""Detach what goes into a pool of past samples. The sample in hand keeps its graph."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping
from functools import partial

import libcst as cst
import libcst.matchers as m

from rewriter.document import Document, Spot, open_document
from rewriter.draft import Draft, Proposal
from rewriter.repairs.detach import RULE
from rewriter.sources import Sources
from rewriter.syntax import calling, is_variable, receiver

_WHY = "a later update may draw it, when its graph is out of date"
_ADDS = m.Expr(m.Call(m.Attribute(attr=m.Name("append") | m.Name("appendleft")), args=[m.Arg(star="")]))
_REPLACES = m.Assign([m.AssignTarget(m.Subscript())])
_REMOVES = m.Call(m.Attribute(attr=m.Name("pop") | m.Name("popleft")))


def propose(sources: Sources, lines_run: Mapping[str, Collection[int]]) -> Iterator[Proposal]:
    """No tensor operation need happen in a pool, so it is found by its code. A run then judges each guess."""
    documents = [document for path in lines_run if (document := open_document(sources, path))]
    pools = [stores for document in documents for stores in _pools(document, lines_run[document.path])]
    together = [[store for stores in pools for store in stores]] if len(pools) > 1 else []
    for stores in [*pools, *together]:
        for unpacks in (True, False):
            draft = Draft().comment(stores[0], f"detached: {_WHY}")
            for store in stores:
                draft.change(store, partial(_detached, is_several=unpacks and _is_indexed(store)))
            yield draft.propose(RULE, stores[0], f"Detach what is stored here: {_WHY}.")


def _pools(document: Document, lines_run: Collection[int]) -> Iterator[list[Spot]]:
    """For each container that is added to, and whose entries are replaced or removed: the values put into it."""
    stores: dict[str, list[Spot]] = {}
    added, turned_over = set(), set()
    for node in sorted(filter(_is_of_a_container, document.nodes), key=document.span):
        if isinstance(node, cst.Expr) and isinstance(call := node.value, cst.Call):
            name, value = _container(document, receiver(call)), call.args[0].value
            added |= {name} if document.span(node).line in lines_run else set()
        elif isinstance(node, cst.Assign):
            name, value = _container(document, node.targets[0].target), node.value
            turned_over.add(name)
        else:
            turned_over.add(_container(document, receiver(node)))
            continue
        stores.setdefault(name, []).append(Spot(document, value))
    yield from (spots for name, spots in stores.items() if name and name in added & turned_over)


def _is_of_a_container(node: cst.CSTNode) -> bool:
    return isinstance(node, cst.Expr | cst.Assign | cst.Call) and m.matches(node, _ADDS | _REPLACES | _REMOVES)


def _container(document: Document, node: cst.CSTNode | None) -> str:
    while isinstance(node, cst.Subscript):
        node = node.value
    return document.code(node) if node and is_variable(node) else ""


def _is_indexed(value: Spot) -> bool:
    """A name that its function also indexes may hold a list of tensors."""
    return isinstance(value.node, cst.Name) and bool(m.findall(value.scope, m.Subscript(m.Name(value.node.value))))


def _detached(value: cst.BaseExpression, is_several: bool) -> cst.BaseExpression:
    if isinstance(value, cst.Tuple | cst.List):
        return value.with_changes(elements=[e.with_changes(value=calling(e.value, "detach")) for e in value.elements])
    if is_several and isinstance(value, cst.Name):
        return cst.parse_expression(f"[each.detach() for each in {value.value}]")
    return calling(value, "detach")
