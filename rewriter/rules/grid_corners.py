"""`grid_sample` and `affine_grid` written for torch 1.2."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, is_unpacking

_POSITIONS = {"torch.nn.functional.grid_sample": 4, "torch.nn.functional.affine_grid": 2}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_old = context.old_torch.at_most(1, 2)
    if is_old is False:
        return
    for function, position in _POSITIONS.items():
        for reference in file.references(function):
            call = file.call_of(reference) or _partial_of(file, reference)
            if call and not argument(call, position + (call.func is not reference), "align_corners"):
                yield _hit(call, function.rpartition(".")[2], is_certain=bool(is_old) and not is_unpacking(call))


def _partial_of(file: SourceFile, function: ast.expr) -> ast.Call | None:
    call = file.parent(function)
    return call if isinstance(call, ast.Call) and file.resolve(call.func) == "functools.partial" else None


def _hit(call: ast.Call, name: str, is_certain: bool) -> Hit:
    return Hit(
        call,
        f"Up to torch 1.2 `{name}` aligned the corners, and now it does not.",
        "Pass `align_corners=True` to both `grid_sample` and `affine_grid`, if the code is for torch 1.2 or earlier.",
        (lambda editor: editor.set_keyword(call, "align_corners", "True")) if is_certain else None,
    )


def examples() -> Iterator[Example]:
    old = "y = F.grid_sample(x, F.affine_grid(theta, size))"
    new = "y = F.grid_sample(x, F.affine_grid(theta, size, align_corners=True), align_corners=True)"
    yield fixed(old, new, torch=(1, 0))
    warp = "import functools\nimport torch.nn.functional as F\nwarp = functools.partial(F.grid_sample{})"
    yield fixed(warp.format(""), warp.format(", align_corners=True"), torch=(1, 0))
    yield reported(old)
    yield left_alone(old, torch=(1, 4))
    yield left_alone("y = F.grid_sample(x, grid, align_corners=False)", torch=(1, 0))


RULE = Rule(
    id="grid-corners",
    summary="`grid_sample` or `affine_grid` without `align_corners`",
    why="Up to torch 1.2, -1 and 1 in a grid meant the centres of the corner pixels. Since 1.3 they mean the "
    "image's outer edges by default, so every sample is taken somewhere else.",
    changed_in="torch 1.3",
    effect="silent",
    fix="safe",
    screen=("grid_sample", "affine_grid"),
    find=find,
    examples=examples,
)
