"""`v.data.resize_(n)`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, keyword, variable
from rewriter.rulekit.origins import is_moved_to_device, origins
from rewriter.rules._evidence import restate

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_RESHAPES = ("resize_", "resize_as_", "unsqueeze_", "squeeze_", "transpose_", "t_")
_FACTORIES = ("zeros", "ones", "empty", "randn", "rand", "tensor")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, data in file.method_calls(*_RESHAPES):
        if isinstance(data, ast.Attribute) and data.attr == "data" and variable(data.value) not in (None, "self"):
            chain = _chained_calls(file, call)
            if _is_stored(file, chain[-1], data):
                continue
            is_discarded = isinstance(file.parent(chain[-1]), ast.Expr)
            # Where the result is used, current code may well mean to leave the variable as it is.
            if is_discarded or (context.old_torch.at_most(1, 0) and not _is_last_use(file, data.value)):
                is_certain = is_discarded and context.old_torch.at_most(1, 4) is not False
                hit = _hit(chain, data, is_certain and _is_plain_tensor(file, data.value))
                # Of an object out of sight, `data` may be a plain field, as a dataset's is.
                is_old = context.old_torch.at_most(1, 4) or (called_name(call) or "").startswith("resize")
                yield hit._replace(edit=_store(file, chain, data)) if is_certain and is_old and not hit.edit else hit


def _store(file: SourceFile, chain: list[ast.Call], data: ast.Attribute) -> Edit | None:
    """Right for any tensor, even one that needs a gradient: each call returns what it was called on."""
    statement = file.statement(data)
    if not all((called_name(call) or "").endswith("_") for call in chain):
        return None
    return partial(restate, statement=statement, code=f"{file.code(data)} = {file.code(statement)}")


def _is_stored(file: SourceFile, call: ast.Call, data: ast.Attribute) -> bool:
    parent = file.parent(call)
    return isinstance(parent, ast.Assign) and variable(parent.targets[0]) in (variable(data), variable(data.value))


def _is_last_use(file: SourceFile, tensor: ast.expr) -> bool:
    """Of a variable that a call has just made, so that nothing else sees its shape."""
    made = file.names.value(tensor)
    if not isinstance(tensor, ast.Name) or not isinstance(made, ast.Call):
        return False
    is_same_block = file.statement(made) in file.siblings(file.statement(tensor))
    return is_same_block and all(file.span(use) <= file.span(tensor) for use in file.names.uses(tensor.id, tensor))


def _chained_calls(file: SourceFile, call: ast.Call) -> list[ast.Call]:
    chain = [call]
    while isinstance(method := file.parent(chain[-1]), ast.Attribute) and (outer := file.call_of(method)):
        chain.append(outer)
    return chain


def _is_plain_tensor(file: SourceFile, node: ast.expr) -> bool:
    """Made in this file, and needing no gradient: `resize_` refuses one that does."""
    makers = [_maker(file, each) for each in origins(file, node)]
    others = [each for each in makers if each is None or variable(each) != variable(node)]
    is_marked = any(
        variable(each.value) == variable(node) for each in file.attributes("requires_grad", "requires_grad_")
    )
    return bool(others) and not is_marked and all(_is_factory(file, each) for each in others)


def _maker(file: SourceFile, node: ast.expr | None) -> ast.expr | None:
    while isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute | ast.Name):
        if isinstance(node.func, ast.Attribute) and is_moved_to_device(node):
            node = node.func.value
        elif _is_variable_call(file, node) and isinstance(node.args[0], ast.Name | ast.Attribute):
            node = node.args[0]
        else:
            break
    return node


def _is_variable_call(file: SourceFile, call: ast.Call) -> bool:
    is_plain = len(call.args) == 1 and not keyword(call, "requires_grad")
    return is_plain and file.resolve(call.func) == "torch.autograd.Variable"


def _is_factory(file: SourceFile, node: ast.expr | None) -> bool:
    if not isinstance(node, ast.Call) or keyword(node, "requires_grad"):
        return False
    module, _, name = (file.resolve(node.func) or "").rpartition(".")
    is_maker = module in ("torch", "torch.cuda") and (name in _FACTORIES or name.endswith("Tensor"))
    return is_maker or _is_variable_call(file, node)


def _hit(chain: list[ast.Call], data: ast.Attribute, is_certain: bool) -> Hit:
    def edit(editor: Editor) -> None:
        editor.replace(data, "{0}", data.value)
        arguments = [each for call in chain[1:] if called_name(call) != "normal_" for each in call.args]
        if not all(isinstance(each, ast.Constant) or called_name(each) == "from_numpy" for each in arguments):
            editor.replace(chain[0], "{0}.data", chain[0])  # what is copied in must still stay out of the graph

    name = variable(data.value)
    return Hit(
        chain[0],
        f"Up to torch 1.0 this changed the shape of `{name}`. Now `{name}` keeps its shape.",
        f"Call `{called_name(chain[0])}` on `{name}` itself, if it is a tensor that needs no gradient.",
        edit if is_certain and not any(called_name(call) in _RESHAPES for call in chain[1:]) else None,
    )


def examples() -> Iterator[Example]:
    head = "noise = torch.FloatTensor(1)\n"
    yield fixed(head + "noise.data.resize_(n, 8).normal_(0, 1)", head + "noise.resize_(n, 8).normal_(0, 1)")
    yield fixed(head + "noise.data.resize_(n, 8).copy_(code)", head + "noise.resize_(n, 8).data.copy_(code)")
    head = "weight = nn.Parameter(torch.ones(3))\n"
    yield fixed(head + "weight.data.unsqueeze_(0)", head + "weight.data = weight.data.unsqueeze_(0)", torch=(1, 0))
    yield reported("digits.data.unsqueeze_(1)")
    yield reported(head + "row = weight.data.unsqueeze_(0)\nshow(weight)", torch=(1, 0))
    yield left_alone("scores = net(x)\nrows = scores.data.t_()", torch=(1, 0))
    yield left_alone("self.data.unsqueeze_(1)")
    yield left_alone("image = batch.data.squeeze_(0)")


RULE = Rule(
    id="data-reshape",
    summary="A change of shape through `.data`",
    why="Up to torch 1.0, `v.data.resize_(n)` reshaped `v`. Torch 1.4 raised an error. Now it reshapes a temporary, "
    "and `v` keeps its old shape, so a buffer that is refilled for each batch holds the wrong rows.",
    changed_in="torch 1.1",
    effect="silent",
    fix="safe",
    screen=tuple(f"data.{name}" for name in _RESHAPES),
    find=find,
    examples=examples,
)
