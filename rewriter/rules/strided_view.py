"""`.view` of a tensor that is no longer contiguous."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, keyword, variable
from rewriter.rules._evidence import (
    COMPARISONS,
    RAISED,
    next_method,
    raised,
    receiver,
    sources_of,
    unreached,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_RENAMED = {"view": "reshape", "view_as": "reshape_as"}
_MESSAGE = "Results used to be contiguous. They now keep the layout of their input, which `.view` cannot flatten."


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, tensor in file.method_calls(*_RENAMED):
        has_raised = raised(context, file, call, "view size is not compatible")
        if not has_raised and not (unreached(context, file, call) and _compares_a_transpose(file, tensor)):
            continue
        if _is_written_through(file, call):
            advice = "Make the tensor contiguous where it is made: `.reshape` would copy, and lose the write."
            yield Hit(call, _MESSAGE, advice)
        else:
            yield Hit(call, _MESSAGE, "Use `.reshape`.", partial(_reshape, call))


def _compares_a_transpose(file: SourceFile, tensor: ast.expr) -> bool:
    """As the much-copied top-k accuracy does."""
    whole = tensor.value if isinstance(tensor, ast.Subscript) else tensor
    comparison = file.names.value(whole) or whole
    if called_name(comparison) not in COMPARISONS or not (compared := receiver(comparison)):
        return False
    return any(called_name(each) == "t" for each in sources_of(file, compared, depth=1))


def _is_written_through(file: SourceFile, call: ast.Call) -> bool:
    parent = file.parent(call)
    targets = parent.targets if isinstance(parent, ast.Assign) else []
    if isinstance(tensor := receiver(call), ast.Name) and [variable(each) for each in targets] == [tensor.id]:
        return False  # `x = x.view(...)` lets go of the tensor that it views
    names = [each.id for each in targets if isinstance(each, ast.Name)]
    aliases = [each for each in file.nodes(ast.Name) if each.id in names]
    aliases = [each for each in aliases if file.names.scope(each) is file.names.scope(call) and each not in targets]
    return any(_is_written(file, each) for each in (call, *aliases))


def _is_written(file: SourceFile, node: ast.AST) -> bool:
    parent = file.parent(node)
    if isinstance(parent, ast.Subscript) and parent.value is node:
        return isinstance(parent.ctx, ast.Store) or _is_written(file, parent)
    if isinstance(parent, ast.Attribute) and parent.attr == "data":
        return _is_written(file, parent)
    if isinstance(parent, ast.keyword):
        return parent.arg == "out"
    if isinstance(parent, ast.Call) and parent.args[:1] == [node] and file.resolve(parent.func):
        return (called_name(parent) or "").endswith("_") or keyword(parent, "inplace") is not None
    return (isinstance(parent, ast.AugAssign) and parent.target is node) or (next_method(file, node) or "")[-1:] == "_"


def _reshape(call: ast.Call, editor: Editor) -> None:
    assert isinstance(call.func, ast.Attribute)
    editor.rename(call.func, _RENAMED[call.func.attr])


def examples() -> Iterator[Example]:
    code = "ranked = torch.arange(6).view(2, 3).t()\nhits = ranked.eq(4)\nfound = hits[:2].{}(-1).float()"
    yield fixed(code.format("view"), code.format("reshape"))
    facts = {RAISED: {"x.view(-1)": "view size is not compatible"}}
    yield fixed("flat = x.view(-1)", "flat = x.reshape(-1)", facts=facts)
    yield reported("flat = x.view(-1)\nflat[0] = 1", facts=facts)
    yield reported("nn.init.normal_(x.view(-1))", facts=facts)
    yield left_alone("flat = x.view(-1)")


RULE = Rule(
    id="strided-view",
    summary="`.view` of a result that now keeps its input's strides",
    why="`eq`, `clone`, convolutions and others returned contiguous tensors. They now keep the layout of a "
    "transposed input, and `.view` raises. `.reshape` gives the same values, unless something is written "
    "through the view.",
    changed_in="torch 1.5",
    effect="error",
    fix="needs-fact",
    screen=(".view",),
    find=find,
    examples=examples,
)
