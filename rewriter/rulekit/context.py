"""What a rule may know beyond the source: the torch that it was written for, and what a run saw."""

from __future__ import annotations

import ast
import re
from collections.abc import Collection, Iterable, Mapping
from types import MappingProxyType
from typing import Any, NamedTuple

from rewriter.rulekit.source_file import SourceFile
from rewriter.spans import Span

Version = tuple[int, int]
Facts = Mapping[str, Mapping[Span, Any]]  # by the fact's name, then by place; each value is JSON


class OldTorch(NamedTuple):
    """Bounds, since `torch>=1.0` or a tell-tale idiom gives only one end."""

    lowest: Version | None = None
    highest: Version | None = None
    evidence: str = ""  # where the bounds come from, such as "requirements.txt"
    is_before_2_0: bool = False  # no bound is known, but it runs a call that torch 2 has never had

    def at_most(self, major: int, minor: int) -> bool | None:
        """Whether the code was written for this version or an earlier one. None if the bounds do not say."""
        if self.highest is not None and self.highest <= (major, minor):
            return True
        if self.is_before_2_0 and (major, minor) >= (1, 13):
            return True
        if self.lowest is not None and self.lowest > (major, minor):
            return False
        return None

    def describe(self) -> str:
        lowest, highest = (bound and "{}.{}".format(*bound) for bound in (self.lowest, self.highest))
        if lowest and highest:
            version = lowest if lowest == highest else f"{lowest} to {highest}"
        elif lowest or highest:
            version = f"{lowest} or later" if lowest else f"{highest} or earlier"
        else:
            return f"an unknown version of torch ({self.evidence})" if self.evidence else "an unknown version of torch"
        return f"torch {version} (from {self.evidence})" if self.evidence else f"torch {version}"


UNKNOWN = OldTorch()
CURRENT = OldTorch(lowest=(2, 14))


def functions_in(files: Iterable[SourceFile]) -> frozenset[str]:
    """By their text, which is far quicker than a walk of each tree."""
    return frozenset(name for file in files for name in re.findall(r"def +(\w+)", file.text))


class Context(NamedTuple):
    old_torch: OldTorch = UNKNOWN
    facts: Facts = MappingProxyType({})
    lines_run: Mapping[str, Collection[int]] | None = None  # by path; None if nothing was run
    is_python2: bool = False  # the file was translated from Python 2
    functions: Collection[str] = ()  # the names that the project's files define

    def defines(self, file: SourceFile, name: str) -> bool:
        """Whether a method of this name may be the project's own."""
        return name in self.functions or any(each.name == name for each in file.nodes(ast.FunctionDef))

    def fact(self, name: str, file: SourceFile, node: ast.AST) -> Any:
        """What the run recorded under `name` while it executed the node, or None."""
        if not (places := self.facts.get(name)):
            return None
        return next((places[span] for span in file.running_spans(node) if span in places), None)

    def reached(self, span: Span) -> bool | None:
        """None if nothing was run."""
        if self.lines_run is None:
            return None
        lines = self.lines_run.get(span.path, ())
        return any(line in lines for line in range(span.line, span.end_line + 1))
