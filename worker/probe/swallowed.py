"""A script that wraps its training in `except Exception` seems to end well when it has died. This keeps its error."""

from __future__ import annotations

import ast
import builtins
import sys
from collections import Counter
from collections.abc import Callable

from .compiler import Compiler
from .marks import is_compiled_by_others

LINES_OF_AN_ENDING = 20  # a script that runs more new ones has gone on to other work

_TRIED = "__gradmend_tried__"
_SWALLOWED = "__gradmend_swallowed__"


class Swallowed(ast.NodeTransformer):
    def __init__(self, backwards: Callable[[], int], lines: Callable[[], int]) -> None:
        """Each counts what has run so far."""
        self._backwards, self._lines = backwards, lines
        self._blocks = 0
        self._entries: Counter[int] = Counter()
        self._began_at: dict[int, int] = {}
        self._error: BaseException | None = None
        self._lines_then = 0

    def install(self, compiler: Compiler) -> None:
        vars(builtins).update({_TRIED: self._on_entry, _SWALLOWED: self._on_error})
        compiler.add(lambda tree, _: self.visit(tree))

    def forget(self) -> None:
        """The script trains on."""
        self._error = None

    def last_error(self) -> BaseException | None:
        """For a script that ends by itself."""
        has_gone_on = not self._backwards() and self._lines() - self._lines_then > LINES_OF_AN_ENDING
        return None if has_gone_on else self._error

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        return node if is_compiled_by_others(node) else self.generic_visit(node)

    def visit_Try(self, node: ast.Try) -> ast.AST:
        self.generic_visit(node)
        for handler in filter(_swallows_everything, node.handlers):
            self._blocks += 1
            node.body.insert(0, _call(node, _TRIED, self._blocks))
            handler.body.insert(0, _call(handler, _SWALLOWED, self._blocks, _is_silent(handler)))
        return node

    def _on_entry(self, block: int) -> None:
        self._entries[block] += 1
        self._began_at[block] = self._backwards()

    def _on_error(self, block: int, is_silent: bool) -> None:
        error = sys.exc_info()[1]
        # One that is entered for each batch only skips that batch.
        if self._entries[block] > 1 or not isinstance(error, Exception) or isinstance(error, StopIteration):
            return
        held_training = self._backwards() > self._began_at[block]
        if held_training or not (self._backwards() or is_silent or isinstance(error, ImportError)):
            self._error, self._lines_then = error, self._lines()


def _swallows_everything(handler: ast.ExceptHandler) -> bool:
    caught = ast.walk(handler.type) if handler.type else ()
    is_broad = not handler.type or any(getattr(each, "id", "") in ("Exception", "BaseException") for each in caught)
    last = handler.body[-1]
    return is_broad and not (isinstance(last, ast.Raise) and last.exc is None)


def _is_silent(handler: ast.ExceptHandler) -> bool:
    return len(handler.body) == 1 and isinstance(handler.body[0], ast.Pass)


def _call(place: ast.AST, name: str, *values: int) -> ast.stmt:
    statement = ast.Expr(ast.Call(ast.Name(name, ast.Load()), [ast.Constant(each) for each in values], []))
    for node in ast.walk(statement):
        ast.copy_location(node, place)
    return statement
