"""`pack_padded_sequence` with lengths on the GPU."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, called_name
from rewriter.rulekit.origins import is_moved_to_device, origins
from rewriter.rules._evidence import seen

FACT = "lengths"
_ON_THE_CPU = ("cpu", "tolist", "numpy", "list", "sorted")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("torch.nn.utils.rnn.pack_padded_sequence"):
        if lengths := argument(call, 1, "lengths"):
            values = origins(file, lengths)
            kinds = seen(context, FACT, file, call)
            if all(is_moved_to_device(value) for value in values) or kinds == {"on a GPU"}:
                yield _hit(lengths, is_certain=True)
            elif kinds == {"on the CPU"} or all(_is_on_the_cpu(value) for value in values):
                continue
            elif context.old_torch.at_most(1, 6) is not False:
                yield _hit(lengths, is_certain=kinds == {"perhaps on a GPU"})


def _is_on_the_cpu(node: ast.expr | None) -> bool:
    return isinstance(node, ast.List | ast.ListComp) or (node is not None and called_name(node) in _ON_THE_CPU)


def _hit(lengths: ast.expr, is_certain: bool) -> Hit:
    return Hit(
        lengths,
        "`pack_padded_sequence` no longer takes lengths that are on a GPU. A run on the CPU does not show this.",
        "If they are a tensor, pass them with `.cpu()`.",
        (lambda editor: editor.replace(lengths, "{0}.cpu()", lengths)) if is_certain else None,
    )


def examples() -> Iterator[Example]:
    head, pack = "lengths = counts.to(device)\n", "packed = nn.utils.rnn.pack_padded_sequence(x, "
    yield fixed(head + pack + "lengths)", head + pack + "lengths.cpu())")
    yield reported(pack + "lengths)")
    call = "nn.utils.rnn.pack_padded_sequence(x, counts)"
    yield fixed(pack + "counts)", pack + "counts.cpu())", facts={FACT: {call: ["perhaps on a GPU"]}})
    yield left_alone(pack + "lengths.tolist())")


RULE = Rule(
    id="packed-lengths",
    summary="`pack_padded_sequence` with lengths on a GPU",
    why="The lengths used to be copied to the CPU for you. They may also be a list, so the edit is made only where "
    "the source shows a tensor being moved to a device, or a run shows a tensor in a project that uses CUDA.",
    changed_in="torch 1.7",
    effect="error",
    fix="safe",
    screen=("pack_padded_sequence",),
    find=find,
    examples=examples,
    fails_only_on_a_gpu=True,
)
