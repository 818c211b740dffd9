"""`correct /= total`, where the count is the sum of a tensor."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name, number
from rewriter.rules._division import FACT, divisions, is_meant_as_fraction
from rewriter.rules._evidence import RAISED, is_integer_tensor, raised, restate, seen, unreached

_ERROR = "result type Float can't be cast to the desired output type Long"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for node in divisions(file, ast.Div):
        if isinstance(node, ast.AugAssign) and _cannot_take_its_fraction(file, context, node):
            count, total = file.code(node.target), file.code(node.value)
            is_atom = isinstance(node.value, ast.Name | ast.Attribute | ast.Subscript | ast.Call | ast.Constant)
            yield Hit(
                node,
                "This count is an integer tensor, which cannot take a fraction in place.",
                "Write `count = count / total`.",
                partial(restate, statement=node, code=f"{count} = {count} / {total if is_atom else f'({total})'}"),
            )


def _cannot_take_its_fraction(file: SourceFile, context: Context, node: ast.AugAssign) -> bool:
    if not isinstance(node.target, ast.Name | ast.Attribute):
        return False
    was_a_number = bool(context.old_torch.at_most(0, 3))
    if not raised(context, file, node, _ERROR):
        return was_a_number and unreached(context, file, node) and _only_counts(file, node)
    kinds = seen(context, FACT, file, node)
    if kinds == {"share"} and is_meant_as_fraction(file, node):
        return True
    return was_a_number and not context.is_python2 and bool(kinds) and kinds <= {"share", "numbers"}


def _only_counts(file: SourceFile, node: ast.AugAssign) -> bool:
    """Its variable starts as a whole number, and adds up how many of a tensor's comparisons hold."""
    bindings = file.names.bindings(node.target.id, node) if isinstance(node.target, ast.Name) else ()
    others = [statement for each in bindings if (statement := file.parent(each)) is not node]
    values = [each.value for each in others if isinstance(each, ast.Assign | ast.AugAssign)]
    counts = [each for each in values if not isinstance(number(each), int)]
    return len(values) == len(others) and bool(counts) and all(_is_a_count(file, each) for each in counts)


def _is_a_count(file: SourceFile, node: ast.expr) -> bool:
    is_whole_sum = isinstance(node, ast.Call) and called_name(node) == "sum" and not (node.args or node.keywords)
    return is_whole_sum and is_integer_tensor(file, node)


def examples() -> Iterator[Example]:
    counting = "right = 0\nright += guess.eq(label).sum()\n"
    share: dict[str, dict[str, object]] = {RAISED: {"right /= total": _ERROR}, FACT: {"right /= total": ["share"]}}
    yield fixed(counting + "right /= total - 1", counting + "right = right / (total - 1)", torch=(0, 3))
    yield fixed(counting + "right /= total", counting + "right = right / total", facts=share)
    yield left_alone("right = guess.eq(label).sum(0)\nright /= total", torch=(0, 3))
    yield left_alone(
        "cell /= 2", torch=(0, 3), facts={RAISED: {"cell /= 2": _ERROR}, FACT: {"cell /= 2": ["integers"]}}
    )


RULE = Rule(
    id="divided-count",
    summary="`correct /= total` on a count that is a tensor",
    why="A tensor's `sum()` was a Python number up to torch 0.3, so `/=` gave a fraction. From 0.4 to 1.5 such a share "
    "was truncated to 0, which is an old bug and is not restored.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("/=",),
    find=find,
    examples=examples,
    relies_on=("dtypes",),
)
