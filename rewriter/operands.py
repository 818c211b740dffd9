"""The parts of an operation that may be tensors. Each wrong guess would cost a run."""

from __future__ import annotations

import ast
import functools
from collections.abc import Iterator

import libcst as cst

from rewriter.document import Document, Spot
from rewriter.rulekit.calls import called_name, is_constant, variable
from rewriter.rulekit.source_file import SourceFile
from rewriter.spans import Span
from rewriter.syntax import is_imported, is_variable, keyword, method_name, receiver

_LITERALS = (ast.Constant, ast.JoinedStr, ast.Lambda, ast.List, ast.Tuple, ast.Dict, ast.Set)
_COMPREHENSIONS = (ast.ListComp, ast.DictComp, ast.SetComp, ast.GeneratorExp)
_OPTIONS = ("dim", "dims", "axis", "keepdim", "dtype", "device", "training", "inplace", "reduction", "mode")
_PLAIN_ATTRIBUTES = ("shape", "ndim", "dtype", "device", "training")
_PLAIN_METHODS = ("size", "dim", "numel", "item", "tolist", "numpy", "parameters", "state_dict")
_PLAIN_BUILTINS = ("len", "int", "float", "bool", "str", "range", "list", "tuple", "dict", "slice", "zip", "enumerate")
_TENSOR_CLASSES = ("Tensor", "Parameter", "Variable", "Buffer")
_VARIABLES_FOLLOWED = 4


def operands(document: Document, node: cst.CSTNode) -> Iterator[cst.BaseExpression]:
    file, expressions = _read(document)
    for part in _parts(document, node):
        for each in [element.value for element in part.elements] if isinstance(part, cst.List | cst.Tuple) else [part]:
            twin = expressions.get(document.span(each))  # a tuple and a generator have none
            if twin and not is_imported(document, each) and not _is_no_tensor(file, twin):
                yield each


def written_by(spot: Spot) -> cst.BaseExpression | None:
    """What an operation writes to, where its form shows that."""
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


def variable_behind(node: cst.BaseExpression) -> cst.BaseExpression | None:
    """`x` for `x[:, 0]`, `x.data` and `x.view(-1)`."""
    while True:
        if isinstance(node, cst.Subscript) or (isinstance(node, cst.Attribute) and node.attr.value in ("data", "T")):
            node = node.value
        elif inner := receiver(node):
            node = inner
        else:
            return node if is_variable(node) and not node.deep_equals(cst.Name("self")) else None


def _parts(document: Document, node: cst.CSTNode) -> list[cst.BaseExpression]:
    match node:
        case cst.Call():
            given = [arg for arg in node.args if not arg.star and not (arg.keyword and arg.keyword.value in _OPTIONS)]
            return [*filter(None, [receiver(node)]), *(arg.value for arg in given)]
        case cst.BinaryOperation():
            return [node.left, node.right]
        case cst.UnaryOperation():
            return [node.expression]
        case cst.AugAssign():
            return [node.value]
        case cst.Subscript():
            assignment = next((each for each in document.ancestry(node) if isinstance(each, cst.Assign)), None)
            is_target = assignment is not None and any(target.target is node for target in assignment.targets)
            indices = [element.slice.value for element in node.slice if isinstance(element.slice, cst.Index)]
            return [assignment.value if assignment and is_target else node.value, *indices]
    return []


@functools.lru_cache(maxsize=32)
def _read(document: Document) -> tuple[SourceFile, dict[Span, ast.expr]]:
    file = SourceFile(document.path, document.data)
    return file, {file.span(node): node for node in file.nodes(ast.expr)}


def _is_no_tensor(file: SourceFile, node: ast.AST, depth: int = _VARIABLES_FOLLOWED) -> bool:
    """True only where the source leaves no doubt."""
    match node:
        case ast.UnaryOp(operand=operand):
            return _is_no_tensor(file, operand, depth)
        case ast.BinOp(left=left, right=right):
            return _is_no_tensor(file, left, depth) and _is_no_tensor(file, right, depth)
        case ast.Attribute(attr=name):
            return name in _PLAIN_ATTRIBUTES
        case ast.Subscript(value=ast.Attribute(attr="shape")):
            return True
        case ast.Call():
            return _gives_no_tensor(file, node)
        case ast.Name(id=name):
            bindings = file.names.bindings(name, node)
            is_plain = depth and bindings and all(_binds_no_tensor(file, each, depth - 1) for each in bindings)
            return name == "self" or bool(is_plain)
    return isinstance(node, (*_LITERALS, *_COMPREHENSIONS))


def _gives_no_tensor(file: SourceFile, call: ast.Call) -> bool:
    name, package = called_name(call) or "", (file.resolve(call.func) or "").partition(".")[0]
    if package == "torch":
        return name[:1].isupper() and not name.endswith(_TENSOR_CLASSES)  # a layer, an optimizer, a distribution
    if package == "builtins":
        return name in _PLAIN_BUILTINS
    is_method = isinstance(call.func, ast.Attribute) and variable(call.func.value) != "self"
    return package in ("math", "numpy", "random") or (is_method and name in _PLAIN_METHODS)


def _binds_no_tensor(file: SourceFile, binding: ast.AST, depth: int) -> bool:
    if isinstance(loop := file.parent(binding), ast.For | ast.comprehension):
        return isinstance(loop.iter, ast.Call) and file.resolve(loop.iter.func) == "builtins.range"
    value = file.names.assigned(binding)
    # Another file may put a tensor in a module's variable that starts as None.
    return value is not None and not is_constant(value, None) and _is_no_tensor(file, value, depth)
