"""The same Python seed before the transform of an image and of its mask."""

from __future__ import annotations

import ast
import itertools
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, left_alone, reported
from rewriter.rulekit.calls import called_name


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if context.old_torch.at_most(1, 6) is False or "manual_seed" in file.text:
        return
    seeds = sorted((each for each in file.calls("random.seed") if each.args), key=file.span)
    for first, second in itertools.pairwise(seeds):
        scope = file.names.scope(first)
        is_same = scope is file.names.scope(second) and file.code(first) == file.code(second)
        if is_same and any("transform" in (called_name(each) or "").lower() for each in ast.walk(scope)):
            yield Hit(
                second,
                "Torchvision's random transforms now draw from torch, so this seed no longer gives two of them the "
                "same crop or flip.",
                "If they are torchvision's, call `torch.manual_seed` with it too.",
            )


def examples() -> Iterator[Example]:
    code = "import random\nrandom.seed(seed)\nimage = transform(image)\nrandom.seed(seed)\nmask = transform(mask)"
    yield reported(code)
    yield left_alone(code, torch=(1, 8))


RULE = Rule(
    id="paired-seeds",
    summary="`random.seed` to transform an image and its mask alike",
    why="The two are now cropped and flipped apart, and nothing raises.",
    changed_in="torchvision 0.8",
    effect="silent",
    fix="report",
    screen=("random.seed",),
    find=find,
    examples=examples,
)
