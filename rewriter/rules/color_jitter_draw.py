"""The result of `ColorJitter.get_params`, used as a transform."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import first_after_imports, is_guarded, unused_name

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_CLASS = "torchvision.transforms.ColorJitter"
_FUNCTION = """
def {name}(brightness, contrast, saturation, hue):
    # One random draw, applied alike to every image, as ColorJitter.get_params used to give.
    ranges = {jitter}(brightness or 0, contrast or 0, saturation or 0, hue or 0)
    order, *factors = ranges.get_params(ranges.brightness, ranges.contrast, ranges.saturation, ranges.hue)
    names = ("adjust_brightness", "adjust_contrast", "adjust_saturation", "adjust_hue")

    def jitter(image):
        for at in order:
            if factors[at] is not None:
                image = getattr({functional}, names[at])(image, factors[at])
        return image

    return jitter
"""


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    draws = (file.call_of(each) for each in file.attributes("get_params") if _is_jitter(file, each.value))
    calls = [call for call in draws if call and _is_used_as_a_transform(file, call)]
    for call in calls[:1]:  # one edit serves them all
        message = "`ColorJitter.get_params` used to give a transform. It now gives the numbers that it drew."
        yield Hit(call, message, "Apply those numbers; a new `ColorJitter` would draw again.", partial(_edit, calls))


def _is_jitter(file: SourceFile, node: ast.expr) -> bool:
    value = file.names.value(node) or node
    return file.resolve(value.func if isinstance(value, ast.Call) else value) == _CLASS


def _is_used_as_a_transform(file: SourceFile, call: ast.Call) -> bool:
    """It is called, or shares its variable with a function."""
    statement = file.parent(call)
    if file.call_of(call):
        return True
    if not isinstance(statement, ast.Assign) or not isinstance(target := statement.targets[0], ast.Name):
        return False
    bindings = file.names.bindings(target.id, target)
    reads = [each for each in file.nodes(ast.Name) if each.id == target.id and isinstance(each.ctx, ast.Load)]
    reads = [each for each in reads if file.names.bindings(each.id, each) == bindings]
    parents = [file.parent(each) for each in reads]
    is_taken_apart = any(isinstance(each, ast.Subscript | ast.Starred | ast.Assign) for each in parents)
    if is_taken_apart or any(is_guarded(file, each, "TypeError") for each in reads):
        return False  # it may be written for both forms
    return any(map(file.call_of, reads)) or any(isinstance(file.names.assigned(each), ast.Lambda) for each in bindings)


def _edit(calls: list[ast.Call], editor: Editor) -> None:
    first, name = first_after_imports(editor.file), unused_name(editor.file, "drawn_color_jitter")
    jitter, functional = (editor.name(each, first) for each in (_CLASS, "torchvision.transforms.functional"))
    editor.insert_before(first, _FUNCTION.format(name=name, jitter=jitter, functional=functional).lstrip())
    for call in calls:
        editor.replace(call.func, name)


def examples() -> Iterator[Example]:
    head, draw = "from torchvision import transforms\n", "transforms.ColorJitter.get_params"
    use = "aug = {0}((0.8, 1.2), None, None, (-0.1, 0.1))\nleft, right = aug(left), aug(right)"
    written = _FUNCTION.format(
        name="drawn_color_jitter", jitter="transforms.ColorJitter", functional="transforms.functional"
    )
    yield fixed(head + use.format(draw), head + written.lstrip() + "\n\n" + use.format("drawn_color_jitter"))
    yield left_alone(f"{head}order, *factors = {draw}(*ranges)")
    yield left_alone(f"{head}drawn = {draw}(*ranges)\napply(image, drawn)")


RULE = Rule(
    id="color-jitter-draw",
    summary="`ColorJitter.get_params(...)` called as a transform",
    why="It gave one random draw as a transform, so that the frames of a pair or a video changed alike. The usual "
    "fix, a plain `ColorJitter`, draws anew for each frame. The edit adds a function that keeps the one draw.",
    changed_in="torchvision 0.9",
    effect="error",
    fix="safe",
    screen=("get_params",),
    find=find,
    examples=examples,
)
