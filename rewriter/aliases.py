"""Whether other code may hold the tensor that a write changes, and count on seeing the change."""

from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from rewriter.dataflow import flow
from rewriter.document import Spot, spots_outwards
from rewriter.faults import Write
from rewriter.operands import operands, variable_behind, written_by
from rewriter.sources import Sources
from rewriter.syntax import method_name, receiver

_KEEPING = m.Call(m.Attribute(attr=m.Name("append") | m.Name("extend") | m.Name("insert")))
_SHARING = ("detach", "view", "reshape", "squeeze", "unsqueeze", "flatten", "t", "transpose", "permute", "cpu", "numpy")


def may_be_relied_on(sources: Sources, write: Write) -> bool:
    """A run compares gradients and what is read out. It misses a late log, a saved file and another flag's code."""
    spots = spots_outwards(sources, write.stack)
    if not spots:
        return False
    written = written_by(spots[0]) or next(reversed(list(operands(spots[0].document, spots[0].node))[:2]), None)
    variable = written and variable_behind(written)
    return variable is not None and _is_shared(spots, spots[0].document.code(variable))


def _is_shared(spots: list[Spot], name: str) -> bool:
    """`spots` lead outwards from the write."""
    for earlier in sorted(spots[0].preceding(), key=lambda each: each.span, reverse=True):
        if _keeps(earlier, name):
            return True
        if isinstance(earlier.node, cst.SimpleStatementLine) and _rebinds(earlier, name):
            return False
    function = spots[0].scope
    if not isinstance(function, cst.FunctionDef):
        return False
    names = [each.name.value for each in function.params.params if each.name.value != "self"]
    if name not in names:
        return False
    bare_calls = m.findall(spots[0].document.module, m.Expr(m.Call()))
    if any(method_name(cst.ensure_type(each, cst.Expr).value) == function.name.value for each in bare_calls):
        return True
    return len(spots) > 1 and _caller_holds(spots[1:], name, names.index(name))


def _caller_holds(spots: list[Spot], name: str, position: int) -> bool:
    caller = spots[0]
    for at, argument in enumerate(caller.node.args if isinstance(caller.node, cst.Call) else ()):
        is_it = argument.keyword.value == name if argument.keyword else at == position
        if is_it and (variable := variable_behind(argument.value)):
            held = caller.document.code(variable)
            is_read = any(held in flow(each.statement).reads for each in caller.following())
            return (is_read and not _rebinds(caller, held)) or _is_shared(spots, held)
    return False


def _rebinds(spot: Spot, name: str) -> bool:
    return name in flow(spot.statement).writes - flow(spot.statement).updates


def _keeps(spot: Spot, name: str) -> bool:
    """Whether it puts the tensor, or a view of it, into a list or under another name."""
    values = [arg.value for call in m.findall(spot.node, _KEEPING) for arg in cst.ensure_type(call, cst.Call).args]
    for node in m.findall(spot.node, m.Assign()):
        assignment = cst.ensure_type(node, cst.Assign)
        if any(spot.document.code(each.target) != name for each in assignment.targets):
            values.append(assignment.value)
    return any(_shares_memory(spot, value, name) for value in values)


def _shares_memory(spot: Spot, value: cst.BaseExpression, name: str) -> bool:
    if spot.document.code(value) == name:
        return True
    if isinstance(value, cst.List | cst.Tuple | cst.Dict):
        return any(_shares_memory(spot, each.value, name) for each in value.elements)
    if isinstance(value, cst.Subscript) or m.matches(value, m.Attribute(attr=m.Name("data"))):
        return _shares_memory(spot, value.value, name)  # type: ignore[attr-defined]
    inner = receiver(value)
    return inner is not None and method_name(value) in _SHARING and _shares_memory(spot, inner, name)
