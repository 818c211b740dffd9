"""Legacy edits that were right for what a run had shown, and may not be for all that their line does."""

from __future__ import annotations

from collections.abc import Iterator

from rewriter.rulekit.callers import unreached_calls
from rewriter.rules import all_rules
from rewriter.sources import Sources
from rewriter.spans import Span
from worker.checks.explain import listed
from worker.checks.runs import Problem
from worker.engine.era import files_of
from worker.engine.outcome import Outcome
from worker.report import ReasonCode
from worker.trace import Trace

_ROUNDS_FLOATS = (
    "rounded-floats",
    "divides both integers, whose quotient used to be rounded, and floats. "
    "The candidate rounds both: tell the two cases apart by hand.",
)
# By rule: the fact that shows its edit to be wrong, and what to say.
_SIGNS = {
    "integer-division": _ROUNDS_FLOATS,
    "python2-division": _ROUNDS_FLOATS,
    "strided-view": (
        "reshaped-copy-differs",
        "took a view, and the script counts on writes reaching both tensors. The candidate's `.reshape` copies: "
        "keep `.view`, and add `.contiguous()` where the tensor is made.",
    ),
    "old-solve": (
        "solved-for-vectors",
        "solved a batch of systems for one matrix, which `torch.linalg.solve` takes for a batch of vectors. "
        "Give that matrix a first axis of length 1.",
    ),
}


def problem(outcome: Outcome, trace: Trace) -> Problem | None:
    """`trace` is of the edited script."""
    shown = {(fact.name, *span[:2]) for fact in trace.facts for span in trace.innermost(fact.site)}
    for step in outcome.steps:
        if sign := _SIGNS.get(step.proposal.rule):
            place = step.before.locate(step.proposal.place, outcome.sources)
            if (sign[0], *place[:2]) in shown:
                return Problem(ReasonCode.OLD_TORCH_UNCHECKED, f"{as_saved(place, outcome.sources)} {sign[1]}")
    return None


def caveats(outcome: Outcome, trace: Trace) -> Iterator[str]:
    sources = outcome.sources
    from_runs = {rule.id for rule in all_rules() if rule.fix == "needs-fact"}
    for step in (each for each in outcome.steps if each.proposal.rule in from_runs):
        place = step.before.locate(step.proposal.place, sources)
        # `reshape` takes any tensor: only a caller that gets its result can write to it in vain.
        if step.proposal.rule != "strided-view" or "return" in sources.line(place.path, place.line).split():
            yield from _for_unreached_calls(sources, place, trace)


def _for_unreached_calls(sources: Sources, place: Span, trace: Trace) -> Iterator[str]:
    if calls := unreached_calls(files_of(sources, trace.lines), place, trace.lines):
        yield (
            f"The edit at {as_saved(place, sources)} suits the arguments that the runs gave its function. "
            f"It may not suit those of {listed([as_saved(each, sources) for each in calls])}, which never ran."
        )


def as_saved(span: Span, sources: Sources) -> str:
    """The place in the user's own file."""
    return f"{span.path}:{sources.locate(span, Sources(sources.root)).line}"
