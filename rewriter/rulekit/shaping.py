"""Builds the libcst nodes that the editor puts in, with the brackets and commas that they need."""

from __future__ import annotations

import ast
from collections.abc import Sequence
from typing import Any

import libcst as cst
import libcst.matchers as m

from rewriter.document import Spot
from rewriter.syntax import parenthesized

_HOLE = "_gradmend_part_"
_DROPPED = "_gradmend_dropped_"
_TIGHT = cst.SimpleWhitespace("")
_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.ListComp, cst.Dict, cst.SimpleString)
_NUMBERS = (cst.Integer, cst.Float)
# Under these, an expression of any precedence may stand without brackets.
_ROOMY = (cst.Arg, cst.Element, cst.Index, cst.Assign, cst.AugAssign, cst.AnnAssign, cst.Return, cst.Expr, cst.If)


def parse_template(template: str, holes: int) -> cst.BaseExpression:
    return cst.parse_expression(template.format(*(f"{_HOLE}{index}" for index in range(holes))))


def is_operand(spot: Spot) -> bool:
    parent = spot.document.parent(spot.node)
    return not isinstance(parent, _ROOMY) or bool(isinstance(parent, cst.Arg) and parent.star)


def bare(node: Any) -> Any:
    """Without the brackets around it, which stay in their place when the node is wrapped."""
    return node if isinstance(node, cst.Tuple | cst.GeneratorExp) else node.with_changes(lpar=(), rpar=())


def fill(template: cst.BaseExpression, parts: Sequence[Any], replaced: Any, is_operand: bool, is_glued: bool) -> Any:
    """`is_glued`: only its brackets part the replaced node from a keyword, as in `return(a / b)`."""
    result: Any = template.visit(_Filler(template, parts))
    if replaced.lpar and not isinstance(replaced, cst.Tuple | cst.GeneratorExp):
        is_spare = isinstance(result, _ATOMS) and not isinstance(replaced, _ATOMS) and "\n" not in _code(replaced)
        if is_spare and not is_glued:
            return result
        return result.with_changes(lpar=replaced.lpar, rpar=replaced.rpar)
    is_tight = isinstance(result, _ATOMS) or (isinstance(result, _NUMBERS) and isinstance(replaced, _NUMBERS))
    return parenthesized(result) if (is_operand and not is_tight) or not _stands_alone(result) else result


def named(argument: cst.Arg, name: str) -> cst.Arg:
    equal = argument.equal if argument.keyword else cst.AssignEqual(_TIGHT, _TIGHT)
    return argument.with_changes(keyword=cst.Name(name), equal=equal)


def ready_for_more(call: cst.Call) -> cst.Call:
    """A generator needs brackets of its own once it is not the only argument."""
    if len(call.args) == 1 and isinstance(call.args[0].value, cst.GeneratorExp):
        return call.with_changes(args=[call.args[0].with_changes(value=parenthesized(call.args[0].value))])
    return call


def marked_for_removal(argument: cst.Arg) -> cst.Arg:
    return argument.with_changes(value=cst.Name(_DROPPED))


def without_marked(call: cst.Call) -> cst.Call:
    kept: list[cst.Arg] = []
    for argument in call.args:
        if not m.matches(argument.value, m.Name(_DROPPED)):
            kept.append(argument)
        elif kept and not m.findall(kept[-1].with_changes(value=cst.Name("_")), m.Comment()):
            ends_line = "\n" in _code(argument.with_changes(value=cst.Name("_")))
            if ends_line or argument is call.args[-1]:  # the one before takes over how the line or the list ended
                kept[-1] = kept[-1].with_changes(
                    comma=argument.comma, whitespace_after_arg=argument.whitespace_after_arg
                )
    return call.with_changes(args=kept)


def without_import(statement: cst.ImportFrom, index: int) -> cst.ImportFrom:
    assert not isinstance(statement.names, cst.ImportStar)
    kept = [*statement.names[:index], *statement.names[index + 1 :]]
    if index == len(kept) and not comments_in(kept[-1]):  # a name's comment hangs on its comma
        kept[-1] = kept[-1].with_changes(comma=statement.names[-1].comma)
    return statement.with_changes(names=kept)


def without_padding(statement: Any) -> Any:
    """Keeps the blank lines above a statement empty when it is indented."""
    lines = [line if line.comment else line.with_changes(indent=False) for line in statement.leading_lines]
    return statement.with_changes(leading_lines=lines)


def comments_in(node: cst.CSTNode) -> int:
    return len(m.findall(node, m.Comment()))


def _code(node: cst.CSTNode) -> str:
    return cst.Module([]).code_for_node(node)


def _stands_alone(node: cst.BaseExpression) -> bool:
    """False for an expression whose line breaks relied on brackets around it."""
    if "\n" not in (code := _code(node)):
        return True
    try:
        ast.parse(code, mode="eval")
    except SyntaxError:
        return False
    return True


class _Filler(cst.CSTTransformer):
    def __init__(self, template: cst.BaseExpression, parts: Sequence[Any]) -> None:
        super().__init__()
        self._parts = parts
        holders: Sequence[Any] = m.findall(template, m.Arg() | m.Element() | m.Index())
        self._dotted = {each.value for each in m.findall(template, m.Attribute()) if isinstance(each, cst.Attribute)}
        self._roomy = {template, *(holder.value for holder in holders)}

    def leave_Name(self, original_node: cst.Name, updated_node: cst.Name) -> Any:
        if not original_node.value.startswith(_HOLE):
            return updated_node
        part = self._parts[int(original_node.value.removeprefix(_HOLE))]
        if isinstance(part, cst.Tuple | cst.GeneratorExp | cst.Yield | cst.NamedExpr):
            return parenthesized(part)
        is_atom = isinstance(part, _ATOMS) or (isinstance(part, _NUMBERS) and original_node not in self._dotted)
        return part if is_atom or original_node in self._roomy else parenthesized(part)
