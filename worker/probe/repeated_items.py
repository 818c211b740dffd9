"""Gives every update the same batch, where a loop of the script's own deals the batches and no loader does."""

from __future__ import annotations

import ast
import builtins
import copy
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import torch

from .tensors import Unwatched

_REPEATED = "gradmend_repeated"

Loop = tuple[str, int]  # its path and its line


class RepeatedItems:
    """The innermost `for` round a backward pass gets its second item again and again.

    The first is often the number 0, for which a script also evaluates and saves.
    """

    def __init__(self, backward_count: Callable[[], int]) -> None:
        self._backward_count = backward_count
        self._claimed = 0  # backward passes that some loop has been found to be the innermost for
        self._feeding: set[Loop] = set()
        self._kept: dict[Loop, object] = {}

    def change(self, tree: ast.Module, path: str) -> None:
        vars(builtins)[_REPEATED] = self._items
        for loop in [each for each in ast.walk(tree) if isinstance(each, ast.For)]:
            match loop.iter:
                case ast.Call(func=ast.Name(id="enumerate"), args=[items, *_]) as counting:
                    counting.args[0] = _through(path, loop.lineno, items)
                case items:
                    loop.iter = _through(path, loop.lineno, items)

    def _items(self, loop: Loop, items: Iterable[object]) -> Iterator[object]:
        for item in items:
            before = self._backward_count()
            if loop in self._feeding:
                with Unwatched():
                    item = _copied(self._kept.setdefault(loop, item))
            yield item
            if self._backward_count() > max(before, self._claimed):
                self._claimed = self._backward_count()
                self._feeding.add(loop)


def _through(path: str, line: int, items: ast.expr) -> ast.expr:
    loop = ast.Tuple([ast.Constant(path), ast.Constant(line)], ast.Load())
    call = ast.Call(ast.Name(_REPEATED, ast.Load()), [loop, items], [])
    return ast.fix_missing_locations(ast.copy_location(call, items))


def _copied(item: Any, is_outermost: bool = True) -> Any:
    """Scripts change labels in place. A deep copy would take in the dataset that a batch points to."""
    if isinstance(item, torch.Tensor):
        return item if item.requires_grad else item.clone()
    if type(item) in (list, tuple):
        return type(item)(_copied(part, False) for part in item)
    if type(item) is dict:
        return {key: _copied(part, False) for key, part in item.items()}
    if is_outermost and any(map(torch.is_tensor, getattr(item, "__dict__", {}).values())):
        vars(twin := copy.copy(item)).update(_copied(vars(item), False))
        return twin
    return item
