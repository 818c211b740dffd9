"""Makes the edits of many findings in one file, from one parse. This is where libcst gets imported."""

from __future__ import annotations

import ast
import warnings
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import libcst as cst

from rewriter.document import Document, Spot, open_document
from rewriter.draft import Draft, Proposal
from rewriter.importing import add_import
from rewriter.rulekit.context import Context
from rewriter.rulekit.editor import Editor
from rewriter.rulekit.finding import findings_in
from rewriter.rulekit.rule import Finding, Rule
from rewriter.rulekit.source_file import UNPARSABLE, SourceFile
from rewriter.rulekit.twins import CannotEdit, Twins
from rewriter.sources import Sources

MOST_PASSES = 8


class Applied(NamedTuple):
    data: bytes
    made: list[Finding]
    waiting: list[Finding]  # they overlap an edit that was made: find them again in `data`
    dropped: list[tuple[Finding, str]]  # each with why

    def proposals(self) -> list[Proposal]:
        """One for each edit made. Every place is in the file as it was, and every `files` is the final result."""
        return [Proposal(each.rule.id, each.span, each.message, {each.span.path: self.data}) for each in self.made]


def apply_edits(file: SourceFile, findings: Iterable[Finding]) -> Applied:
    """One pass. An edit after which the file would not compile is dropped."""
    wanted = [finding for finding in findings if finding.edit]
    document = open_document(Sources(Path(), {file.path: file.data}), file.path) if wanted else None
    if document is None:
        return Applied(file.data, [], [], [(finding, "libcst cannot read the file") for finding in wanted])
    twins = Twins(file, document)
    chosen: list[tuple[Finding, Editor]] = []
    waiting, dropped = [], []
    for finding in wanted:
        assert finding.edit
        try:
            finding.edit(editor := Editor(file, document, twins))
        except CannotEdit as refusal:
            dropped.append((finding, str(refusal)))
            continue
        if any(_loses(document, editor, other) or _loses(document, other, editor) for _, other in chosen):
            waiting.append(finding)
        else:
            chosen.append((finding, editor))
    data = _render(file, twins, document, [finding for finding, _ in chosen])
    if data is not None:
        return Applied(data, [finding for finding, _ in chosen], waiting, dropped)
    made: list[Finding] = []
    data = file.data
    for finding, _ in chosen:
        if (attempt := _render(file, twins, document, [*made, finding])) is None:
            dropped.append((finding, "the edit would break the syntax"))
        else:
            made, data = [*made, finding], attempt
    return Applied(data, made, waiting, dropped)


def apply_rules(file: SourceFile, context: Context, rules: Sequence[Rule]) -> tuple[SourceFile, list[Finding]]:
    """Passes until nothing changes. Returns the result and the edits made, each placed in the text of its pass.

    Facts and reached lines hold for the first text only, so the later passes go without them.
    """
    made: list[Finding] = []
    for _ in range(MOST_PASSES):
        applied = apply_edits(file, findings_in(file, context, rules))
        if applied.data == file.data:
            break
        made += applied.made
        file, context = SourceFile(file.path, applied.data), context._replace(facts={}, lines_run=None)
    return file, made


def _loses(document: Document, editor: Editor, other: Editor) -> bool:
    """Whether `editor` rebuilds a node in a way that would throw away a change of `other`."""
    return any(
        document.contains(whole, node) and not any(document.contains(part, node) for part in kept)
        for whole, kept in editor.rebuilt
        for node in other.touched
    )


def _render(file: SourceFile, twins: Twins, document: Document, findings: list[Finding]) -> bytes | None:
    if not findings:
        return file.data
    editors = [Editor(file, document, twins) for _ in findings]  # fresh ones: an editor's steps keep state
    for finding, editor in zip(findings, editors, strict=True):
        assert finding.edit
        finding.edit(editor)
    draft, module = Draft(), Spot(document, document.module)
    try:
        for package in sorted({package for editor in editors for package in editor.imports}):
            add_import(package, module, draft)
        for _, step in sorted((step for editor in editors for step in editor.steps()), key=lambda step: step[0]):
            step(draft)
        data = draft.propose("", module, "").files.get(file.path, file.data)
    except (cst.CSTValidationError, cst.ParserSyntaxError, CannotEdit, RecursionError, UnicodeError):
        return None
    return data if _compiles(data) or (not _compiles(file.data) and _compiles(data, ast.PyCF_ONLY_AST)) else None


def _compiles(data: bytes, flags: int = 0) -> bool:
    try:
        with warnings.catch_warnings(action="ignore"):
            compile(data, "<edited>", "exec", flags, dont_inherit=True)
    except UNPARSABLE:
        return False
    return True
