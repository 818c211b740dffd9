"""A layer of the project's own in torch's `TransformerEncoder` or `TransformerDecoder`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING, Any

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._evidence import RAISED, errors_raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_REFUSED = re.compile(r"(\w+)\.forward\(\) got an unexpected keyword argument '(?:tgt_|memory_)?is_causal'")
# The hints of each stack, by a mask that it has always passed by name.
_HINTS = {"src_key_padding_mask": ("is_causal",), "memory_key_padding_mask": ("tgt_is_causal", "memory_is_causal")}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    refusing = _REFUSED.findall("\n".join(errors_raised(context)))
    for kind in (each for each in file.nodes(ast.ClassDef) if each.name in refusing):
        for forward in (each for each in kind.body if isinstance(each, ast.FunctionDef) and each.name == "forward"):
            signature = forward.args
            names = {each.arg for each in (*signature.args, *signature.kwonlyargs)}
            lacking = [hint for mask, hints in _HINTS.items() if mask in names for hint in hints if hint not in names]
            if lacking and not (signature.kwarg or signature.vararg or signature.kwonlyargs):
                yield Hit(
                    signature.args[-1],
                    "torch's stack of layers now tells each whether its mask is causal.",
                    f"Let `forward` take {' and '.join(f'`{each}`' for each in lacking)}.",
                    partial(_edit, forward, lacking),
                )


def _edit(forward: ast.FunctionDef, hints: list[str], editor: Editor) -> None:
    import libcst as cst

    equal = cst.AssignEqual(cst.SimpleWhitespace(""), cst.SimpleWhitespace(""))
    added = [cst.Param(cst.Name(hint), default=cst.Name("False"), equal=equal) for hint in hints]

    def with_hints(function: Any) -> Any:
        *others, last = function.params.params
        closing = {"comma": last.comma, "whitespace_after_param": last.whitespace_after_param}
        last = last.with_changes(comma=cst.MaybeSentinel.DEFAULT, whitespace_after_param=cst.SimpleWhitespace(""))
        parameters = [*others, last, *added[:-1], added[-1].with_changes(**closing)]
        return function.with_changes(params=function.params.with_changes(params=parameters))

    editor.change(forward, with_hints)


def examples() -> Iterator[Example]:
    layer = "class Layer(nn.Module):\n    def forward(self, src, src_mask=None, src_key_padding_mask=None{}):\n"
    layer += "        return src\nencoder(x)"
    facts = {RAISED: {"encoder(x)": "Layer.forward() got an unexpected keyword argument 'is_causal'"}}
    yield fixed(layer.format(""), layer.format(", is_causal=False"), facts=facts)
    yield left_alone(layer.format(""))


RULE = Rule(
    id="causal-hint",
    summary="A layer of one's own in `nn.TransformerEncoder` or `nn.TransformerDecoder`",
    why="They now pass each layer `is_causal`, or `tgt_is_causal` and `memory_is_causal`. These only say that a mask "
    "is causal. The mask is passed as before, so a layer may ignore them.",
    changed_in="torch 2.0",
    effect="error",
    fix="needs-fact",
    screen=("key_padding_mask",),
    find=find,
    examples=examples,
)
