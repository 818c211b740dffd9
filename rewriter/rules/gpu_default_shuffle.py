"""Shuffling while new tensors are made on the GPU by default."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, is_constant, is_unpacking, keyword
from rewriter.rules._evidence import seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "gpu-default"
_DATA = "torch.utils.data"
# The global generator, as before. A new one would give every run and every loader the same order.
_GENERATOR = "{0}.cuda.default_generators[{0}.cuda.current_device()] if {0}.empty(0).is_cuda else None"


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if context.old_torch.at_most(1, 8) is False:
        return
    settings = file.calls("torch.set_default_tensor_type")
    is_set_here = any(re.search(r"\bcuda\.", file.code(call)) for call in settings)
    loaders = filter(_shuffles, file.calls(f"{_DATA}.DataLoader", f"{_DATA}.dataloader.DataLoader"))
    samplers = file.calls(f"{_DATA}.RandomSampler", f"{_DATA}.sampler.RandomSampler")
    splits = file.calls(f"{_DATA}.random_split", f"{_DATA}.dataset.random_split")
    for call in (*loaders, *samplers, *splits):
        has_generator = keyword(call, "generator") or (call in splits and len(call.args) > 2)
        if not has_generator and (is_set_here or seen(context, FACT, file, call)):
            yield _hit(file, call, "None" if call in splits else _GENERATOR)


def _shuffles(loader: ast.Call) -> bool:
    shuffle = argument(loader, 2, "shuffle")
    return shuffle is not None and not is_constant(shuffle, False)


def _hit(file: SourceFile, call: ast.Call, generator: str) -> Hit:
    def edit(editor: Editor) -> None:
        code = generator.format(editor.name("torch", call)) if "{" in generator else generator
        editor.set_keyword(call, "generator", code)

    # Packed arguments may hold a generator. They do not where the file never speaks of one.
    is_safe = not is_unpacking(call) or not re.search(r"""generator(['"]|=)""", file.text)
    return Hit(
        call,
        "Shuffling now draws from a CPU generator, which fails once CUDA is the default tensor type. "
        "A run on the CPU does not show this.",
        "Pass the GPU's default generator as `generator`. `shuffle=False` stops the error, and harms training.",
        edit if is_safe else None,
    )


def examples() -> Iterator[Example]:
    head = "torch.set_default_tensor_type('torch.cuda.FloatTensor')\n"
    loader, generator = "torch.utils.data.DataLoader(data, 8, shuffle=True", _GENERATOR.format("torch")
    yield fixed(f"{head}{loader})", f"{head}{loader}, generator={generator})")
    yield fixed(f"{loader})", f"{loader}, generator={generator})", facts={FACT: {f"{loader})": True}})
    split = f"{head}torch.utils.data.random_split(data, [90, 10]"
    yield fixed(f"{split})", f"{split}, generator=None)")
    yield reported(f"{head}options = dict(generator=source)\n{loader}, **options)")
    yield left_alone(f"{head}torch.utils.data.DataLoader(data, 8)")
    yield left_alone(f"torch.set_default_tensor_type('torch.DoubleTensor')\n{loader})")


RULE = Rule(
    id="gpu-default-shuffle",
    summary="Shuffling with CUDA as the default tensor type",
    why="The order used to be drawn from the default device's global generator. The edit names that one, and changes "
    "nothing where the default device is the CPU. It takes a run to see a default that another file sets.",
    changed_in="torch 1.9",
    effect="error",
    fix="safe",
    screen=("DataLoader", "RandomSampler", "random_split"),
    find=find,
    examples=examples,
    fails_only_on_a_gpu=True,
)
