"""`Variable(x)` for whatever passes a test for tensors."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import VARIABLE

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    tests: dict[ast.expr, ast.expr] = {}
    for call in file.calls(*VARIABLE) if context.old_torch.at_most(0, 3) else ():
        wrapped = {file.code(each) for first in call.args[:1] for each in ast.walk(first) if isinstance(each, ast.expr)}
        chain = [call, *file.ancestors(call)]
        for branch in (each for each in chain if isinstance(each, ast.If | ast.IfExp)):
            body = branch.body if isinstance(branch.body, list) else [branch.body]
            value = _tested_for_a_tensor(file, branch.test)
            if value and any(each in chain for each in body) and _is_wrapped_whole(file.code(value), wrapped):
                tests[branch.test] = value
    for test, value in tests.items():
        message = "A `Variable` was no tensor, and failed this test. It now passes, and wrapping it cuts its graph."
        yield Hit(test, message, "Add `and not x.requires_grad`.", partial(_edit, test, file.code(value)))


def _is_wrapped_whole(code: str, wrapped: set[str]) -> bool:
    return code in wrapped and wrapped.isdisjoint((f"{code}.data", f"{code}.new", f"{code}.size", f"{code}.detach"))


def _tested_for_a_tensor(file: SourceFile, test: ast.expr) -> ast.expr | None:
    match test:
        case ast.Call(func=function, args=[value]) if file.resolve(function) == "torch.is_tensor":
            return value
        case ast.Call(func=function, args=[value, kind]) if file.resolve(function) == "builtins.isinstance":
            names = [file.resolve(each) or "" for each in getattr(kind, "elts", [kind])]
            return value if all(name.startswith("torch.") and name.endswith("Tensor") for name in names) else None
    return None


def _edit(test: ast.expr, value: str, editor: Editor) -> None:
    editor.replace(test, f"{{0}} and not {value}.requires_grad", test)


def examples() -> Iterator[Example]:
    code = "import torch\nfrom torch.autograd import Variable\nh = Variable(h) if {} else h"
    test = "torch.is_tensor(h)"
    yield fixed(code.format(test), code.format(f"({test} and not h.requires_grad)"), torch=(0, 3))
    yield left_alone(code.format(test), torch=(0, 4))
    yield left_alone(code.format(test).replace("Variable(h)", "Variable(h.data)"), torch=(0, 3))


RULE = Rule(
    id="rewrapped-variable",
    summary="`Variable(x) if torch.is_tensor(x) else x`",
    why="Such a helper wrapped plain tensors and let variables through. Now it wraps both, and no gradient passes it.",
    changed_in="torch 0.4",
    effect="silent",
    fix="safe",
    screen=("Variable",),
    find=find,
    examples=examples,
)
