"""Recognises code that already chooses between an old and a new way."""

from __future__ import annotations

import ast
import re

from rewriter.rulekit.calls import variable
from rewriter.rulekit.source_file import SourceFile

_PROBING_ERRORS = {"ImportError", "ModuleNotFoundError", "AttributeError", "NameError", "TypeError"}
_VERSION_TEST = re.compile(
    r"__version__|version_info|(torch|python|numpy)\w*[._]?ver|\bPY[23]\b|TORCH_M(AJ|IN)OR|hasattr\((torch|np|F|nn)\b",
    re.IGNORECASE,
)


def is_compatibility_branch(file: SourceFile, node: ast.AST) -> bool:
    """Under a test of a version, or in a short `try` that falls back on another spelling."""
    for around in file.ancestors(node):
        if isinstance(around, ast.If | ast.IfExp) and _VERSION_TEST.search(file.code(around.test)):
            reads_the_version = node in ast.walk(around.test) and "__version__" in file.code(node)
            if not reads_the_version:
                return True
        if isinstance(around, ast.Try) and _probes(around):
            return True
    return False


def _probes(attempt: ast.Try) -> bool:
    if any(isinstance(each, ast.For | ast.While | ast.With) for each in attempt.body):
        return False
    types = [handler.type for handler in attempt.handlers]
    caught = {variable(each) for kind in types for each in (kind.elts if isinstance(kind, ast.Tuple) else [kind])}
    only_imports = all(isinstance(each, ast.Import | ast.ImportFrom) for each in attempt.body)
    return bool(caught & _PROBING_ERRORS) or (only_imports and bool(caught & {None, "Exception"}))
