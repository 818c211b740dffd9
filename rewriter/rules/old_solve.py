"""`torch.solve(B, A)` and `torch.gesv(B, A)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.origins import first_result
from rewriter.rules._edits import as_columns
from rewriter.rules._evidence import RAISED, REMOVED, removed_calls

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for name in ("solve", "gesv"):
        for call, given in removed_calls(file, context, name, ["input", "A"]):
            yield Hit(
                call,
                f"`torch.{name}` was removed.",
                "Use `torch.linalg.solve(A, B)`. Its arguments are swapped, and it returns the solution alone.",
                _edit(file, call, given, takes_vectors=name == "gesv"),
            )


def _edit(file: SourceFile, call: ast.Call, given: dict[str, ast.expr], takes_vectors: bool) -> Edit | None:
    solution = first_result(file, call, "solution")
    if len(given) != 2 or solution is None or not isinstance(call.func, ast.Attribute):
        return None

    def edit(editor: Editor) -> None:
        targets = as_columns(editor, call, "{1}") if takes_vectors else "{1}"
        template = f"{editor.name('torch.linalg.solve', call)}({{0}}, {targets})"
        editor.replace(solution(editor), template, given["A"], given["input"])

    return edit


def examples() -> Iterator[Example]:
    yield fixed("x, _ = torch.solve(b, a)", "x = torch.linalg.solve(a, b)")
    yield fixed("x = torch.gesv(b, a)[0].t()", "x = torch.linalg.solve(a, torch.column_stack([b])).t()")
    facts = {RAISED: {"b.solve(a)": REMOVED}}
    yield fixed("x, _ = b.solve(a)", "x = torch.linalg.solve(a, b)", facts=facts)
    yield left_alone("x, _ = problem.solve(a)")
    yield reported("x, lu = torch.solve(b, a)\nprint(lu)")
    yield left_alone("x = np.linalg.solve(a, b)")


RULE = Rule(
    id="old-solve",
    summary="`torch.solve`, `torch.gesv`",
    why="`solve(B, A)` returned the solution and the LU factors. `linalg.solve(A, B)` takes its arguments the other "
    "way round and returns the solution alone. `gesv` also took a vector, and gave a column for it. Code that uses "
    "the factors is reported.",
    changed_in="torch 1.13",
    effect="error",
    fix="safe",
    screen=("solve", "gesv"),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
