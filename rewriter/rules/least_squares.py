"""`torch.lstsq(B, A)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import is_constant
from rewriter.rules._edits import as_columns
from rewriter.rules._evidence import RAISED, REMOVED, removed_calls, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "least-squares"  # whether B was a vector or a matrix, and whether A was tall
_NAMES = ("lstsq", "gels")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, given in (each for name in _NAMES for each in removed_calls(file, context, name, ["input", "A"])):
        shapes = seen(context, FACT, file, call)
        uses = _uses_of_solution(file, call)
        is_whole = "not tall" in shapes and "tall" not in shapes
        can_edit = uses is not None and (is_whole or all(_takes_top_rows(file, use) for use in uses))
        yield Hit(
            call,
            "This function was removed. It returned the solution with rows of residuals below it.",
            "Use `torch.linalg.lstsq(A, B).solution`: the arguments swap, and there are no residual rows.",
            partial(_edit, call, given, "matrix" in shapes and "vector" not in shapes)
            if can_edit and len(given) == 2
            else None,
        )


def _uses_of_solution(file: SourceFile, call: ast.Call) -> list[ast.expr] | None:
    """None if the second result, the QR factors, may be used."""
    parent = file.parent(call)
    if isinstance(parent, ast.Assign) and isinstance(pair := parent.targets[0], ast.Tuple):
        match pair.elts:
            case [ast.Name(solution), ast.Name(factors)] if not file.names.uses(factors, call):
                return list(file.names.uses(solution, call))
        return None
    is_first = isinstance(parent, ast.Subscript) and is_constant(parent.slice, 0)
    if not isinstance(parent, ast.expr) or not (is_first or getattr(parent, "attr", None) == "solution"):
        return None
    match file.parent(parent):
        case ast.Assign([ast.Name(solution)]):
            return list(file.names.uses(solution, call))
    return [parent]


def _takes_top_rows(file: SourceFile, use: ast.expr) -> bool:
    cut = file.parent(use)
    rows = cut.slice if isinstance(cut, ast.Subscript) and cut.value is use else None
    rows = rows.elts[0] if isinstance(rows, ast.Tuple) else rows
    if not isinstance(rows, ast.Slice) or rows.upper is None or isinstance(rows.upper, ast.UnaryOp):
        return False
    return rows.lower is None or is_constant(rows.lower, 0)


def _edit(call: ast.Call, given: dict[str, ast.expr], is_matrix: bool, editor: Editor) -> None:
    # A vector gave a solution of one column.
    targets = "{0}" if is_matrix else as_columns(editor, call, "{0}")
    template = f"{editor.name('torch.linalg.lstsq', call)}({{1}}, {targets})"
    is_unpacked = isinstance(editor.file.parent(call), ast.Assign)
    editor.replace(call, f"{template}[:2]" if is_unpacked else template, given["input"], given["A"])


def examples() -> Iterator[Example]:
    start = "A, B = torch.tensor([[1.0, 0], [1, 1], [1, 2]]), torch.tensor([[1.0], [2], [4]])\n"
    yield fixed(
        start + "line = torch.lstsq(B, A)[0][:2]",
        start + "line = torch.linalg.lstsq(A, B)[0][:2]",
        facts={FACT: {"torch.lstsq(B, A)": ["matrix", "tall"]}},
    )
    yield fixed(
        start + "line = torch.lstsq(B[:, 0], A).solution[:2]",
        start + "line = torch.linalg.lstsq(A, torch.column_stack([B[:, 0]])).solution[:2]",
    )
    yield fixed(
        start + "line = B.lstsq(A)[0][:2]",
        start + "line = torch.linalg.lstsq(A, torch.column_stack([B]))[0][:2]",
        facts={RAISED: {"B.lstsq(A)": REMOVED}},
    )
    yield reported("X, _ = torch.lstsq(B, A)\nresidual = X[2:].pow(2).sum()")
    yield left_alone("X = np.linalg.lstsq(A, B)[0]")


RULE = Rule(
    id="least-squares",
    summary="`torch.lstsq` and `torch.gels`",
    why="Both were removed. `torch.linalg.lstsq` takes its arguments the other way round, and returns the "
    "solution without the residual rows. The call is rewritten where those rows are not read.",
    changed_in="torch 1.13",
    effect="error",
    fix="needs-fact",
    screen=_NAMES,
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
