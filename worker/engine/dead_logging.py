"""A logging call that reads a value which the script no longer makes. It fails late, where authors seldom look again.

This is the one bug of a script's own that is repaired, since the run can show that training does not depend on it.
"""

from __future__ import annotations

import ast

from rewriter.repairs import drop_log_entries
from rewriter.sources import Sources
from rewriter.spans import Span
from worker.engine.era import files_of
from worker.engine.outcome import Step
from worker.engine.runner import Runner
from worker.trace import Trace


def repair(runner: Runner, sources: Sources, trace: Trace) -> Step | None:
    ending = trace.ending
    if ending.error != "KeyError" or not trace.clock or not (stack := trace.stack(ending.site)):
        return None
    if (found := drop_log_entries.propose(sources, stack[-1], ending.keys)) is None:
        return None
    # Keys that come from data could be missing only from the stand-in; a name used elsewhere could be read back.
    elsewhere = _names_outside(sources, trace, found.statement)
    if found.names & elsewhere or not set(ending.keys[found.holder]) <= elsewhere:
        return None
    step = Step(found.proposal, sources)
    runner.announce("repair", f"Trying {found.proposal.rule} at {trace.where(ending.site)}")
    after = runner.run(step.after, runner.plan(updates=trace.clock + 1))

    def is_within(site: int) -> bool:
        places = (step.after.locate(span, sources) for span in after.stack(site) if span.path == found.statement.path)
        return any(found.statement.line <= place.line <= found.statement.end_line for place in places)

    trains = any(map(is_within, {*(site for site, _ in after.losses), *(update.site for update in after.updates)}))
    return step if any(map(is_within, after.logged)) and not trains else None


def _names_outside(sources: Sources, trace: Trace, statement: Span) -> set[str]:
    """Every string, keyword and parameter in the code that ran."""
    names = set()
    for file in files_of(sources, trace.lines):
        for node in ast.walk(file.tree):
            name = node.value if isinstance(node, ast.Constant) else getattr(node, "arg", None)
            line = getattr(node, "lineno", 0)
            if isinstance(name, str) and not (
                file.path == statement.path and statement.line <= line <= statement.end_line
            ):
                names.add(name)
    return names
