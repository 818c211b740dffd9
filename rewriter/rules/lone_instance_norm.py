"""`InstanceNorm2d` on a map of one pixel."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rules._evidence import first_after_imports, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "lone-value"  # the layer that was built here got a map of 1x1

_STOCK, _NAME = "torch.nn.InstanceNorm2d", "UncheckedInstanceNorm2d"
_CLASS = f"""
class {_NAME}({{base}}):
    # Torch's own layer refuses a map of one pixel, which it used to normalise to 0.
    def forward(self, x):
        if x.shape[2:].numel() > 1 or self.track_running_stats:
            return super().forward(x)
        return {{function}}(x, self.weight, self.bias, None, None, True, 0.0, self.eps, True)
"""


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    calls = file.nodes(ast.Call) if FACT in context.facts else []
    if call := next((each for each in calls if seen(context, FACT, file, each)), None):
        # Every use in the file: the class is passed round as `norm_layer`, and compared with.
        can_edit = _NAME not in file.text and context.old_torch.at_most(1, 8) is not False
        names = file.references(_STOCK) if can_edit else []
        yield Hit(
            call,
            "Instance normalisation now refuses a map of one pixel.",
            "Call `torch.instance_norm`, which gives what the layer used to.",
            partial(_edit, names) if names else None,
        )


def _edit(names: list[ast.expr], editor: Editor) -> None:
    first = first_after_imports(editor.file)
    code = _CLASS.format(base=editor.name(_STOCK, first), function=editor.name("torch.instance_norm", first))
    editor.insert_before(first, code.lstrip())
    for name in names:
        editor.replace(name, _NAME)


def examples() -> Iterator[Example]:
    call = "nn.InstanceNorm2d(8, affine=True)"
    written = _CLASS.format(base="nn.InstanceNorm2d", function="torch.instance_norm")
    yield fixed(f"norm = {call}", f"{written}\n\nnorm = {_NAME}(8, affine=True)", facts={FACT: {call: True}})
    yield reported(f"norm = {call}", torch=(2, 1), facts={FACT: {call: True}})
    yield left_alone(f"norm = {call}")


RULE = Rule(
    id="lone-instance-norm",
    summary="`InstanceNorm2d` on a map of 1x1",
    why="The innermost layer of a U-Net often has one. Its output is then its bias, as it always was.",
    changed_in="torch 1.9",
    effect="error",
    fix="needs-fact",
    screen=("InstanceNorm2d",),
    find=find,
    examples=examples,
    turn="last",
)
