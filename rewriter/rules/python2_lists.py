"""`range`, `map`, `zip` and `keys()` used as lists."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterable, Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._evidence import RAISED, is_guarded, sources_of

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_ERROR = re.compile(r"^(?:Type|Attribute)Error: .*?'(?:o?dict_)?((?i:range|map|zip|filter|keys|values|items))(View)?'")
_READERS = ("list", "tuple", "set", "dict", "sorted", "enumerate", "sum", "min", "max", "zip")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    found: dict[ast.Call, None] = {}
    for node in file.nodes(ast.expr, ast.Delete) if RAISED in context.facts else ():
        if not (error := _ERROR.search(str(context.fact(RAISED, file, node)))) or is_guarded(
            file, node, "TypeError", "AttributeError"
        ):
            continue
        # Its source may lie behind an attribute or a call. A list is right for each such call, as it was then.
        near, anywhere = (
            _kept(file, each, error[1].lower()) for each in (sources_of(file, node), file.nodes(ast.Call))
        )
        found.update(dict.fromkeys(near or (anywhere if context.is_python2 else ())))
    for call in found:
        yield Hit(call, f"`{called_name(call)}` no longer gives a list.", "Use `list(...)`.", partial(_edit, call))


def _kept(file: SourceFile, nodes: Iterable[ast.AST], name: str) -> list[ast.Call]:
    """The calls of that name whose result is more than looped over."""
    calls = [each for each in nodes if isinstance(each, ast.Call) and called_name(each) == name]
    is_view = name in ("keys", "values", "items")
    return [
        call
        for call in calls
        if (not call.args if is_view else file.resolve(call.func) == f"builtins.{name}")
        and not isinstance(parent := file.parent(call), ast.For | ast.comprehension)
        and not (parent and called_name(parent) in _READERS)
    ]


def _edit(call: ast.Call, editor: Editor) -> None:
    editor.replace(call, f"{editor.name('builtins.list', call)}({{0}})", call)


def examples() -> Iterator[Example]:
    yield fixed(
        "order = range(9)\nshuffle(order)",
        "order = list(range(9))\nshuffle(order)",
        facts={RAISED: {"shuffle(order)": "TypeError: 'range' object does not support item assignment"}},
    )
    yield fixed(
        "first = table.keys()[0]",
        "first = list(table.keys())[0]",
        facts={RAISED: {"table.keys()[0]": "TypeError: 'dict_keys' object is not subscriptable"}},
    )
    yield fixed(
        "first = archive.items()[0]",
        "first = list(archive.items())[0]",
        facts={RAISED: {"archive.items()[0]": "TypeError: 'ItemsView' object is not subscriptable"}},
    )
    yield left_alone("order = range(9)")


RULE = Rule(
    id="python2-lists",
    summary="`range`, `map`, `zip` or `keys()` used as a list",
    why="Python 2 gave lists, as did an old NumPy's archives. A run shows where the script needs one.",
    changed_in="Python 3",
    effect="error",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
