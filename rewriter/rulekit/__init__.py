"""What a rule is written with. Importing this does not import libcst, which only an applied edit needs."""

from rewriter.rulekit.context import CURRENT, UNKNOWN, Context, OldTorch, Version, functions_in
from rewriter.rulekit.examples import Example, fixed, left_alone, reported
from rewriter.rulekit.rule import Edit, Finding, Hit, Rule
from rewriter.rulekit.source_file import SourceFile

__all__ = [
    "CURRENT",
    "UNKNOWN",
    "Context",
    "Edit",
    "Example",
    "Finding",
    "Hit",
    "OldTorch",
    "Rule",
    "SourceFile",
    "Version",
    "fixed",
    "functions_in",
    "left_alone",
    "reported",
]
