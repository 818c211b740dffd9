"""Command-line options that switch on code which has a stake in an edit, and values that would do so."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator, Mapping, Sequence, Set

from rewriter.rulekit.calls import called_name
from rewriter.rulekit.source_file import SourceFile

Arguments = tuple[str, ...]

_OF_TRAINING = {"parameters", "backward", "step", "grad", "zero_grad"}
_CELLS = {"GRU": "LSTM", "LSTM": "GRU"}  # one has a tensor as its state, and the other a pair
_COMMON = {"self", "torch", "for", "in", "if", "else", "is", "not", "None", "True", "False", "list", "with", "range"}


def words_of(code: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", re.sub(r"#.*", "", code))) - _COMMON


def near(files: Sequence[SourceFile], lines_run: Mapping[str, Set[int]], edited: Set[str]) -> list[Arguments]:
    """`edited` are the words of the changed lines. Those options come first whose code shares the most."""
    switched = [
        (test, words_of(ast.unparse(test)), code)
        for file in files
        for test, code in _switched(file, lines_run.get(file.path, set()))
    ]
    stakes: dict[Arguments, int] = {}
    for call in (call for file in files for call, _ in file.method_calls("add_argument")):
        flags = [str(each.value) for each in call.args if isinstance(each, ast.Constant)]
        if not (flag := next((each for each in flags if each.startswith("--")), None)):
            continue
        options = {each.arg: _literal(each.value) for each in call.keywords}
        name = options.get("dest") or flag[2:].replace("-", "_")
        for test, tested, code in (each for each in switched if name in each[1]):
            words = words_of(code) - tested
            if stake := 2 * len(words & edited) + len(words & _OF_TRAINING) + (options.get("default") in _CELLS):
                for values in _other_values(options, test):
                    stakes[flag, *values] = max(stake, stakes.get((flag, *values), 0))
    return sorted(stakes, key=lambda each: -stakes[each])


def _switched(file: SourceFile, ran: Set[int]) -> Iterator[tuple[ast.expr, str]]:
    """What decides, and the code that it decides on."""
    for fork in file.nodes(ast.If):
        if fork.lineno in ran or isinstance(file.parent(fork), ast.If):  # an `elif` is not always asked
            yield fork.test, ast.unparse(fork)
    for choice in file.nodes(ast.IfExp):
        yield choice.test, ast.unparse(file.statement(choice))
    for loop in file.nodes(ast.For):
        yield loop.iter, ast.unparse(loop)
    for call in (each for each in file.nodes(ast.Call) if called_name(each) == "getattr"):
        yield call, ""


def _other_values(options: Mapping[str | None, object], test: ast.expr) -> Iterator[Arguments]:
    default, choices = options.get("default"), options.get("choices")
    if options.get("action") in ("store_true", "store_false"):
        yield ()
    elif isinstance(default, str):
        named = [node.value for node in ast.walk(test) if isinstance(node, ast.Constant) and type(node.value) is str]
        values = [*named, *(choices if isinstance(choices, tuple) else ()), _CELLS.get(default, default)]
        yield from ((str(each),) for each in dict.fromkeys(values) if each != default)
    elif default is False:
        yield ("1",)
    elif type(default) is int and default in (0, 1):
        yield (str(default + 1),)
    elif type(default) is float:
        yield ("0" if default else "0.5",)


def _literal(node: ast.expr) -> object:
    if isinstance(node, ast.List | ast.Tuple):
        return tuple(map(_literal, node.elts))
    return node.value if isinstance(node, ast.Constant) else None
