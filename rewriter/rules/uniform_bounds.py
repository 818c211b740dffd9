"""`uniform_` with its bounds the wrong way round."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import number, variable
from rewriter.rules._edits import together, written_as
from rewriter.rules._evidence import RAISED, raised


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    functions = [(call, call.args[1:]) for call in file.calls("torch.nn.init.uniform", "torch.nn.init.uniform_")]
    for call, bounds in [*functions, *((call, call.args) for call, _ in file.method_calls("uniform_"))]:
        values = [value for each in bounds if (value := number(each)) is not None]
        is_plain = len(bounds) == len(values) == 2 and values[0] > values[1]
        if is_plain or (len(bounds) == 2 and raised(context, file, call, "uniform_ expects to return a [from, to)")):
            swap = _swapped(file, *bounds) if is_plain else _ordered(file, *bounds)
            yield Hit(
                call,
                "`uniform_` used to draw between its bounds in either order.",
                "Put the lower one first, or use `normal_` if they are a mean and a deviation.",
                None if context.old_torch.at_most(1, 4) is False else swap,  # newer code never drew from it
            )


def _swapped(file: SourceFile, first: ast.expr, second: ast.expr) -> Edit:
    return together(written_as(first, file.code(second)), written_as(second, file.code(first)))


def _ordered(file: SourceFile, first: ast.expr, second: ast.expr) -> Edit | None:
    """Another call may give them in the right order."""
    if not all(variable(each) or number(each) is not None for each in (first, second)):
        return None
    both = f"{file.code(first)}, {file.code(second)}"
    return together(written_as(first, f"<builtins.min>({both})"), written_as(second, f"<builtins.max>({both})"))


def examples() -> Iterator[Example]:
    yield fixed("nn.init.uniform_(norm.weight, 1.0, 0.02)", "nn.init.uniform_(norm.weight, 0.02, 1.0)")
    code, call = "gain = 0.02\n", "nn.init.uniform_(norm.weight, 1.0, gain)"
    facts = {RAISED: {call: "uniform_ expects to return a [from, to) range"}}
    yield fixed(code + call, code + "nn.init.uniform_(norm.weight, min(1.0, gain), max(1.0, gain))", facts=facts)
    yield reported("nn.init.uniform_(norm.weight, 1.0, 0.02)", torch=(2, 1))
    yield left_alone("norm.weight.data.uniform_(-1, 0.02)")


RULE = Rule(
    id="uniform-bounds",
    summary="`uniform_(1.0, 0.02)`",
    why="Many image-to-image GANs start BatchNorm's weights so. The author may have meant a mean and a deviation, "
    "but the edit keeps the distribution that the code drew from.",
    changed_in="torch 1.3",
    effect="error",
    fix="safe",
    screen=("uniform",),
    find=find,
    examples=examples,
)
