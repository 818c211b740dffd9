"""Reading and building small pieces of syntax."""

from __future__ import annotations

from collections.abc import Iterator

import libcst as cst
import libcst.matchers as m

from rewriter.document import Document

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.ListComp)
_LITERALS = (cst.BaseNumber, cst.BaseString, cst.Lambda, cst.Dict, cst.Ellipsis)
_CONSTANTS = ("True", "False", "None")


def parenthesized(node: cst.BaseExpression) -> cst.BaseExpression:
    return node if node.lpar else node.with_changes(lpar=[cst.LeftParen()], rpar=[cst.RightParen()])


def calling(node: cst.BaseExpression, method: str) -> cst.Call:
    """`node.method()`"""
    return cst.Call(cst.Attribute(node if isinstance(node, _ATOMS) else parenthesized(node), cst.Name(method)))


def method_name(node: cst.CSTNode) -> str | None:
    """`step` for both `x.step()` and `step()`."""
    if isinstance(node, cst.Call):
        name = node.func.attr if isinstance(node.func, cst.Attribute) else node.func
        return name.value if isinstance(name, cst.Name) else None
    return None


def receiver(node: cst.CSTNode) -> cst.BaseExpression | None:
    return node.func.value if isinstance(node, cst.Call) and isinstance(node.func, cst.Attribute) else None


def keyword(call: cst.Call, name: str) -> cst.Arg | None:
    return next((arg for arg in call.args if arg.keyword and arg.keyword.value == name), None)


def with_keyword(call: cst.Call, name: str, code: str) -> cst.Call:
    value = cst.parse_expression(code)
    if existing := keyword(call, name):
        return call.with_changes(args=[arg.with_changes(value=value) if arg is existing else arg for arg in call.args])
    tight = cst.SimpleWhitespace("")
    new = cst.Arg(value, cst.Name(name), cst.AssignEqual(tight, tight))
    if not call.args:
        return call.with_changes(args=[new])
    # The new argument takes over how the list ended; the old last one is parted from it like its neighbours.
    *rest, last = call.args
    new = new.with_changes(comma=last.comma, whitespace_after_arg=last.whitespace_after_arg)
    if m.findall(new, m.Comment()):
        return call.with_changes(args=[*rest, last, cst.Arg(value, new.keyword, new.equal)])
    comma = rest[-1].comma if rest and not m.findall(rest[-1], m.Comment()) else cst.MaybeSentinel.DEFAULT
    return call.with_changes(args=[*rest, last.with_changes(comma=comma, whitespace_after_arg=tight), new])


def without_keyword(call: cst.Call, name: str) -> cst.Call:
    dropped = keyword(call, name)
    args = [arg for arg in call.args if arg is not dropped]
    if dropped and args and call.args[-1] is dropped:
        args[-1] = args[-1].with_changes(comma=dropped.comma, whitespace_after_arg=dropped.whitespace_after_arg)
    return call.with_changes(args=args)


def is_variable(node: cst.CSTNode) -> bool:
    """A name, or attributes of one."""
    return isinstance(node, cst.Name) or (isinstance(node, cst.Attribute) and is_variable(node.value))


def root_name(node: cst.CSTNode) -> str | None:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node.value if isinstance(node, cst.Name) else None


def operands(document: Document, node: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    """The parts of an operation that may be tensors."""
    parts: list[cst.BaseExpression | None] = []
    if isinstance(node, cst.Call):
        parts = [receiver(node), *(arg.value for arg in node.args if not arg.star)]
    elif isinstance(node, cst.BinaryOperation):
        parts = [node.left, node.right]
    elif isinstance(node, cst.UnaryOperation):
        parts = [node.expression]
    elif isinstance(node, cst.AugAssign):
        parts = [node.value]
    elif isinstance(node, cst.Subscript):
        assignment = next((each for each in document.ancestry(node) if isinstance(each, cst.Assign)), None)
        is_target = assignment is not None and any(target.target is node for target in assignment.targets)
        parts = [assignment.value if assignment and is_target else node.value]
        parts += [element.slice.value for element in node.slice if isinstance(element.slice, cst.Index)]
    for part in parts:
        if isinstance(part, cst.List | cst.Tuple):
            yield from (each.value for each in part.elements if _may_be_tensor(document, each.value))
        elif part is not None and _may_be_tensor(document, part):
            yield part


def _may_be_tensor(document: Document, node: cst.BaseExpression) -> bool:
    if isinstance(node, cst.UnaryOperation):
        return _may_be_tensor(document, node.expression)
    if isinstance(node, cst.Name) and node.value in (*_CONSTANTS, "self"):
        return False
    return not isinstance(node, _LITERALS) and not is_imported(document, node)


def is_imported(document: Document, node: cst.CSTNode) -> bool:
    """Whether the expression names a module, or something in one, such as `F` or `torch.nn.functional`."""
    return is_variable(node) and root_name(node) in document.imports
