"""Calls of a helper that no run made. They may give it other values than those that a fact is about."""

from __future__ import annotations

import ast
from collections.abc import Collection, Iterable, Iterator, Mapping

from rewriter.rulekit.calls import called_name
from rewriter.rulekit.context import Context
from rewriter.rulekit.source_file import SourceFile
from rewriter.spans import Span


def parameter_of(file: SourceFile, node: ast.AST) -> ast.arg | None:
    """The parameter that a name means, if nothing else is assigned to it."""
    bindings = file.names.bindings(node.id, node) if isinstance(node, ast.Name) else ()
    return bindings[0] if len(bindings) == 1 and isinstance(bindings[0], ast.arg) else None


def may_be_none(file: SourceFile, node: ast.AST) -> bool:
    """Whether it is a parameter that defaults to None."""
    if not (parameter := parameter_of(file, node)) or not isinstance(
        signature := file.parent(parameter), ast.arguments
    ):
        return False
    defaults = dict(zip(signature.args[::-1], signature.defaults[::-1], strict=False))
    default = {**defaults, **dict(zip(signature.kwonlyargs, signature.kw_defaults, strict=True))}.get(parameter)
    return isinstance(default, ast.Constant) and default.value is None


def unseen_calls(file: SourceFile, context: Context, operand: ast.AST) -> list[ast.Call]:
    """If the operand is a parameter: the calls of its function, in this file, that no run made."""
    function = file.names.scope(operand)
    if not (parameter_of(file, operand) and isinstance(function, ast.FunctionDef)):
        return []
    return [call for call in _calls_of(file, function) if context.reached(file.span(call)) is False]


def unreached_calls(files: Iterable[SourceFile], place: Span, lines_run: Mapping[str, Collection[int]]) -> list[Span]:
    """Of the plain function round a line that reads one of its parameters."""
    by_path, context = {file.path: file for file in files}, Context(lines_run=lines_run)
    if (home := by_path.get(place.path)) is None:
        return []
    names = (node for node in home.nodes(ast.Name) if node.lineno == place.line and parameter_of(home, node))
    functions = {scope for node in names if (scope := home.names.scope(node)) in home.tree.body}
    spans = (
        file.span(call)
        for function in functions
        if isinstance(function, ast.FunctionDef)
        for file in by_path.values()
        for call in _calls_of(file, function)
    )
    return sorted(span for span in spans if not context.reached(span))


def _calls_of(file: SourceFile, function: ast.FunctionDef) -> Iterator[ast.Call]:
    for call in file.nodes(ast.Call) if function.name in file.text else ():
        if called_name(call) == function.name and not (file.resolve(call.func) or "").startswith(("torch.", "numpy.")):
            yield call
