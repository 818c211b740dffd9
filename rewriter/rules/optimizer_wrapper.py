"""A subclass of `Optimizer` that wraps another, as Lookahead does, and never initialises its base."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name, variable
from rewriter.rules._evidence import RAISED, errors_raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_BASES = ("torch.optim.Optimizer", "torch.optim.optimizer.Optimizer")
_LACKS = ("defaults'", "_optimizer_", "_zero_grad_profile_name")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    errors = "\n".join(errors_raised(context))
    for base in file.references(*_BASES) if errors else ():
        kind = file.parent(base)
        if isinstance(kind, ast.ClassDef) and any(
            f"'{kind.name}' object has no attribute '{x}" in errors for x in _LACKS
        ):
            for start in (each for each in kind.body if isinstance(each, ast.FunctionDef) and each.name == "__init__"):
                if not any(called_name(each) in ("__init__", "__setstate__") for each in ast.walk(start)):
                    yield _hit(file, base, start)


def _hit(file: SourceFile, base: ast.expr, start: ast.FunctionDef) -> Hit:
    sharing = [each for each in start.body if isinstance(each, ast.Assign) and _wrapped(each)]
    return Hit(
        sharing[0] if sharing else base,
        "An optimizer now needs the state that `Optimizer.__init__` sets up.",
        "Call that, or `Optimizer.__setstate__` with the wrapped optimizer's `defaults`.",
        partial(_set_up, file.code(base), sharing[0]) if sharing else None,
    )


def _wrapped(assignment: ast.Assign) -> str | None:
    inner, _, name = (variable(assignment.value) or "").rpartition(".")
    return inner if name == "param_groups" and variable(assignment.targets[0]) == "self.param_groups" else None


def _set_up(base: str, sharing: ast.Assign, editor: Editor) -> None:
    """`__init__` would add each group again, through a method that such a wrapper overrides."""
    state = f"{{{editor.file.quoted('defaults', sharing)}: {_wrapped(sharing)}.defaults}}"
    editor.insert_after(sharing, f"{base}.__setstate__(self, {state})  # sets up the base class")


def examples() -> Iterator[Example]:
    head = "class Wrapper(torch.optim.Optimizer):\n    def __init__(self, inner):\n"
    head += "        self.param_groups = inner.param_groups\n"
    added = "        torch.optim.Optimizer.__setstate__(self, {'defaults': inner.defaults})  # sets up the base class\n"
    tail = "Wrapper(optimizer).zero_grad()"
    facts = {RAISED: {tail: "'Wrapper' object has no attribute 'defaults'"}}
    yield fixed(head + tail, head + added + tail, facts=facts)
    yield left_alone(head + tail)


RULE = Rule(
    id="optimizer-wrapper",
    summary="An `Optimizer` that wraps another and skips `super().__init__`",
    why="`zero_grad` and `state_dict` used to need only `param_groups` and `state`. They now read `defaults`, and "
    "tables of hooks.",
    changed_in="torch 1.12",
    effect="error",
    fix="needs-fact",
    screen=("Optimizer",),
    find=find,
    examples=examples,
)
