r"""`re.split(r"(\W+)?", text)`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument
from rewriter.rules._edits import written_as

# One optional group of a repeated class, which has nothing else that can match the empty text.
_OPTIONAL_GROUP = re.compile(r"""(?P<kept>r?(?P<quote>['"])\((\\{1,2}[WSDwsd]|\[[^]{}]+\])\+\))\?(?P=quote)""")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("re.split"):
        pattern = argument(call, 0, "pattern")
        if isinstance(pattern, ast.Constant) and (found := _OPTIONAL_GROUP.fullmatch(file.code(pattern))):
            message = (
                "This pattern matches the empty text, so it now splits between all letters and gives `None` there."
            )
            yield Hit(call, message, "Drop the last `?`.", written_as(pattern, found["kept"] + found["quote"]))


def examples() -> Iterator[Example]:
    code = "import re\nwords = [each.strip() for each in re.split({}, 'Where is Mary?')]\nx = torch.zeros(len(words))"
    yield fixed(code.format(r"r'(\W+)?'"), code.format(r"r'(\W+)'"))
    yield fixed(code.format("'([ ?]+)?'"), code.format("'([ ?]+)'"))
    yield left_alone(code.format("'(,+)? '"))


RULE = Rule(
    id="empty-split",
    summary="`re.split` by an optional group",
    why="Python used to pass over empty matches. Many tokenizers of question-answering code count on that.",
    changed_in="Python 3.7",
    effect="error",
    fix="safe",
    screen=("split",),
    find=find,
    examples=examples,
)
