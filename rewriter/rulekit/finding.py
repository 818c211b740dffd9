"""Runs rules over one file."""

from __future__ import annotations

import re
from collections.abc import Iterable

from rewriter.rulekit.context import Context
from rewriter.rulekit.guards import is_compatibility_branch
from rewriter.rulekit.rule import Finding, Rule
from rewriter.rulekit.source_file import SourceFile

_SUPPRESSION = re.compile(r"#\s*gradmend:\s*ignore\b(?:\s*\[([^\]]*)\])?")


def findings_in(file: SourceFile, context: Context, rules: Iterable[Rule]) -> list[Finding]:
    """In source order. Leaves out lines marked `# gradmend: ignore`, and branches meant for an old version."""
    found = []
    for rule in rules:
        if rule.screen and not any(word in file.text for word in rule.screen):
            continue
        for node, message, advice, edit, holds_for_any_data in rule.find(file, context):
            span = file.span(node)
            # A fallback is no defence against a silent change, and what a run saw did happen.
            was_seen = rule.fix == "needs-fact" and context.facts and context.reached(span) is not False
            if rule.effect != "silent" and not was_seen and is_compatibility_branch(file, node):
                continue
            last = span.line if hasattr(node, "orelse") or hasattr(node, "decorator_list") else span.end_line
            if not any(is_suppressed(rule.id, line) for line in file.lines[span.line - 1 : last]):
                relies_on = () if holds_for_any_data else rule.relies_on
                found.append(Finding(rule, span, message, advice, edit, context.reached(span), relies_on))
    return sorted(found, key=lambda finding: (finding.span, finding.rule.id))


def is_suppressed(rule_id: str, line: str) -> bool:
    match = _SUPPRESSION.search(line)
    return match is not None and (match[1] is None or rule_id in re.split(r"[\s,]+", match[1]))


def has_a_mark(line: str) -> bool:
    """For any rule."""
    return _SUPPRESSION.search(line) is not None
