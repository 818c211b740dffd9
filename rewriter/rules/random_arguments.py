"""What the `random` module used to take."""

from __future__ import annotations

import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rules._edits import cast
from rewriter.rules._evidence import RAISED, is_guarded, raised

_NO_SEQUENCE = re.compile(r"Population must be a sequence|'(set|o?dict_\w+)' object is not subscriptable")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("random.sample", "random.choice"):
        is_refused = _NO_SEQUENCE.search(str(context.fact(RAISED, file, call)))
        if call.args and is_refused and not is_guarded(file, call, "TypeError"):
            yield Hit(call, "`random` now draws only from a sequence.", "Make a list.", cast(call.args[0], "list"))
    for call in file.calls("random.seed"):
        if call.args and raised(context, file, call, "The only supported seed types"):
            message = "`random.seed` no longer takes the hash of any object."
            yield Hit(call, message, "Pass the hash.", cast(call.args[0], "hash"))


def examples() -> Iterator[Example]:
    call, error = "random.sample({7}, 1)", "Population must be a sequence"
    head = "import random\n"
    yield fixed(f"{head}few = {call}", f"{head}few = random.sample(list({{7}}), 1)", facts={RAISED: {call: error}})
    call, error = "random.seed(seeds[0])", "The only supported seed types are"
    yield fixed(head + call, head + "random.seed(hash(seeds[0]))", facts={RAISED: {call: error}})
    yield left_alone(f"{head}few = random.sample(names, 1)")


RULE = Rule(
    id="random-arguments",
    summary="`random.sample` of a set, `random.seed` of a NumPy integer",
    why="Each edit spells out what `random` used to do by itself.",
    changed_in="Python 3.11",
    effect="error",
    fix="needs-fact",
    screen=("random",),
    find=find,
    examples=examples,
)
