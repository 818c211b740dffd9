"""Ends loops after a few updates, so that a short run gets to the phase of training that follows them."""

from __future__ import annotations

import ast
import builtins
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from .hooks import Note
from .hurrying import EARLY_UPDATES

_FIRST_ITEMS, _GOES_ON = "gradmend_first_items", "gradmend_goes_on"

Loop = tuple[str, int]  # its path and its line


class ShortPhases:
    def __init__(self, loops: list[list[Any]], clock: Callable[[], int], note: Note) -> None:
        self._loops, self._clock, self._note = {(path, line) for path, line in loops}, clock, note
        self._began_at: dict[Loop, int] = {}

    def change(self, tree: ast.Module, path: str) -> None:
        for node in ast.walk(tree) if self._loops else ():
            if isinstance(node, ast.For | ast.While) and (path, line := node.lineno) in self._loops:
                vars(builtins).update({_FIRST_ITEMS: self._first_items, _GOES_ON: self._goes_on})
                if isinstance(node, ast.For):
                    node.iter = _through(_FIRST_ITEMS, path, line, node.iter)
                else:
                    node.test = _through(_GOES_ON, path, line, node.test)

    def _first_items(self, path: str, line: int, items: Iterable[Any]) -> Iterator[Any]:
        began_at = self._clock()
        for item in items:
            yield item
            if self._is_over((path, line), began_at):
                return

    def _goes_on(self, path: str, line: int, test: object) -> bool:
        if test and not self._is_over((path, line), self._began_at.setdefault((path, line), self._clock())):
            return True
        self._began_at.pop((path, line), None)
        return False

    def _is_over(self, loop: Loop, began_at: int) -> bool:
        if is_over := self._clock() >= began_at + EARLY_UPDATES:
            text = f"Loops in {loop[0]} were ended after {EARLY_UPDATES} updates, to reach a later phase of training."
            self._note(f"phase:{loop[0]}", text)
        return is_over


def _through(function: str, path: str, line: int, node: ast.expr) -> ast.expr:
    call = ast.Call(ast.Name(function, ast.Load()), [ast.Constant(path), ast.Constant(line), node], [])
    return ast.fix_missing_locations(ast.copy_location(call, node))
