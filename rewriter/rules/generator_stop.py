"""`raise StopIteration` in a generator."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import is_guarded, restate


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    generators = {file.names.scope(node) for node in file.nodes(ast.Yield, ast.YieldFrom)}
    for statement in file.nodes(ast.Raise):
        error = statement.exc.func if isinstance(statement.exc, ast.Call) else statement.exc
        is_stop = error and file.resolve(error) == "builtins.StopIteration"
        if is_stop and file.names.scope(statement) in generators and not is_guarded(file, statement, "StopIteration"):
            message = "`StopIteration` no longer ends a generator: it becomes a `RuntimeError`."
            result = statement.exc.args[:1] if isinstance(statement.exc, ast.Call) else []
            code = " ".join(["return", *map(file.code, result)])
            yield Hit(statement, message, "Use `return`.", partial(restate, statement=statement, code=code))


def examples() -> Iterator[Example]:
    code = "def batches():\n    yield 1\n    {}\nrows = torch.tensor(list(batches()))"
    yield fixed(code.format("raise StopIteration"), code.format("return"))
    yield fixed(code.format("raise StopIteration(seen)"), code.format("return seen"))
    yield left_alone("def __next__(self):\n    raise StopIteration")


RULE = Rule(
    id="generator-stop",
    summary="`raise StopIteration` in a generator",
    why="Hand-written loaders often end an epoch so.",
    changed_in="Python 3.7",
    effect="error",
    fix="safe",
    screen=("StopIteration",),
    find=find,
    examples=examples,
)
