"""Parts of torch and torchtext that are gone, with nothing to rename them to."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, left_alone, reported

_TORCHTEXT = "Build the vocabulary and the batches yourself, with a `Dataset` and a `DataLoader`."
ADVICE = {
    "torch.utils.ffi": "Rewrite it for `torch.utils.cpp_extension`. `torchvision.ops` has NMS and RoI pooling.",
    "torch.utils.serialization.load_lua": "Convert the file once with torch 0.4, and save it with `torch.save`.",
    "torch.legacy": "Rewrite the model with `torch.nn`.",
    "torchtext.legacy": _TORCHTEXT,
    **{f"torchtext.data.{name}": _TORCHTEXT for name in ("Field", "LabelField", "BucketIterator", "TabularDataset")},
}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for name, advice in ADVICE.items():
        places: list[ast.AST] = [
            a for a in file.nodes(ast.alias) if f"{file.names.imported(a)}.".startswith(f"{name}.")
        ]
        for node in places or sorted(file.references(name), key=file.span)[:1]:
            yield Hit(node, f"`{name}` was removed.", advice)


def examples() -> Iterator[Example]:
    yield reported("from torch.utils.ffi import create_extension")
    yield reported("from torchtext import data\ntext = data.Field(lower=True)")
    yield left_alone("from pydantic import Field")


RULE = Rule(
    id="removed-modules",
    summary="`torch.utils.ffi`, `load_lua`, torchtext's `Field`",
    why="These have no equivalent that an edit could put in their place.",
    changed_in="torch 1.0; torchtext 0.9",
    effect="error",
    fix="report",
    screen=("ffi", "load_lua", "legacy", "torchtext"),
    find=find,
    examples=examples,
)
