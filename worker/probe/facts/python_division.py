"""Which `/` divides two Python or NumPy integers. No hook sees that, so the project's code is compiled with one."""

from __future__ import annotations

import ast
import builtins
import copy
from typing import Any

from ..compiler import Compiler
from .ledger import Ledger

_DIVIDE = "__gradmend_divide__"
_FLOOR = "__gradmend_floor_divide__"
_DIVISOR = "__gradmend_divisor__"


def install(ledger: Ledger, compiler: Compiler) -> None:
    def divisor_of(dividend: Any, divisor: Any) -> Any:
        ledger.note("python-division", _kind(dividend, divisor))
        return divisor

    def divide(dividend: Any, divisor: Any) -> Any:
        return dividend / divisor_of(dividend, divisor)

    def floor_divide(dividend: Any, divisor: Any) -> Any:
        if isinstance(dividend, float) or isinstance(divisor, float):
            ledger.note("rounded-floats")
        return dividend // divisor

    vars(builtins).update({_DIVIDE: divide, _FLOOR: floor_divide, _DIVISOR: divisor_of})
    compiler.add(lambda tree, _: ast.fix_missing_locations(_Watched().visit(tree)))


class _Watched(ast.NodeTransformer):
    """Each call takes the position of the division, so sites stay as they are."""

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        watcher = {ast.Div: _DIVIDE, ast.FloorDiv: _FLOOR}.get(type(node.op))
        return _call(watcher, node.left, node.right, node) if watcher else node

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.stmt:
        can_read_twice = not any(isinstance(each, ast.Call | ast.NamedExpr) for each in ast.walk(node.target))
        self.generic_visit(node)
        if isinstance(node.op, ast.Div) and can_read_twice:
            dividend = copy.deepcopy(node.target)
            dividend.ctx = ast.Load()
            node.value = _call(_DIVISOR, dividend, node.value, node)
        return node


def _call(name: str, left: ast.expr, right: ast.expr, place: ast.AST) -> ast.expr:
    return ast.copy_location(ast.Call(ast.Name(name, ast.Load()), [left, right], []), place)


def _kind(dividend: Any, divisor: Any) -> str:
    if not (_is_integer(dividend) and _is_integer(divisor)):
        return "floats"
    is_single = not (getattr(dividend, "ndim", 0) or getattr(divisor, "ndim", 0))
    return "share" if is_single and 0 <= dividend <= divisor else "integers"


def _is_integer(value: Any) -> bool:
    return isinstance(value, int) or getattr(getattr(value, "dtype", None), "kind", "") in ("i", "u", "b")
