"""A rule, and what it finds."""

from __future__ import annotations

import ast
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Literal, NamedTuple

from rewriter.rulekit.context import Context, Version
from rewriter.rulekit.examples import Example
from rewriter.rulekit.source_file import SourceFile
from rewriter.spans import Span

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

Edit = Callable[["Editor"], object]

Effect = Literal[
    "error",  # current torch, numpy or Python refuses the code
    "silent",  # it runs, and computes something else
    "tidy",  # it still works: only `check --fix` edits it
    "suspect",  # it looks like an autograd hazard, which only a run can confirm
]
Fix = Literal[
    "safe",  # the source, with the old version where that matters, decides the edit
    "needs-fact",  # a run decides it
    "report",  # there is no mechanical repair
]
Turn = Literal[
    "first",  # until it is applied, other facts mislead: what it makes float again is integer meanwhile
    "usual",
    "last",  # a wrong stand-in raises the same error, as Gym's new interface does in old code
]
Evidence = Literal["values", "dtypes", "bytes", "pixels", "channels", "ranks"]


class Hit(NamedTuple):
    """What a rule's `find` yields. Without an edit it is only reported."""

    node: ast.AST
    message: str
    advice: str
    edit: Edit | None = None
    holds_for_any_data: bool = False  # the source bears out what the rule `relies_on`


class Rule(NamedTuple):
    id: str
    summary: str
    why: str
    changed_in: str  # such as "torch 1.7"
    effect: Effect
    fix: Fix
    screen: tuple[str, ...]  # a file that holds none of these strings is skipped; empty skips no file
    find: Callable[[SourceFile, Context], Iterable[Hit]]
    examples: Callable[[], Iterable[Example]]  # a function, so that `check` does not pay for them
    needs_known_age: bool = False  # nearly every script has it, so a mere guess at its age is no cause
    turn: Turn = "usual"
    relies_on: tuple[Evidence, ...] = ()  # where these were guessed, what a run shows may hold of the guess alone
    fails_only_on_a_gpu: bool = False
    is_gone_by_2_0: bool = False  # code that runs the old form has never worked on torch 2
    may_be_silent_up_to: Version | None = None  # in code for such a torch it need not raise its error

    @property
    def is_needed(self) -> bool:
        """Whether the script needs the edit, to run or to keep its results. `fix` applies no others."""
        return self.effect in ("error", "silent")


class Finding(NamedTuple):
    rule: Rule
    span: Span
    message: str
    advice: str
    edit: Edit | None
    reached: bool | None  # None if nothing was run
    relies_on: tuple[Evidence, ...] = ()
