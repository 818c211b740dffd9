"""Bilinear upsampling written for torch 0.3."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, is_unpacking, variable
from rewriter.rules._edits import with_keyword

_MODE_POSITIONS = {"torch.nn.functional.upsample": 3, "torch.nn.Upsample": 2}
_LINEAR = ("linear", "bilinear", "trilinear")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    is_old = context.old_torch.at_most(0, 3)
    if is_old is False:
        return
    for function, position in _MODE_POSITIONS.items():
        for call in file.calls(function):
            mode = argument(call, position, "mode")
            if argument(call, position + 1, "align_corners"):
                continue
            if is_unpacking(call):
                if "align_corners" not in file.text and any(each.value in _LINEAR for each in file.nodes(ast.Constant)):
                    yield _hit(call, None)
            elif mode:
                value = file.names.value(mode) or mode
                if not isinstance(value, ast.Constant):  # the other modes refuse the argument, unless it is None
                    name = variable(mode)
                    yield _hit(call, f"{file.quoted('linear', call)} in {name} or None" if is_old and name else None)
                elif value.value in _LINEAR:
                    yield _hit(call, "True" if is_old else None)


def _hit(call: ast.Call, aligned: str | None) -> Hit:
    return Hit(
        call,
        "Up to torch 0.3 linear upsampling aligned the corners, and now it does not.",
        "Pass `align_corners=True` if the mode is a linear one and the code is for torch 0.3 or earlier.",
        with_keyword(call, "align_corners", aligned) if aligned else None,
    )


def examples() -> Iterator[Example]:
    old = "y = F.upsample(x, size, mode='bilinear')"
    yield fixed(old, "y = F.upsample(x, size, mode='bilinear', align_corners=True)", torch=(0, 3))
    yield fixed(
        "up = nn.Upsample(size, mode=how)",
        "up = nn.Upsample(size, mode=how, align_corners='linear' in how or None)",
        torch=(0, 3),
    )
    yield reported(old)
    yield reported("how = {'mode': 'bilinear'}\ny = F.upsample(x, size, **how)", torch=(0, 3))
    yield left_alone(old, torch=(0, 4))
    yield left_alone("up = nn.Upsample(scale_factor=2, mode='nearest')", torch=(0, 3))


RULE = Rule(
    id="upsample-corners",
    summary="Linear upsampling without `align_corners`",
    why="Up to torch 0.3, linear, bilinear and trilinear upsampling aligned the corner pixels. Since 0.4 the "
    "default is not to, which moves every sample point.",
    changed_in="torch 0.4",
    effect="silent",
    fix="safe",
    screen=("psample",),
    find=find,
    examples=examples,
)
