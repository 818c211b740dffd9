"""When the project was written, as far as that can be told, and what the rules find in it on that footing."""

from __future__ import annotations

import ast
import functools
import re
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

from rewriter.imports import imported_files
from rewriter.legacy_syntax import asks_for_python2, translate
from rewriter.old_version import old_torch
from rewriter.rulekit import Context, Finding, OldTorch, Rule, SourceFile, Version, functions_in
from rewriter.rulekit.finding import findings_in
from rewriter.rulekit.source_file import UNPARSABLE
from rewriter.rules import all_rules
from rewriter.sources import Sources
from rewriter.spans import Span
from rewriter.version_pins import names_only_python3, pinned
from worker.task_spec import TaskSpec
from worker.trace import Trace

LAST_OLD_TORCH = (1, 13)  # code for a later one counts as current
LAST_DATED_STYLE = (1, 5)  # an idiom that was out of date by then says that the code may be that old
TURNING_POINTS = ((0, 3), (1, 0), (1, 3), (1, 4), (1, 12))  # between them, these have every old behaviour


@dataclass(frozen=True)
class Era:
    torch: OldTorch
    paths: tuple[str, ...]  # the entry script, and what it imports
    sign_of_age: str | None = None
    is_dated: bool = False  # it had a sign of age before any edit
    is_python2: bool = False
    may_be_python2: bool = False
    may_predate_1_0: bool = False
    needs_python3: bool = False  # it has syntax that Python 2 could not read

    @property
    def is_old(self) -> bool:
        """Code with no pin and no sign of age counts as written for current torch."""
        before_2_0 = self.torch.at_most(*LAST_OLD_TORCH)
        return self.is_python2 or bool(before_2_0) or (before_2_0 is None and self.sign_of_age is not None)

    def after(self, rule: Rule) -> Era:
        """A modern author can make the same mistakes, so an edit is a sign of age and never a bound."""
        changed_in = _version_of(rule)
        return replace(
            self,
            sign_of_age=self.sign_of_age or f"it needs the rule {rule.id}",
            may_be_python2=self.may_be_python2 or rule.changed_in == "Python 3",
            may_predate_1_0=self.may_predate_1_0 or bool(changed_in and changed_in < (1, 0)),
        )

    def having_run_a_removed_call(self) -> Era:
        """One such call may be a modern slip, but hardly in code that shows its age otherwise."""
        is_open = self.torch.at_most(*LAST_OLD_TORCH) is None
        return replace(self, torch=self.torch._replace(is_before_2_0=True)) if self.is_dated and is_open else self

    def context(self, trace: Trace | None) -> Context:
        return Context(self.torch, _facts(trace) if trace else {}, lines_run(trace) if trace else None, self.is_python2)

    def guesses(self, trace: Trace) -> list[Context]:
        """A context for each version that the code may have been written for, oldest first."""
        lowest, highest = self.torch.lowest or (0, 0), self.torch.highest
        if highest is None and not self.may_predate_1_0:
            lowest = max(lowest, (1, 0))
        versions = {lowest, *TURNING_POINTS, highest or lowest}
        possible = sorted(each for each in versions if max(lowest, (0, 1)) <= each <= (highest or LAST_OLD_TORCH))
        known = self.context(trace)._replace(
            is_python2=self.is_python2 or (self.may_be_python2 and not self.needs_python3)
        )
        return [known._replace(old_torch=OldTorch(each, each)) for each in possible] or [known]

    def findings(self, sources: Sources, context: Context) -> list[Finding]:
        """Only of the rules that the script needs: `fix` does not tidy."""
        rules = [rule for rule in all_rules() if rule.is_needed]
        files = files_of(sources, dict.fromkeys((*self.paths, *(context.lines_run or ()))))
        context = context._replace(functions=functions_in(files))
        return [finding for file in files for finding in findings_in(file, context, rules)]


def era_of(sources: Sources, spec: TaskSpec) -> Era:
    """`sources` have had their syntax translated, and no other edit."""
    files = _imported(sources, spec.entry)
    saved = Sources(sources.root)
    translations = [each for path in sources.changed if (each := translate(saved.read(path) or b""))]
    # A file that asks for true division too says nothing of the others: it is often someone else's.
    futures = [{file.names.imported(alias) for alias in file.nodes(ast.alias)} for file in files]
    serves_python2 = any("__future__.print_function" in each and "__future__.division" not in each for each in futures)
    return Era(
        torch=old_torch(sources, files, spec.from_torch),
        paths=tuple(file.path for file in files),
        sign_of_age=(sign := _sign_of_age(sources, spec.entry, files)),
        is_dated=sign is not None,
        is_python2=any(each.is_python2 for each in translations) or asks_for_python2(saved.read(spec.entry) or b""),
        may_be_python2=serves_python2 and not names_only_python3(sources, spec.entry),
        needs_python3=any(file.nodes(ast.JoinedStr, ast.AnnAssign) for file in files),
    )


def files_of(sources: Sources, paths: Iterable[str]) -> list[SourceFile]:
    return [file for path in paths if (file := _parsed(path, sources.read(path) or b""))]


@functools.lru_cache(maxsize=256)
def _parsed(path: str, data: bytes) -> SourceFile | None:
    try:
        return SourceFile(path, data)
    except UNPARSABLE:
        return None


def _imported(sources: Sources, entry: str) -> list[SourceFile]:
    found: dict[str, SourceFile] = {}
    pending = [entry]
    while pending:
        for file in files_of(sources, {pending.pop()} - set(found)):
            found[file.path] = file
            pending += imported_files(sources, file.tree, file.path, entry)
    return list(found.values())


def _sign_of_age(sources: Sources, entry: str, files: list[SourceFile]) -> str | None:
    if (pin := pinned(sources, entry)) and pin.lowest and pin.lowest <= LAST_DATED_STYLE:
        return f"{pin.evidence} allows it"
    if any(b"async" in (Sources(sources.root).read(path) or b"") for path in sources.changed):
        return "it passes `async=`"
    dated = [r for r in all_rules() if r.effect == "tidy" and (_version_of(r) or LAST_OLD_TORCH) <= LAST_DATED_STYLE]
    for file in files:
        for node in (each for each in file.attributes("_grad") if isinstance(each.ctx, ast.Store)):
            return f"{file.path}:{node.lineno} sets `_grad`"
        for finding in findings_in(file, Context(), dated):
            return f"{file.path}:{finding.span.line} has an old idiom ({finding.rule.id})"
    return None


def _version_of(rule: Rule) -> Version | None:
    match = re.match(r"torch (\d+)\.(\d+)", rule.changed_in)
    return (int(match[1]), int(match[2])) if match else None


def lines_run(trace: Trace) -> dict[str, set[int]]:
    """With those of the script's own processes, as far as their facts and errors show them."""
    lines = {path: set(numbers) for path, numbers in trace.lines.items()}
    sites = [*(fact.site for fact in trace.facts), *([trace.ending.site] if trace.ending.kind == "error" else [])]
    for span in (span for site in sites for span in trace.innermost(site)):
        lines.setdefault(span.path, set()).add(span.line)
    return lines


def _facts(trace: Trace) -> dict[str, dict[Span, Any]]:
    facts: dict[str, dict[Span, Any]] = defaultdict(dict)
    for fact in trace.facts:
        for span in trace.innermost(fact.site):
            if fact.name == "raised":  # perhaps caught
                facts["raised"][span] = fact.detail
            else:
                facts[fact.name].setdefault(span, []).append(fact.detail)
    if trace.ending.kind == "error":
        for span in trace.ended_at:
            facts["raised"][span] = f"{trace.ending.error}: {trace.ending.message}"
    return dict(facts)
