"""`loss.size_average = False`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import is_constant
from rewriter.rulekit.origins import is_moved_to_device, origins

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if context.old_torch.at_most(0, 4) is False:  # 0.4.0 still read the attribute, and 0.4.1 did not
        return
    for target in file.attributes("size_average"):
        statement = file.parent(target)
        if isinstance(statement, ast.Assign) and is_constant(statement.value, False):
            losses = [_torch_loss(file, each) for each in origins(file, target.value)]
            if any(losses):
                is_plain = all(
                    loss and not loss.args and {k.arg for k in loss.keywords} <= {"weight"} for loss in losses
                )
                is_certain = is_plain and len(statement.targets) == 1 and bool(context.old_torch.at_most(0, 3))
                yield _hit(file, statement, target, is_certain)


def _torch_loss(file: SourceFile, node: ast.expr | None) -> ast.Call | None:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) and is_moved_to_device(node):
        node = node.func.value
    if not isinstance(node, ast.Call):
        return None
    name = file.resolve(_base_behind(file, node.func)) or ""
    return node if name.startswith("torch.nn.") and name.endswith("Loss") else None


def _base_behind(file: SourceFile, kind: ast.expr) -> ast.expr:
    """The base of a class that leaves the attribute to it."""
    match file.names.bindings(kind.id, kind) if isinstance(kind, ast.Name) else ():
        case [ast.ClassDef(bases=[base]) as own] if not re.search("size_average|reduc", file.code(own)):
            return base
    return kind


def _hit(file: SourceFile, statement: ast.Assign, target: ast.Attribute, is_certain: bool) -> Hit:
    def edit(editor: Editor) -> None:
        editor.rename(target, "reduction")
        editor.replace(statement.value, file.quoted("sum", statement))

    return Hit(
        statement,
        "Setting `size_average = False` on a loss used to make it a sum. Now it is ignored, and the loss is a mean.",
        "Set `reduction = 'sum'`, if the code is for torch 0.4.0 or earlier.",
        edit if is_certain else None,
    )


def examples() -> Iterator[Example]:
    old = "criterion = nn.BCELoss()\ncriterion.size_average = False"
    yield fixed(old, "criterion = nn.BCELoss()\ncriterion.reduction = 'sum'", torch=(0, 3))
    own = "class Own(nn.MSELoss):\n    pass\ncriterion = Own()\ncriterion."
    yield fixed(own + "size_average = False", own + "reduction = 'sum'", torch=(0, 3))
    yield reported(old)
    yield left_alone(old, torch=(1, 4))
    yield left_alone("criterion = FocalLoss()\ncriterion.size_average = False", torch=(0, 3))


RULE = Rule(
    id="size-average-attribute",
    summary="`size_average = False` set on a loss module",
    why="A loss module used to read its `size_average` attribute on each call. Now it reads `reduction`, so the "
    "assignment does nothing and a summed loss becomes a mean. In a VAE, the KL term then outweighs the "
    "reconstruction.",
    changed_in="torch 0.4.1",
    effect="silent",
    fix="safe",
    screen=("size_average",),
    find=find,
    examples=examples,
)
