"""`x.numpy()` and `np.mean(losses)` on tensors that need a gradient."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name
from rewriter.rules._evidence import (
    RAISED,
    raised,
    receiver,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ERROR = "Can't call numpy() on Tensor that requires grad"
_WHOLE_PASSES = ("backward", "step", "eval")
_MESSAGE = "NumPy cannot read a tensor that needs a gradient."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.nodes(ast.Call) if RAISED in context.facts else ():
        if not raised(context, file, call, _ERROR):
            continue
        is_method = called_name(call) == "numpy"
        tensor = receiver(call) if is_method else call.args[0] if len(call.args) == 1 else None
        if _returns_to_torch(file, call, had_graph=not is_method):
            advice = "The result seems to go back into torch, where `.detach()` would cut the gradient. Use torch here."
            yield Hit(call, _MESSAGE, advice)
        elif tensor and (is_method or (file.resolve(call.func) or "").startswith("numpy.")):
            yield Hit(call, _MESSAGE, "Detach it first.", partial(_detach, tensor, is_method))
        else:
            yield Hit(call, _MESSAGE, "Pass `x.detach()`, or collect `x.item()`.")


def _returns_to_torch(file: SourceFile, call: ast.Call, had_graph: bool) -> bool:
    """Follows the value by name through the whole file, which errs towards yes.

    `np.sum(losses)` used to add the tensors up, graph and all, so it must not leave the file unseen either.
    """
    reached, names = {file.statement(call)}, set[str]()
    while True:
        nodes = [node for statement in reached for node in _own_nodes(statement)]
        if any(_enters_torch(file, node) for node in nodes if node not in set(ast.walk(call))):
            return True
        if had_graph and any(_leaves_the_file(file, statement) for statement in reached):
            return True
        written = {name for node in nodes if (name := _name_written(file, node))}
        if written <= names:
            return False
        names |= written
        reached |= {
            file.statement(node)
            for node in file.nodes(ast.Name, ast.Attribute)
            if _last_name(node) in names and isinstance(node.ctx, ast.Load)
        }


def _own_nodes(statement: ast.stmt) -> list[ast.AST]:
    """Without the statements inside it."""
    parts = (part for part in ast.iter_child_nodes(statement) if not isinstance(part, ast.stmt))
    return [statement, *(node for part in parts for node in ast.walk(part))]


def _enters_torch(file: SourceFile, node: ast.AST) -> bool:
    dotted = file.resolve(node.func) if isinstance(node, ast.Call) else None
    makes_tensor = bool(dotted and dotted.startswith("torch.") and dotted.lower().endswith(("tensor", "from_numpy")))
    return makes_tensor or called_name(node) in ("backward", "new_tensor")


def _leaves_the_file(file: SourceFile, statement: ast.stmt) -> bool:
    """What a function returns after its own training or evaluation is only a figure."""
    function = file.names.scope(statement)
    if not isinstance(statement, ast.Return) or not isinstance(function, ast.FunctionDef):
        return False
    is_called_here = any(called_name(call) == function.name for call in file.nodes(ast.Call))
    return not is_called_here and not any(called_name(node) in _WHOLE_PASSES for node in ast.walk(function))


def _name_written(file: SourceFile, node: ast.AST) -> str | None:
    if isinstance(node, ast.Return):
        return getattr(file.names.scope(node), "name", None)
    if called_name(node) in ("append", "extend"):
        return _last_name(receiver(node))
    if isinstance(node, ast.Name | ast.Attribute | ast.Subscript) and isinstance(node.ctx, ast.Store):
        return _last_name(node.value if isinstance(node, ast.Subscript) else node)
    return None


def _last_name(node: ast.AST | None) -> str | None:
    return node.id if isinstance(node, ast.Name) else node.attr if isinstance(node, ast.Attribute) else None


def _detach(tensor: ast.expr, is_method: bool, editor: Editor) -> None:
    # What NumPy is given may be one tensor, or a list of losses.
    template = "{0}.detach()" if is_method else f"{editor.name('torch.as_tensor', tensor)}({{0}}).detach().numpy()"
    editor.replace(tensor, template, tensor)


def examples() -> Iterator[Example]:
    yield fixed("print(scores.numpy())", "print(scores.detach().numpy())", facts={RAISED: {"scores.numpy()": _ERROR}})
    yield fixed(
        "print(np.mean(losses))",
        "print(np.mean(torch.as_tensor(losses).detach().numpy()))",
        facts={RAISED: {"np.mean(losses)": _ERROR}},
    )
    yield reported(
        "blurred = blur(fake.numpy())\nloss = critic(torch.from_numpy(blurred))",
        facts={RAISED: {"fake.numpy()": _ERROR}},
    )
    yield reported("def penalty(terms):\n    return np.sum(terms)", facts={RAISED: {"np.sum(terms)": _ERROR}})
    yield left_alone("print(labels.numpy())")


RULE = Rule(
    id="numpy-of-graph",
    summary="NumPy given a tensor that needs a gradient",
    why="Before tensors and variables were merged, many of these values were plain numbers. Detaching is right "
    "for a value that is only logged. Where the result goes back into torch it would silently cut the "
    "gradient, so that is reported.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("numpy",),
    find=find,
    examples=examples,
)
