"""Python 2's `next` and `__nonzero__` methods, and sorting by `cmp`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import keyword
from rewriter.rules._edits import renamed_argument, together, written_as
from rewriter.rules._evidence import RAISED, errors_raised, raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_NO_ITERATOR = re.compile(r"non-iterator of type '(\w+)'|'(\w+)' object is not an iterator")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    errors = (_NO_ITERATOR.search(error) for error in errors_raised(context))
    refused = {error[1] or error[2] for error in errors if error}
    for kind in file.nodes(ast.ClassDef):
        methods = {each.name: each for each in kind.body if isinstance(each, ast.FunctionDef)}
        if kind.name in refused and "next" in methods and "__next__" not in file.code(kind):
            edit = partial(_add_alias, methods["next"], "__next__")
            yield Hit(methods["next"], "Python 3 calls `__next__`.", "Add `__next__ = next`.", edit)
        if context.is_python2 and (truth := methods.get("__nonzero__")) and "__bool__" not in file.code(kind):
            edit = partial(_add_alias, truth, "__bool__")
            yield Hit(truth, "Python 3 calls `__bool__`.", "Add `__bool__ = __nonzero__`.", edit)
    # In Python 3 code, a `sort` that takes `cmp` is some other class's.
    sorts = [
        call for call, _ in file.method_calls("sort") if context.is_python2 or raised(context, file, call, "'cmp'")
    ]
    for call in [*file.calls("builtins.sorted"), *sorts]:
        if order := keyword(call, "cmp"):
            edit_order = together(
                renamed_argument(order, "key"), written_as(order.value, "<functools.cmp_to_key>({0})")
            )
            advice = "Use `key=functools.cmp_to_key(...)`."
            yield Hit(order, "Python 3 sorts only by a key.", advice, None if keyword(call, "key") else edit_order)


def _add_alias(method: ast.FunctionDef, name: str, editor: Editor) -> None:
    editor.insert_after(method, f"{name} = {method.name}")


def examples() -> Iterator[Example]:
    code = "class Rows:\n    def next(self):\n        return 1\n{}first = next(Rows())"
    facts = {RAISED: {"next(Rows())": "TypeError: 'Rows' object is not an iterator"}}
    yield fixed(code.format(""), code.format("    __next__ = next\n"), facts=facts)
    yield fixed(
        "import functools\nrows.sort(cmp=by_age)",
        "import functools\nrows.sort(key=functools.cmp_to_key(by_age))",
        python2=True,
    )
    switch = "class Switch:\n    def __nonzero__(self):\n        return False\n{}is_on = bool(Switch())"
    yield fixed(switch.format(""), switch.format("    __bool__ = __nonzero__\n"), python2=True)
    yield left_alone(code.format(""))


RULE = Rule(
    id="python2-protocols",
    summary="An iterator with only `next`; `__nonzero__`; `sort(cmp=)`",
    why="Python 3 renamed the two methods, and dropped `cmp`. Without `__bool__`, every object is true.",
    changed_in="Python 3",
    effect="error",
    fix="needs-fact",
    screen=("def next", "__nonzero__", "cmp"),
    find=find,
    examples=examples,
)
