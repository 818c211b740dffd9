"""`size_average=` and `reduce=`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import is_constant, is_unpacking, keyword

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_OTHER_LOSSES = ("cross_entropy", "binary_cross_entropy", "binary_cross_entropy_with_logits", "kl_div", "NLLLoss2d")
# How many options come before `size_average`, by the start of a loss's name. Other losses have none.
_EARLIER_OPTIONS = {
    **dict.fromkeys(("crossentropy", "nll", "bce", "binarycross", "multilabelsoft"), 1),
    **dict.fromkeys(("cosine", "hinge", "marginranking"), 1),
    "poisson": 2,
    "multimargin": 3,
    "triplet": 4,
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for function, name in file.references_under("torch.nn"):
        if (call := file.call_of(function)) and name.endswith(("Loss", "_loss", *_OTHER_LOSSES)):
            flags = {each.arg: each for each in call.keywords if each.arg in ("size_average", "reduce")}
            if flags:
                yield _hit(file, call, list(flags.values()), _reduction(call, name.rpartition(".")[2]))


def _reduction(call: ast.Call, name: str) -> str | None:
    average, reduce = (each.value if (each := keyword(call, flag)) else None for flag in ("size_average", "reduce"))
    if is_unpacking(call) or keyword(call, "reduction"):
        return None
    if average is None and len(call.args) > _positions_before_average(name):
        return None  # it may be among them, and would overrule `reduction`
    if is_constant(reduce, False) and (average is None or isinstance(average, ast.Constant | ast.Name)):
        return "none"
    if reduce is not None and not is_constant(reduce, True):
        return None
    if average is None:
        return "mean"
    return "sum" if is_constant(average, False) else "mean" if is_constant(average, True) else None


def _positions_before_average(name: str) -> int:
    words = name.lower().replace("_", "")
    tensors = 3 if words.startswith(("cosine", "marginranking", "triplet")) else 2
    options = next((count for start, count in _EARLIER_OPTIONS.items() if words.startswith(start)), 0)
    return options + (tensors if name.islower() else 0)


def _hit(file: SourceFile, call: ast.Call, flags: list[ast.keyword], reduction: str | None) -> Hit:
    def edit(editor: Editor) -> None:
        editor.name_argument(flags[0], "reduction")
        editor.replace(flags[0].value, file.quoted(str(reduction), call))
        for flag in flags[1:]:
            editor.drop_argument(flag)

    return Hit(
        flags[0],
        f"`{flags[0].arg}=` is deprecated.",
        "Use `reduction=`: 'none' if `reduce` is False, else 'sum' if `size_average` is False, else 'mean'.",
        edit if reduction else None,
    )


def examples() -> Iterator[Example]:
    yield fixed("loss = F.nll_loss(x, y, size_average=False)", "loss = F.nll_loss(x, y, reduction='sum')")
    yield fixed("criterion = nn.MSELoss(size_average=False, reduce=False)", "criterion = nn.MSELoss(reduction='none')")
    yield reported("criterion = nn.MSELoss(size_average=average)")
    yield reported("loss = F.cross_entropy(x, y, weight, average, reduce=False)")
    yield left_alone("criterion = FocalLoss(size_average=False)")


RULE = Rule(
    id="loss-reduction",
    summary="`size_average=` and `reduce=` in a loss",
    why="One argument, `reduction`, replaced both. `reduce=False` wins over `size_average`.",
    changed_in="torch 0.4.1",
    effect="tidy",
    fix="safe",
    screen=("size_average", "reduce"),
    find=find,
    examples=examples,
)
