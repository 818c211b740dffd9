"""`scheduler.step()` at the start of an epoch."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, variable
from rewriter.rulekit.origins import origins
from rewriter.rules._evidence import next_method, receiver, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

# A scheduler's `step()` here was `early`, before its optimizer's first, or `late`; `own` if its class has its own.
FACT = "schedule-step"

_MESSAGE = "Up to torch 1.0 the first `scheduler.step()` kept the full rate. Now the schedule runs one epoch early."
_BOOKKEEPING = ("train", "set_epoch", "info", "format", "time", "print", "str", "len", "append")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_old = context.old_torch.at_most(1, 0)
    if is_old is False:
        return
    advice = "Move it to the end of the epoch" + ("." if is_old else ", if the code is for torch 1.0 or earlier.")
    steps = [(call, variable(each)) for call, each in file.method_calls("step") if not call.args and not call.keywords]
    for call, name in steps:
        statement, kinds = file.statement(call), seen(context, FACT, file, call)
        if not name or not isinstance(statement, ast.Expr):
            continue
        is_builtin = all(_makes_scheduler(file, each) for each in origins(file, receiver(call) or call))
        is_likely = (is_builtin or "sched" in name.lower()) and _comes_before_training(file, statement)
        if kinds == {"late"} and not (is_old and is_builtin and is_likely):  # as after a warm-up
            continue
        # The run would have seen one of torch's schedulers here.
        is_other = not kinds and not is_builtin and is_old and context.reached(file.span(call))
        if kinds or (is_likely and not is_other):
            edit = _move(file, statement, name) if is_builtin and is_likely else None
            if not edit and kinds and "own" not in kinds:
                edit = _repeat_the_first([each for each, other in steps if other == name], name)
            yield Hit(call, _MESSAGE, advice, edit if is_old else None)


def _repeat_the_first(calls: list[ast.Call], scheduler: str) -> Edit:
    """Where the call cannot move. A loop that catches up after a checkpoint must count alike."""

    def edit(editor: Editor) -> None:
        for call in calls:
            editor.set_keyword(call, "epoch", f"{scheduler}.last_epoch + ({scheduler}._step_count > 1)")
            editor.comment(call, "the first call keeps the starting rate")

    return edit


def _makes_scheduler(file: SourceFile, node: ast.expr | None) -> bool:
    return isinstance(node, ast.Call) and (file.resolve(node.func) or "").startswith("torch.optim.lr_scheduler.")


def _comes_before_training(file: SourceFile, statement: ast.stmt) -> bool:
    loop = next((each for each in file.ancestors(statement) if isinstance(each, ast.For | ast.While)), None)
    around = loop or file.names.scope(statement)
    training = [node.lineno for node in ast.walk(around) if isinstance(node, ast.Call) and _trains(node)]
    return bool(training) and min(training) > statement.lineno


def _trains(call: ast.Call) -> bool:
    name = called_name(call) or ""
    if name == "train" and isinstance(call.func, ast.Attribute) and all(isinstance(a, ast.Constant) for a in call.args):
        return False  # a module's mode
    return name == "backward" or name.startswith(("train", "_train", "run_epoch", "fit"))


def _move(file: SourceFile, statement: ast.stmt, scheduler: str) -> Edit | None:
    loop = file.parent(statement)
    if not isinstance(loop, ast.For | ast.While) or statement not in loop.body:
        return None
    index = loop.body.index(statement)
    earlier = [node for each in loop.body[:index] for node in ast.walk(each)]
    others = earlier + [node for each in loop.body[index + 1 :] for node in ast.walk(each)]
    if any(isinstance(node, ast.Call) and called_name(node) not in _BOOKKEEPING for node in earlier):
        return None
    if any(isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store) for node in earlier):
        return None  # a rate that is set by hand would no longer be overruled
    if any(variable(node) == scheduler or _leaves_round(file, node, loop) for node in others):
        return None  # a log or a checkpoint would see another state, or the end may not be reached
    afterwards = (node for each in file.siblings(loop) if each.lineno > loop.lineno for node in ast.walk(each))
    if any(isinstance(node, ast.Call) and _trains(node) for node in afterwards):
        return None  # that training would get the rate of one more epoch
    if _may_step_elsewhere(file, statement, scheduler):
        return None  # such a call comes first, so a run would have it repeat the first epoch as well

    def edit(editor: Editor) -> None:
        editor.remove(statement)
        editor.insert_after(loop.body[-1], file.lines[statement.lineno - 1].strip())

    return edit if statement.lineno == statement.end_lineno else None


def _may_step_elsewhere(file: SourceFile, statement: ast.stmt, scheduler: str) -> bool:
    """As in a loop that catches up after a checkpoint, or in a function that is given the scheduler."""
    root = scheduler.partition(".")[0]
    for node in file.nodes(ast.Name, ast.Attribute):
        if variable(node) != scheduler or file.statement(node) is statement:
            continue
        is_same = root != scheduler or file.names.bindings(root, node) == file.names.bindings(root, statement)
        if is_same and (next_method(file, node) == "step" or isinstance(file.parent(node), ast.Call | ast.keyword)):
            return True
    return False


def _leaves_round(file: SourceFile, node: ast.AST, loop: ast.AST) -> bool:
    loops = (each for each in file.ancestors(node) if isinstance(each, ast.For | ast.While))
    return isinstance(node, ast.Continue | ast.Break) and next(loops) is loop


def examples() -> Iterator[Example]:
    head = "scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 30)\nfor epoch in range(90):\n"
    first, last = "    scheduler.step()\n    train(epoch)", "    train(epoch)\n    scheduler.step()"
    yield fixed(head + first, head + last, torch=(1, 0))
    logged = "\n    print(scheduler.last_epoch)\n    train(epoch)"
    in_place = "    scheduler.step(epoch=scheduler.last_epoch + (scheduler._step_count > 1))"
    yield fixed(
        head + "    scheduler.step()" + logged,
        head + "    # the first call keeps the starting rate\n" + in_place + logged,
        torch=(1, 0),
        facts={FACT: {"scheduler.step()": ["early", "late"]}},
    )
    yield reported(head + first)
    yield reported(head + first + "\ntrain(90)", torch=(1, 0))
    yield reported(head + first + "\n    if epoch % 5:\n        continue\n    test()", torch=(1, 0))
    yield left_alone(head + first, torch=(1, 4))
    yield left_alone(head + "    scheduler.step(epoch)\n    train(epoch)", torch=(1, 0))


RULE = Rule(
    id="scheduler-step-order",
    summary="`scheduler.step()` before the epoch's training",
    why="Up to torch 1.0 a scheduler was stepped at the start of each epoch, and the first step set the full rate. "
    "Since 1.1 the constructor takes that step, so the same loop skips the first rate. `step(epoch)` has not "
    "changed, and serves where the call cannot move.",
    changed_in="torch 1.1",
    effect="silent",
    fix="safe",
    screen=("sched", "Sched"),
    find=find,
    examples=examples,
)
