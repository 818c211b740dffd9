"""`torch.symeig` and `torch.eig`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import bound, is_constant, variable
from rewriter.rulekit.origins import first_result
from rewriter.rules._evidence import RAISED, REMOVED, removed_calls

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.symeig"):
        yield _symeig(file, call, bound(call, ["input", "eigenvectors", "upper"]) or {})
    for call, matrix in file.method_calls("symeig"):
        options = bound(call, ["eigenvectors", "upper"])
        if variable(matrix) != "self":
            yield _symeig(file, call, {} if options is None else {"input": matrix, **options})
    for call, given in removed_calls(file, context, "eig", ["input", "eigenvectors"]):
        advice = "Use `torch.linalg.eig`, whose values and vectors are complex."
        yield Hit(call, "`torch.eig` was removed.", advice, _eigenvalues(file, call, given))


def _symeig(file: SourceFile, call: ast.Call, given: dict[str, ast.expr]) -> Hit:
    is_lower = is_constant(given.get("upper"), False)
    is_certain = "input" in given and (is_lower or "upper" not in given or is_constant(given["upper"], True))

    def edit(editor: Editor) -> None:
        triangle = "" if is_lower else f", UPLO={file.quoted('U', call)}"
        editor.replace(call, f"{editor.name('torch.linalg.eigh', call)}({{0}}{triangle})", given["input"])

    advice = "Use `torch.linalg.eigh(A, UPLO='U')`. Its default is the other triangle."
    return Hit(call, "`symeig` was removed.", advice, edit if is_certain else None)


def _eigenvalues(file: SourceFile, call: ast.Call, given: dict[str, ast.expr]) -> Edit | None:
    values = first_result(file, call, "eigenvalues")
    if "input" not in given or values is None:
        return None

    def edit(editor: Editor) -> None:
        torch = editor.name("torch", call)
        editor.replace(values(editor), f"{torch}.view_as_real({torch}.linalg.eigvals({{0}}))", given["input"])

    return edit


def examples() -> Iterator[Example]:
    yield fixed("w, v = torch.symeig(a, eigenvectors=True)", "w, v = torch.linalg.eigh(a, UPLO='U')")
    yield fixed("w, v = a.symeig(True, upper=False)", "w, v = torch.linalg.eigh(a)")
    yield fixed("w = torch.eig(a)[0]", "w = torch.view_as_real(torch.linalg.eigvals(a))")
    yield fixed(
        "w = a.eig()[0]", "w = torch.view_as_real(torch.linalg.eigvals(a))", facts={RAISED: {"a.eig()": REMOVED}}
    )
    yield reported("w, v = torch.eig(a, True)\nprint(v)")
    yield left_alone("w, v = np.linalg.eig(a)")


RULE = Rule(
    id="old-eigenvalues",
    summary="`torch.symeig`, `torch.eig`",
    why="`symeig` read the upper triangle by default, and `linalg.eigh` reads the lower. `eig` gave each eigenvalue "
    "as a pair of real numbers. It packed complex eigenvectors in a way of its own, so code that uses them is "
    "reported.",
    changed_in="torch 1.13, 2.0",
    effect="error",
    fix="safe",
    screen=("eig(",),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
