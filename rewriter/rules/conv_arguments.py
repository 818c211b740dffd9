"""What convolutions and their base class used to take."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, bound, called_name, is_constant, is_unpacking, keyword, variable
from rewriter.rules._edits import with_keyword, written_as
from rewriter.rules._evidence import seen

FACT = (
    "conv-rank"  # a 1D layer got a 2D kernel here; `named` if any of the project's code picks layers by these classes
)

_KINDS = [f"Conv{kind}{rank}d" for kind in ("", "Transpose") for rank in (1, 2, 3)]
_BASE = "torch.nn.modules.conv._ConvNd"
_STOCK = re.compile(r"torch\.nn\.(modules\.(conv\.)?)?Conv[123]d")
_OLD_BASE_PARAMETERS = (
    *("in_channels", "out_channels", "kernel_size", "stride", "padding", "dilation", "transposed", "output_padding"),
    *("groups", "bias"),
)


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for kind in _KINDS:
        for call in file.calls(f"torch.nn.{kind}"):
            yield from _of_layer(file, context, call, kind)
    for call, parent in file.method_calls("__init__"):
        is_of_base = called_name(parent) == "super" and _bases(file, call) == [_BASE]
        if is_of_base and len(bound(call, _OLD_BASE_PARAMETERS) or ()) == len(_OLD_BASE_PARAMETERS):
            edit = with_keyword(call, "padding_mode", file.quoted("zeros", call))
            yield Hit(call, "`_ConvNd` now needs a padding mode.", "Pass `padding_mode='zeros'`.", edit)
    defined = {each.name for each in file.nodes(ast.FunctionDef)}
    for call, layer in file.method_calls(*{"conv2d_forward", "_conv_forward"} - defined):
        bases = _bases(file, call)  # any other base, or a subclass of a plain module, may bring its own method
        is_stock = variable(layer) == "self" and bases and all(map(_STOCK.fullmatch, bases))
        if is_stock and len(call.args) == 2 and not call.keywords and not is_unpacking(call):
            edit = written_as(call, "self._conv_forward({0}, {1}, self.bias)", *call.args)
            yield Hit(call, "This method now takes the bias too.", "Call `_conv_forward(x, weight, bias)`.", edit)


def _bases(file: SourceFile, node: ast.AST) -> list[str]:
    owner = next((each for each in file.ancestors(node) if isinstance(each, ast.ClassDef)), None)
    return [file.resolve(base) or "" for base in owner.bases] if owner else []


def _of_layer(file: SourceFile, context: Context, call: ast.Call, kind: str) -> Iterator[Hit]:
    kernel = argument(call, 2, "kernel_size")
    if kind.endswith("1d") and isinstance(kernel, ast.Tuple | ast.List) and len(kernel.elts) == 2:
        new = kind.replace("1d", "2d")
        edit = written_as(call.func, f"<torch.nn.{new}>") if _can_change_class(file, context, call) else None
        yield Hit(call, f"`{kind}` with a kernel of two dimensions used to work as `{new}`.", f"Use `{new}`.", edit)
    places = {"stride": 3, "padding": 4, "dilation": 8 if "Transpose" in kind else 5}
    for value in (argument(call, position, name) for name, position in places.items()):
        if isinstance(value, ast.Constant) and isinstance(value.value, bool):
            meant = str(int(value.value))
            yield Hit(value, f"`{value.value}` used to count as {meant} here.", "Write that.", written_as(value, meant))
    if (mode := keyword(call, "padding_mode")) and is_constant(mode.value, "zero"):
        edit = written_as(mode.value, file.quoted("zeros", call))
        yield Hit(mode, "An unknown padding mode used to mean zeros.", "Write `'zeros'`.", edit)


def _can_change_class(file: SourceFile, context: Context, call: ast.Call) -> bool:
    """Not if code picks layers by their class, as initialisers do; nor with a sequence of one, which was repeated."""
    has_single = any(isinstance(each, ast.Tuple | ast.List) and len(each.elts) == 1 for each in ast.walk(call))
    return not has_single and seen(context, FACT, file, call) == {"unnamed"}


def examples() -> Iterator[Example]:
    call = "nn.Conv1d(2, 4, kernel_size=(1, 2), dilation=2)"
    yield fixed(f"gate = {call}", f"gate = {call.replace('1d', '2d')}", facts={FACT: {call: ["unnamed"]}})
    yield fixed("gate = nn.Conv2d(2, 4, 3, padding=True)", "gate = nn.Conv2d(2, 4, 3, padding=1)")
    code = "class Normed(nn.modules.conv._ConvNd):\n    def __init__(self, *k):\n        super().__init__({})"
    given = "2, 4, k, (1, 1), (0, 0), (1, 1), False, (0, 0), 1, True"
    yield fixed(code.format(given), code.format(f"{given}, padding_mode='zeros'"))
    code = "class Doubled(nn.Conv2d):\n    def forward(self, x):\n        return self.{}"
    yield fixed(code.format("conv2d_forward(x, 2 * w)"), code.format("_conv_forward(x, 2 * w, self.bias)"))
    yield reported(f"gate = {call}\nis_conv = isinstance(gate, nn.Conv2d)", facts={FACT: {call: ["named"]}})
    yield left_alone("gate = nn.Conv1d(2, 4, (3,), bias=True)")


RULE = Rule(
    id="conv-arguments",
    summary="`Conv1d` with a 2D kernel; `_ConvNd` without a padding mode",
    why="All convolutions shared one routine, which went by the shape of the weight and checked little. Their base "
    "class, which spectral-norm layers often extend, has since gained arguments. A layer's class is changed only where "
    "a run shows that no file picks layers by it, as initialisers do.",
    changed_in="torch 1.1 to 1.11",
    effect="error",
    fix="needs-fact",
    screen=("Conv",),
    find=find,
    examples=examples,
)
