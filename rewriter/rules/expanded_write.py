"""A write into the result of `expand`, whose elements share their memory."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import RAISED, errors_raised, raised, receiver

_ERROR = "more than one element of the written-to tensor refers to a single memory location"
_EXPANSIONS = ("expand", "expand_as")
_MAY_KEEP_MEMORY = (
    *_EXPANSIONS,
    *("view", "view_as", "reshape", "squeeze", "unsqueeze", "t", "transpose", "permute", "flatten", "contiguous"),
    *("detach", "to", "cuda", "cpu", "type", "type_as", "float", "double", "long"),
)


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if not any(_ERROR in each for each in errors_raised(context)):
        return
    found = {value: _hit(file, value) for value in _stored(file) if _is_expanded(value)}
    for write, name, mask in _writes(file):
        # A write under a mask is refused only in the backward pass. If the tensor itself gives the mask, it hits every
        # element that shares a place, so that a copy ends up with the same values.
        is_even = mask is not None and _compares(mask, name.id) and context.reached(file.span(write)) is not False
        if (is_even or raised(context, file, write, _ERROR)) and (value := _expansion(file, name)):
            found[value] = _hit(file, value)
    yield from found.values()


def _stored(file: SourceFile) -> Iterator[ast.expr]:
    """Weights and buffers. An optimizer or `load_state_dict` writes to them, far from here."""
    yield from (call.args[1] for call, _ in file.method_calls("register_buffer") if len(call.args) > 1)
    yield from (call.args[0] for call in file.calls("torch.nn.Parameter", "torch.nn.parameter.Parameter") if call.args)


def _writes(file: SourceFile) -> Iterator[tuple[ast.AST, ast.Name, ast.expr | None]]:
    """Each with the variable that it writes to, and what may be its mask."""
    mask: ast.expr | None
    for node in file.nodes(ast.Subscript, ast.AugAssign, ast.Call):
        match node:
            case ast.Subscript(target, mask, ast.Store()) | ast.Call(ast.Attribute(target, "masked_fill_"), [mask, *_]):
                pass
            case ast.AugAssign(target):
                mask = None
            case ast.Call(ast.Attribute(target, method)) if method.endswith("_"):
                mask = None
            case _:
                continue
        while isinstance(target, ast.Subscript):
            target, mask = target.value, None
        if isinstance(target, ast.Name):
            yield node, target, mask


def _compares(mask: ast.expr, name: str) -> bool:
    match mask:
        case ast.Attribute(inner, "data") | ast.Call(ast.Attribute(inner, "detach")):
            return _compares(inner, name)
        case ast.Compare(ast.Name(left), _, [ast.Constant() | ast.Name() | ast.Attribute() | ast.UnaryOp()]):
            return left == name
    return False


def _expansion(file: SourceFile, name: ast.Name) -> ast.expr | None:
    """What the variable was last given, if that is an expanded tensor."""
    values = (file.names.assigned(each) for each in file.names.bindings(name.id, name))
    earlier = [each for each in values if each and each.lineno < name.lineno]
    value = max(earlier, key=lambda each: each.lineno, default=None)
    return value if value and _is_expanded(value) else None


def _is_expanded(value: ast.expr) -> bool:
    steps = (name for name in map(called_name, _views(value)) if name in (*_EXPANSIONS, "contiguous"))
    return next(steps, None) in _EXPANSIONS


def _views(node: ast.expr) -> Iterator[ast.expr]:
    """The expression, then each within it whose memory it may share."""
    yield node
    if called_name(node) in _MAY_KEEP_MEMORY and (inner := receiver(node)):
        yield from _views(inner)
    elif isinstance(node, ast.Subscript) or (isinstance(node, ast.Attribute) and node.attr in ("data", "T")):
        yield from _views(node.value)


def _hit(file: SourceFile, value: ast.expr) -> Hit:
    message = "Torch now refuses a write into this expanded tensor, whose elements share their memory."
    *_, base = _views(value)
    if _may_be_read_later(file, base, value):
        return Hit(value, message, "Clone it. If the tensor that it expands is meant to change, write to that one.")
    return Hit(value, message, "Clone it.", written_as(value, "{0}.clone()"))


def _is_new(value: ast.expr) -> bool:
    return isinstance([*_views(value)][-1], ast.Call | ast.BinOp)


def _may_be_read_later(file: SourceFile, base: ast.expr, value: ast.expr) -> bool:
    """The old write went through to the base, and the edit's does not."""
    if not isinstance(base, ast.Name):
        return not _is_new(base)
    origin = file.names.value(base)
    if origin is None or file.names.scope(origin) is not file.names.scope(base) or not _is_new(origin):
        return True
    loops = [each for each in file.ancestors(value) if isinstance(each, ast.For | ast.While)]
    is_made_each_time = all(each in file.ancestors(origin) for each in loops)
    return not is_made_each_time or any(each.lineno > value.lineno for each in file.names.uses(base.id, base))


def examples() -> Iterator[Example]:
    start, write = "poses = torch.eye(4).expand(3, 4, 4)", "\nposes[:, 0, 3] = torch.ones(3)"
    facts = {RAISED: {"poses[:, 0, 3]": _ERROR}}
    yield fixed(start + write, f"{start}.clone(){write}", facts=facts)
    yield reported(f"unit = torch.eye(4)\nposes = unit.expand(3, 4, 4){write}\nprint(unit)", facts=facts)
    yield left_alone(start + write)
    start, write = "scale = torch.nn.Parameter(torch.ones(1).expand(4)", ")\noptimizer.step()"
    yield fixed(start + write, f"{start}.clone(){write}", facts={RAISED: {"optimizer.step()": _ERROR}})
    start, write = "rows = joint.sum(1, True).expand(4, 4)", "\nrows[rows < 1e-9] = 1e-9\nrows.log().sum().backward()"
    facts = {RAISED: {"rows.log().sum().backward()": _ERROR}}
    yield fixed(start + write, f"{start}.clone(){write}", facts=facts)
    yield left_alone(start + write.replace("rows < 1e-9", "0, 0"), facts=facts)


RULE = Rule(
    id="expanded-write",
    summary="A write into the result of `expand`",
    why="Each write used to reach every element that shares its place, and the last one won. The edit gives each "
    "element its own, as a move to the GPU did.",
    changed_in="many versions",
    effect="error",
    fix="needs-fact",
    screen=_EXPANSIONS[:1],
    find=find,
    examples=examples,
)
