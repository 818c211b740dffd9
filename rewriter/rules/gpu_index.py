"""A CPU tensor indexed by a tensor on the GPU."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, is_unpacking, keyword
from rewriter.rulekit.origins import is_moved_to_device, origins

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_FACTORIES = [f"torch.{name}" for name in ("arange", "eye", "zeros", "ones", "rand", "randn", "randperm", "from_numpy")]


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if file.attributes("set_default_tensor_type", "set_default_device"):
        return
    for node in file.nodes(ast.Subscript):
        indices = node.slice.elts if isinstance(node.slice, ast.Tuple) else [node.slice]
        moved = [index for index in indices if all(map(is_moved_to_device, origins(file, index)))]
        if moved and all(_is_made_on_the_cpu(file, each) for each in origins(file, node.value)):
            yield _hit(node, moved, may_be_old=context.old_torch.at_most(1, 12) is not False)


def _hit(node: ast.Subscript, indices: list[ast.expr], may_be_old: bool) -> Hit:
    def edit(editor: Editor) -> None:
        for index in indices:
            editor.replace(index, "{0}.cpu()", index)

    return Hit(
        node,
        "A CPU tensor can no longer be indexed by a tensor on a GPU. A run on the CPU does not show this.",
        "Move the index to the CPU, or the tensor to the index's device.",
        edit if may_be_old else None,
    )


def _is_made_on_the_cpu(file: SourceFile, node: ast.expr | None) -> bool:
    if not isinstance(node, ast.Call) or is_unpacking(node):
        return False
    return called_name(node) == "cpu" or (file.resolve(node.func) in _FACTORIES and not keyword(node, "device"))


def examples() -> Iterator[Example]:
    head = "labels = batch.cuda()\none_hot = torch.eye(10)"
    yield fixed(f"{head}[labels]", f"{head}[labels.cpu()]")
    yield reported(f"{head}[labels]", torch=(2, 0))
    yield left_alone("one_hot = torch.eye(10, device=device)[labels.to(device)]")


RULE = Rule(
    id="gpu-index",
    summary="A CPU tensor indexed by a GPU tensor",
    why="The index used to be copied to the CPU for you. Only places where the source shows both devices are found. "
    "In newer code, which of the two should move depends on what the result is for.",
    changed_in="torch 1.13",
    effect="error",
    fix="safe",
    screen=(".cuda(", ".to("),
    find=find,
    examples=examples,
    fails_only_on_a_gpu=True,
)
