"""Adds the import that an edit needs."""

from __future__ import annotations

import libcst as cst

from rewriter.document import Spot
from rewriter.draft import Draft


def torch_at(spot: Spot, draft: Draft) -> str:
    """The name of the torch module in this file. If it has none, the draft gets an import."""
    if name := next((name for name, module in spot.document.imports.items() if module == "torch"), None):
        return name
    add_import("torch", spot, draft)
    return "torch"


def add_import(package: str, spot: Spot, draft: Draft) -> None:
    """After the imports that open the spot's file, so that it comes before every use."""
    module = spot.document.module
    body = module.body
    start = end = 0 if module.get_docstring() is None else 1
    while end < len(body) and _is_import(body[end]):
        end += 1
    added = [cst.parse_statement(f"import {package}")]
    if end > start:
        draft.insert_after(spot.at(body[end - 1]), added)
    else:
        draft.insert_before(spot.at(body[start]), added)


def _is_import(statement: cst.BaseStatement) -> bool:
    return isinstance(statement, cst.SimpleStatementLine) and all(
        isinstance(each, cst.Import | cst.ImportFrom) for each in statement.body
    )
