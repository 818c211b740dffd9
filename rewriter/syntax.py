"""Reading and building small pieces of syntax."""

from __future__ import annotations

import libcst as cst
import libcst.matchers as m

from rewriter.document import Document

_ATOMS = (cst.Name, cst.Attribute, cst.Call, cst.Subscript, cst.List, cst.ListComp)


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


def is_bare_call(statement: cst.CSTNode) -> bool:
    """A line that holds one call and nothing else."""
    return m.matches(statement, m.SimpleStatementLine([m.Expr(m.Call())]))


def is_variable(node: cst.CSTNode) -> bool:
    """A name, or attributes of one."""
    return isinstance(node, cst.Name) or (isinstance(node, cst.Attribute) and is_variable(node.value))


def root_name(node: cst.CSTNode) -> str | None:
    """`a` for `a.b[0].c()`."""
    while isinstance(node, cst.Attribute | cst.Subscript | cst.Call):
        node = node.func if isinstance(node, cst.Call) else node.value
    return node.value if isinstance(node, cst.Name) else None


def is_imported(document: Document, node: cst.CSTNode) -> bool:
    """Whether the expression names a module, or something in one, such as `F` or `torch.nn.functional`."""
    return is_variable(node) and root_name(node) in document.imports
