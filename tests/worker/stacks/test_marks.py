"""Marked code must do what it did, and name the lines that a trace function would."""

import ast
import sys
from pathlib import Path

import pytest

from worker.probe.marks import CAUGHT, RAN, Marks

SAMPLE = '''\
"""Its docstring."""
from __future__ import annotations
import contextlib, dataclasses, enum

@dataclasses.dataclass
class Point:
    x: tuple[
        int(),
    ] = 1

class Colour(enum.Enum):
    RED = 1

def pick(flag):
    """Another."""
    return (
        len("taken")
        if flag
        else len("never")
    )

def numbers():
    yield from (
        abs(each)
        for each in [-1, 2]
    )

try:
    {}["missing"]
except KeyError:
    result = [pick(True), *numbers(), Point.__annotations__, list(Colour.__members__), pick.__doc__, __doc__]
except OSError:
    result = "never"
with contextlib.suppress(ZeroDivisionError):
    result += [1 / 0]
    result = "never"
match result:
    case []:
        result = "never"
    case _:
        result.append(
            0
            and "never"
        )
'''


def run(source, **names):
    exec(compile(source, "sample.py", "exec", dont_inherit=True), names := {"__name__": __name__, **names})
    return names["result"]


def test_the_result_is_the_same_and_lines_and_errors_are_seen():
    marks, tree, ran, caught = Marks(), ast.parse(SAMPLE), set(), []
    marks.add_to(tree, "sample.py")
    assert run(tree, **{RAN: ran.add, CAUGHT: lambda: caught.append(sys.exc_info()[0])}) == run(SAMPLE)
    assert caught == [KeyError, ZeroDivisionError]
    lines = {line for mark in ran for line in marks.lines[mark][1]}
    for number, text in enumerate(SAMPLE.splitlines(), 1):
        if "never" in text:
            assert number not in lines, text
        elif any(word in text for word in ("taken", "result", "abs(", "missing", "RED")):
            assert number in lines, text


@pytest.mark.parametrize("name", ["argparse", "inspect", "asyncio/tasks", "typing", "traceback"])
def test_varied_code_still_compiles(name):
    marks, tree = Marks(), ast.parse((Path(ast.__file__).parent / f"{name}.py").read_bytes())
    marks.add_to(tree, name)
    assert compile(tree, name, "exec", dont_inherit=True).co_consts[0] == ast.get_docstring(tree, clean=False)
    assert len(marks.lines) > 300
