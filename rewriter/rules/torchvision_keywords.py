"""Keywords that torchvision renamed."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import is_constant, keyword

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_GRID = {"range": "value_range"}
_GEOMETRY = {"resample": "interpolation", "fillcolor": "fill"}
_RENAMED = {
    "torchvision.utils.make_grid": _GRID,
    "torchvision.utils.save_image": {**_GRID, "filename": "fp"},
    "torchvision.transforms.RandomRotation": _GEOMETRY,
    "torchvision.transforms.RandomAffine": _GEOMETRY,
    "torchvision.transforms.functional.rotate": _GEOMETRY,
    "torchvision.transforms.functional.affine": _GEOMETRY,
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for function, renamed in _RENAMED.items():
        for call in file.calls(function):
            yield from (_hit(call, each, renamed[each.arg]) for each in call.keywords if each.arg in renamed)


def _hit(call: ast.Call, old: ast.keyword, new: str) -> Hit:
    def edit(editor: Editor) -> None:
        if is_constant(old.value, None) or is_constant(old.value, False):  # the old ways to ask for the default
            editor.drop_argument(old)
        else:
            editor.name_argument(old, new)

    return Hit(old, f"`{old.arg}=` was renamed.", f"Use `{new}=`.", None if keyword(call, new) else edit)


def examples() -> Iterator[Example]:
    head = "from torchvision import transforms, utils\n"
    yield fixed(head + "utils.make_grid(x, range=(-1, 1))", head + "utils.make_grid(x, value_range=(-1, 1))")
    yield fixed(
        head + "transforms.RandomAffine(9, resample=False, fillcolor=128)",
        head + "transforms.RandomAffine(9, fill=128)",
    )
    yield left_alone("image.rotate(9, resample=2, fillcolor=128)")


RULE = Rule(
    id="torchvision-keywords",
    summary="`range=`, `filename=`, `resample=`, `fillcolor=` in torchvision",
    why="They are now `value_range=`, `fp=`, `interpolation=` and `fill=`, with the same values.",
    changed_in="torchvision 0.14",
    effect="error",
    fix="safe",
    screen=("make_grid", "save_image", "resample", "fillcolor"),
    find=find,
    examples=examples,
)
