"""`action.reinforce(reward)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, variable
from rewriter.rules._evidence import (
    operation,
    receiver,
    restate,
    tensor_calls,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_OTHER_DRAWS = ("bernoulli", "normal")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if context.defines(file, "reinforce"):
        return
    calls = [call for call, _ in file.method_calls("reinforce") if len(call.args) == 1 and not call.keywords]
    for call in calls:
        draw = _only_draw(file)
        starts = _backward_passes(file, call)
        can_edit = len(calls) == 1 and isinstance(file.parent(call), ast.Expr) and starts
        yield Hit(
            call,
            "`reinforce` was removed. It gave the gradient of `-(log_prob * reward).sum()`.",
            "Keep each action's log probability, and call `backward` on that sum.",
            partial(_write_out, call, draw, starts) if draw and can_edit else None,
        )


def _only_draw(file: SourceFile) -> ast.Assign | None:
    """`action = probs.multinomial()`, if nothing else in the file could be what is reinforced."""
    draws = tensor_calls(file, "multinomial", *_OTHER_DRAWS)
    if len(draws) != 1 or called_name(draws[0]) != "multinomial" or not (parts := operation(file, draws[0])):
        return None
    line = file.parent(draws[0])
    if not isinstance(line, ast.Assign) or len(line.targets) != 1:
        return None
    action, probabilities = variable(line.targets[0]), variable(parts[0])
    return line if action and probabilities and action != probabilities else None


def _backward_passes(file: SourceFile, call: ast.Call) -> list[ast.Call]:
    scope, action = file.names.scope(call), variable(receiver(call))
    methods = [each for each, root in file.method_calls("backward") if action and variable(root) == action]
    lists = [each for each in file.calls("torch.autograd.backward") if each.args]
    return [each for each in (*methods, *lists) if file.names.scope(each) is scope]


def _write_out(call: ast.Call, draw: ast.Assign, starts: list[ast.Call], editor: Editor) -> None:
    file, action = editor.file, receiver(call)
    parts = operation(file, draw.value) if isinstance(draw.value, ast.Call) else None
    assert action and parts
    drawn, rewarded = file.code(draw.targets[0]), file.code(action)
    editor.insert_after(draw, f"{drawn}.log_prob = {file.code(parts[0])}.gather(-1, {drawn}).log()\n")
    # Flat, or rewards of shape (N,) would broadcast against (N, 1).
    reward = f"{editor.name('torch.as_tensor', call)}({file.code(call.args[0])}).detach().reshape(-1)"
    restate(editor, file.statement(call), f"{rewarded}.loss = -({rewarded}.log_prob.reshape(-1) * {reward}).sum()")
    for start in starts:
        if file.resolve(start.func):
            template = f"[getattr(root, {file.quoted('loss', start)}, root) for root in {{0}}]"
            editor.replace(start.args[0], template, start.args[0])
        elif root := receiver(start):
            editor.replace(root, "{0}.loss", root)


def examples() -> Iterator[Example]:
    yield fixed(
        """
        action = probs.multinomial(1)
        action.reinforce(reward)
        action.backward()
        """,
        """
        action = probs.multinomial(1)
        action.log_prob = probs.gather(-1, action).log()
        action.loss = -(action.log_prob.reshape(-1) * torch.as_tensor(reward).detach().reshape(-1)).sum()
        action.loss.backward()
        """,
    )
    yield reported("move = torch.normal(mean, spread)\nmove.reinforce(reward)\nmove.backward()")
    yield left_alone("def reinforce(self, episode): ...\nagent.reinforce(episode)")


RULE = Rule(
    id="reinforce",
    summary="`reinforce` on a sampled action",
    why="Sampling was part of the graph up to torch 0.2, and `reinforce` gave it a reward. The same gradient "
    "comes from the log probability of the action. Only draws by `multinomial` are rewritten.",
    changed_in="torch 0.3",
    effect="error",
    fix="safe",
    screen=(".reinforce",),
    find=find,
    examples=examples,
)
