"""`np.array` of rows that differ in shape, and an array of one element stored as a number."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, called_name, is_unpacking
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED, is_guarded, raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_MESSAGE = "NumPy no longer makes an array of objects from rows that differ in shape."
# Functions that make an array of these arguments.
_CONVERTING = {
    "numpy.save": slice(1, 2),
    **dict.fromkeys(("numpy.savez", "numpy.savez_compressed"), slice(1, None)),
    **dict.fromkeys(("numpy.random.choice", "numpy.random.permutation", "numpy.array_split", "numpy.take"), slice(1)),
    **dict.fromkeys(("numpy.shape", "numpy.transpose", "numpy.delete", "numpy.copy"), slice(1)),
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if RAISED not in context.facts:
        return
    for call in file.calls("numpy.array", "numpy.asarray", "numpy.asanyarray"):
        if _is_uncaught(context, file, call, "inhomogeneous shape") and not argument(call, 1, "dtype"):
            yield Hit(call, _MESSAGE, "Pass `dtype=object`.", partial(_of_objects, call))
    for function, positions in _CONVERTING.items():
        for call in file.calls(function):
            if _is_uncaught(context, file, call, "inhomogeneous shape"):
                yield _converted(call, call.args[positions])
    for statement in file.nodes(ast.Assign, ast.AugAssign):
        targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
        has_failed = any(
            _is_uncaught(context, file, target, "setting an array element with a sequence")
            and not raised(context, file, target, "inhomogeneous shape")
            for target in targets
            if isinstance(target, ast.Subscript)
        )
        if has_failed and called_name(statement.value) != "squeeze":
            message = "NumPy no longer stores an array of one element as a number."
            yield Hit(statement, message, "Squeeze it first.", partial(_squeeze, statement.value))


def _converted(call: ast.Call, rows: list[ast.expr]) -> Hit:
    """Of several arguments, the error does not say which is ragged."""
    rows = [*rows, *(each.value for each in call.keywords if (called_name(call) or "").startswith("savez"))]
    can_edit = len(rows) == 1 and not is_unpacking(call) and called_name(rows[0]) != "array"
    edit = written_as(rows[0], "<numpy.array>({0}, dtype=<builtins.object>)") if can_edit else None
    return Hit(call, _MESSAGE, "Pass `np.array(rows, dtype=object)`.", edit)


def _is_uncaught(context: Context, file: SourceFile, node: ast.AST, text: str) -> bool:
    return raised(context, file, node, text) and not is_guarded(file, node, "ValueError")


def _of_objects(call: ast.Call, editor: Editor) -> None:
    editor.set_keyword(call, "dtype", editor.name("builtins.object", call))


def _squeeze(value: ast.expr, editor: Editor) -> None:
    editor.replace(value, f"{editor.name('numpy.squeeze', value)}({{0}})", value)


def examples() -> Iterator[Example]:
    yield fixed(
        "memory = np.array(steps)",
        "memory = np.array(steps, dtype=object)",
        facts={RAISED: {"np.array(steps)": "The requested array has an inhomogeneous shape"}},
    )
    yield fixed(
        "priority[at] = error",
        "priority[at] = np.squeeze(error)",
        facts={RAISED: {"priority[at]": "setting an array element with a sequence."}},
    )
    yield fixed(
        "np.save(path, sentences)",
        "np.save(path, np.array(sentences, dtype=object))",
        facts={RAISED: {"np.save(path, sentences)": "The requested array has an inhomogeneous shape"}},
    )
    yield left_alone("memory = np.array(steps)")


RULE = Rule(
    id="ragged-array",
    summary="`np.array` of unequal rows; an array stored in one element",
    why="Replay memories often hold a state, an action and a reward in one row. `fix` edits these last, once no "
    "stand-in can be the cause.",
    changed_in="NumPy 1.24, 2.4",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
    turn="last",
)
