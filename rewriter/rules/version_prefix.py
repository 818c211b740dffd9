"""`float(torchvision.__version__[:3]) < 0.7`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor


def find(file: SourceFile, _context: Context) -> Iterator[Hit]:
    for version in (each for each in file.attributes("__version__") if file.resolve(each) == "torchvision.__version__"):
        prefix = file.parent(version)
        if not (isinstance(prefix, ast.Subscript) and ast.unparse(prefix.slice) in (":3", "0:3")):
            continue
        match file.parent(file.parent(prefix) or prefix):
            case ast.Compare(ast.Call(ast.Name("float")) as number, [_], [ast.Constant(float()) as bound]):
                if minor := re.fullmatch(r"0\.(\d)", file.code(bound)):
                    yield Hit(
                        number,
                        "The first three characters of `0.10` and later versions read as an older one.",
                        "Compare the version's numbers.",
                        partial(_edit, number, version, bound, minor[1]),
                    )


def _edit(number: ast.Call, version: ast.expr, bound: ast.expr, minor: str, editor: Editor) -> None:
    editor.replace(number, '[int(part) for part in {0}.split(".")[:2]]', version)
    editor.replace(bound, f"[0, {minor}]")


def examples() -> Iterator[Example]:
    yield fixed(
        "import torchvision\n\nif float(torchvision.__version__[:3]) < 0.7:\n    print('old')",
        'import torchvision\n\nif [int(part) for part in torchvision.__version__.split(".")[:2]] < [0, 7]:\n'
        "    print('old')",
    )
    yield left_alone("is_old = float(torch.__version__[:3]) < 1.5")


RULE = Rule(
    id="version-prefix",
    summary="The first three characters of `torchvision.__version__`, as a number",
    why="Version 0.20 reads as 0.2, so the script takes the branch that was meant for a very old torchvision.",
    changed_in="torchvision 0.10",
    effect="error",
    fix="safe",
    screen=("__version__",),
    find=find,
    examples=examples,
)
