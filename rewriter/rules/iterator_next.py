"""`batches.next()`."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._evidence import (
    RAISED,
    raised,
)

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ITERATORS = ("builtins.iter", "builtins.enumerate", "builtins.zip", "itertools.cycle", "itertools.chain")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call, iterator in file.method_calls("next"):
        has_raised = raised(context, file, call.func, "has no attribute 'next'")
        if not call.args and not call.keywords and (has_raised or _is_iterator(file, iterator)):
            yield Hit(
                call, "Iterators no longer have a `next` method.", "Use `next(...)`.", partial(_edit, call, iterator)
            )


def _is_iterator(file: SourceFile, node: ast.expr) -> bool:
    if any(each.name == "next" for each in file.nodes(ast.FunctionDef)):
        return False  # `iter` may return an object of that class
    bindings = file.names.bindings(node.id, node) if isinstance(node, ast.Name) else ()
    values = [file.names.assigned(binding) for binding in bindings] or [node]
    calls = [value for value in values if isinstance(value, ast.Call)]
    return calls == values and all(
        file.resolve(call.func) in _ITERATORS or called_name(call) == "__iter__" for call in calls
    )


def _edit(call: ast.Call, iterator: ast.expr, editor: Editor) -> None:
    editor.replace(call, f"{editor.name('builtins.next', call)}({{0}})", iterator)


def examples() -> Iterator[Example]:
    start = "batches = iter(torch.utils.data.DataLoader(torch.arange(4), batch_size=2))\n"
    yield fixed(start + "first = batches.next()", start + "first = next(batches)")
    yield fixed(
        "first = self.batches.next()",
        "first = next(self.batches)",
        facts={RAISED: {"self.batches.next": "object has no attribute 'next'"}},
    )
    yield fixed(start + "first = batches.__iter__().next()", start + "first = next(batches.__iter__())")
    yield fixed("pairs = enumerate([5])\nfirst = pairs.next()", "pairs = enumerate([5])\nfirst = next(pairs)")
    yield left_alone("images, labels = prefetcher.next()")


RULE = Rule(
    id="iterator-next",
    summary="`.next()` on an iterator",
    why="A data loader's iterator kept Python 2's `next` method up to torch 1.12. A class that defines its own "
    "`next`, as prefetchers do, is left alone.",
    changed_in="torch 1.13",
    effect="error",
    fix="needs-fact",
    screen=(".next",),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
