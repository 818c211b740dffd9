"""Elements of a tensor in a set, or as keys that need not be there."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name
from rewriter.rulekit.rule import Edit
from rewriter.rules._edits import cast, written_as
from rewriter.rules._evidence import raised, seen

HASHED = "hashed-element"  # a tensor with no dimensions and no graph; the detail is `int` or `float`

_OF_ONE_KEY = ("get", "setdefault", "pop", "add", "discard", "remove")
_OF_MANY_KEYS = ("builtins.set", "builtins.frozenset", "collections.Counter")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    if (is_old := context.old_torch.at_most(0, 3)) is False or HASHED not in context.facts:
        return
    for node in file.nodes(ast.Call, ast.Subscript, ast.Compare, ast.Dict, ast.Set, ast.DictComp, ast.SetComp):
        if (kinds := seen(context, HASHED, file, node)) and not raised(context, file, node, "KeyError"):
            number = "float" if "float" in kinds else "int"
            yield Hit(
                node,
                "An element of a tensor used to be a Python number. It is now a tensor, and no two are the same key.",
                f"Take the number with `{number}()`.",
                _as_numbers(file, node, number) if is_old else None,
            )


def _as_numbers(file: SourceFile, node: ast.AST, number: str) -> Edit | None:
    match node:
        case ast.Call(args=[keys]) if file.resolve(node.func) in _OF_MANY_KEYS:
            return written_as(keys, f"<builtins.map>(<builtins.{number}>, {{0}})")
        case ast.Call(args=[key, *_]) if called_name(node) in _OF_ONE_KEY:
            pass
        case ast.Compare(left=key, ops=[ast.In() | ast.NotIn()]) | ast.Subscript(slice=key):
            pass
        case ast.DictComp(key=key) | ast.SetComp(elt=key):
            pass
        case _:
            return None
    return None if isinstance(key, ast.Tuple) else cast(key, number)


def examples() -> Iterator[Example]:
    for old, new in (
        ("weights.get(labels[0], 1)", "weights.get(int(labels[0]), 1)"),
        ("labels[0] in weights", "int(labels[0]) in weights"),
        ("set(labels)", "set(map(int, labels))"),
    ):
        yield fixed(f"found = {old}", f"found = {new}", torch=(0, 3), facts={HASHED: {old: ["int"]}})
    facts = {HASHED: {"set(labels)": ["int"]}}
    yield reported("found = set(labels)", facts=facts)
    yield left_alone("found = set(labels)", torch=(0, 4), facts=facts)


RULE = Rule(
    id="hashed-element",
    summary="A tensor's elements in a set, or as keys with a default",
    why="They were Python numbers. Tensors are told apart by identity, so a set keeps every one, `in` is false, and "
    "`get` gives its default.",
    changed_in="torch 0.4",
    effect="silent",
    fix="needs-fact",
    screen=(),
    find=find,
    examples=examples,
)
