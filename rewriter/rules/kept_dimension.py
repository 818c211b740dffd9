"""`x.sum(1).expand_as(x)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, called_name, is_constant, is_unpacking, keyword
from rewriter.rules._edits import with_keyword
from rewriter.rules._evidence import RAISED, operation, raised

_ERRORS = ("The expanded size of the tensor", "Dimension out of range")
_OF_A_JOIN = "Tensors must have same number of dimensions"
_INTO_A_COLUMN = re.compile(r"output with shape \[(\d+), 1\] doesn't match the broadcast shape \[\1, \1\]")
_PLACE_OF_DIM = {**dict.fromkeys(("sum", "mean", "prod", "max", "min", "median", "std", "var"), 0), "norm": 1}
_COUNT_ON_IT = ("expand_as", "expand", "squeeze", "unsqueeze", "transpose")
_ELEMENTWISE = ("sqrt", "rsqrt", "pow", "clamp", "log", "exp", "abs", "detach", "float")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if RAISED not in context.facts:
        return
    uses = {call: _reduction_behind(file, tensor) for call, tensor in file.method_calls(*_COUNT_ON_IT)}
    failing = [call for call, reduction in uses.items() if reduction and raised(context, file, call, *_ERRORS)]
    # One failure dates the file. Its other expansions may not fail, but spread a square tensor the wrong way.
    dated = [call for call in uses if failing and called_name(call) == "expand_as"]
    sums = (each for each in file.nodes(ast.AugAssign) if _INTO_A_COLUMN.search(str(context.fact(RAISED, file, each))))
    reductions = [*(uses[call] for call in [*failing, *dated]), *(_reduction_behind(file, each.value) for each in sums)]
    for reduction in filter(None, dict.fromkeys(reductions)):
        yield _hit(reduction, holds_for_any_data=True)
    joins = (each for each in file.calls("torch.cat") if raised(context, file, each, _OF_A_JOIN))
    for reduction in dict.fromkeys(each for join in joins for each in _joined_along_their_dimension(file, join)):
        yield _hit(reduction, holds_for_any_data=False)  # made-up data may have given the other part an axis too many


def _hit(reduction: ast.Call, holds_for_any_data: bool) -> Hit:
    message = "A reduction used to keep its dimension, with size 1. It now drops it."
    edit = with_keyword(reduction, "keepdim", "True")
    return Hit(reduction, message, "Pass `keepdim=True`.", edit, holds_for_any_data)


def _joined_along_their_dimension(file: SourceFile, join: ast.Call) -> Iterator[ast.Call]:
    """Also those that a variable holds, unless the script gives it an axis by itself."""
    parts, dimension = argument(join, 0, "tensors"), argument(join, 1, "dim")
    for part in parts.elts if isinstance(parts, ast.Tuple | ast.List) else ():
        values: list[ast.expr | None] = [part]
        if isinstance(part, ast.Name):
            is_reshaped = any(_is_reshaped(file, use) for use in file.names.uses(part.id, part))
            values = [] if is_reshaped else [_value_of(file, each) for each in file.names.bindings(part.id, part)]
        yield from (each for x in values if (each := _reduction_behind(file, x)) and _is_over(each, dimension))


def _is_reshaped(file: SourceFile, use: ast.AST) -> bool:
    parent = file.parent(use)
    name = getattr(parent, "attr", None) or called_name(parent or use) or ""
    return isinstance(parent, ast.Subscript) or name.startswith(("unsqueeze", "view", "reshape", "expand", "stack"))


def _value_of(file: SourceFile, binding: ast.AST) -> ast.expr | None:
    """Also of `top, _ = x.max(1)`."""
    pair = file.parent(binding)
    return file.names.assigned(pair if isinstance(pair, ast.Tuple) and pair.elts[0] is binding else binding)


def _is_over(reduction: ast.Call, dimension: ast.expr | None) -> bool:
    given = keyword(reduction, "dim")
    return dimension is not None and ast.dump(given.value if given else reduction.args[-1]) == ast.dump(dimension)


def _reduction_behind(file: SourceFile, node: ast.expr | None) -> ast.Call | None:
    """Through what keeps its shape, and through a variable that nothing else reads."""
    match node:
        case ast.Name(name) if len(file.names.uses(name, node)) == 1:
            return _reduction_behind(file, file.names.value(node))
        case ast.Subscript(value, ast.Constant(0 | 1)) if called_name(value) in ("max", "min", "median"):
            return _reduction_behind(file, value)
        case ast.BinOp(left, _, ast.Constant()):
            return _reduction_behind(file, left)
        case ast.Call() if (parts := operation(file, node)) and not is_unpacking(node):
            if (name := called_name(node) or "") in _ELEMENTWISE:
                return _reduction_behind(file, parts[0])
            if name in _PLACE_OF_DIM and not keyword(node, "keepdim"):
                given = [*parts[1][_PLACE_OF_DIM[name] :], *(each.value for each in node.keywords if each.arg == "dim")]
                is_a_dimension = len(given) == 1 and _may_be_a_dimension(name, given[0])
                return node if is_a_dimension and not is_constant(given[0], 0) else None
    return None


def _may_be_a_dimension(reduction: str, node: ast.expr) -> bool:
    """`torch.max(a, b)` compares two tensors."""
    return reduction not in ("max", "min") or isinstance(node, ast.Constant | ast.UnaryOp)


def examples() -> Iterator[Example]:
    error = "The expanded size of the tensor (3) must match the existing size (2)"
    yield fixed(
        "unit = x / x.norm(2, 1).expand_as(x)",
        "unit = x / x.norm(2, 1, keepdim=True).expand_as(x)",
        facts={RAISED: {"x.norm(2, 1).expand_as(x)": error}},
    )
    yield fixed(
        "top = x.max(1)[0]\na = top.expand_as(x)\nb = (y.sum(1) + 1).sqrt().expand_as(y)",
        "top = x.max(1, keepdim=True)[0]\na = top.expand_as(x)\nb = (y.sum(1, keepdim=True) + 1).sqrt().expand_as(y)",
        facts={RAISED: {"top.expand_as(x)": error}},
    )
    facts = {RAISED: {"mask.sum(1).unsqueeze(2)": "Dimension out of range"}}
    yield fixed("ends = mask.sum(1).unsqueeze(2)", "ends = mask.sum(1, keepdim=True).unsqueeze(2)", facts=facts)
    error = "output with shape [8, 1] doesn't match the broadcast shape [8, 8]"
    yield fixed("score += x.sum(1)", "score += x.sum(1, keepdim=True)", facts={RAISED: {"score += x.sum(1)": error}})
    yield fixed(
        "v, _ = q.max(1)\nboth = torch.cat((r, v), 1)\nv, _ = torch.max(both, 1)",
        "v, _ = q.max(1, keepdim=True)\nboth = torch.cat((r, v), 1)\nv, _ = torch.max(both, 1, keepdim=True)",
        facts={RAISED: {"torch.cat((r, v), 1)": _OF_A_JOIN}},
    )
    yield left_alone("both = torch.cat((r, q.sum(2)), 1)", facts={RAISED: {"torch.cat((r, q.sum(2)), 1)": _OF_A_JOIN}})
    source = "v = q.sum(1)\nv = v.unsqueeze(1)\nboth = torch.cat((r, v), 1)"
    yield left_alone(source, facts={RAISED: {"torch.cat((r, v), 1)": _OF_A_JOIN}})
    yield left_alone("degrees = edges.sum(1).expand_as(edges)")


RULE = Rule(
    id="kept-dimension",
    summary="A reduction that is expanded or joined along the dimension that it dropped, or added to a column",
    why="`sum`, `mean`, `norm`, `max` and their like kept the reduced dimension, and there was no broadcasting, so "
    "scripts expanded the result. The edit is made once a run has failed there.",
    changed_in="torch 0.2",
    effect="error",
    fix="needs-fact",
    screen=("expand", "cat", "squeeze", "transpose", "+=", "-=", "*=", "/="),
    find=find,
    examples=examples,
    relies_on=("ranks",),
)
