"""Did the run meet the error that the user saw? If not, finding nothing proves nothing."""

from __future__ import annotations

import re
from pathlib import PurePosixPath

from rewriter.sources import Sources
from rewriter.survey import survey
from worker.checks.runs import Problem
from worker.engine.outcome import Outcome
from worker.report import ReasonCode

SUSPECTS_NAMED = 6
MESSAGE_COMPARED = 50

_FRAME = re.compile(r'File "([^"]+)", line (\d+)')
_SUSPICIONS = {
    "handler": "a handler that never ran, and would go on with old tensors",
    "backward": "a backward pass that never ran",
    "write": "an in-place write that never ran",
    "retain": "`retain_graph`",
}


def reproduced(traceback: str, outcome: Outcome) -> bool:
    """Whether a fault showed; and, if the traceback ends in this project, whether it showed at that line."""
    original = Sources(outcome.sources.root)
    if any(f"{ending.error}: {ending.message}"[:MESSAGE_COMPARED] in traceback for ending in outcome.errors_met):
        return True
    # What the source decides is mended before any run, so its error is never met.
    places = {step.before.locate(step.proposal.place, original)[:2] for step in outcome.steps if step.is_legacy}
    if "SyntaxError" in traceback and outcome.sources.changed:
        return True
    paths: set[str] = set()
    for sources, trace in outcome.sightings:
        paths |= set(trace.lines)
        sites = [hazard.needed for hazard in trace.hazards if not hazard.silent] + [r.written for r in trace.refusals]
        places |= {sources.locate(span, original)[:2] for site in sites for span in trace.innermost(site)}
    frames = [(path, int(line)) for file, line in _FRAME.findall(traceback) for path in paths if _is_same(file, path)]
    return frames[-1] in places if frames else any(trace.faulty for _, trace in outcome.sightings)


def shortfall(traceback: str | None, outcome: Outcome) -> Problem | None:
    if traceback is None or reproduced(traceback, outcome):
        return None
    found = "other faults, but not" if outcome.sources.changed else "no fault, and not"
    suspects = _suspects(outcome)
    named = f" Suspects: {'; '.join(suspects)}." if suspects else ""
    return Problem(
        ReasonCode.NOT_REPRODUCED,
        f"The runs showed {found} the error in your traceback, so it may come later or with other input.{named} "
        "Give the script the arguments with which it failed.",
    )


def _suspects(outcome: Outcome) -> list[str]:
    lines = outcome.lines_run()
    found = [each for path in lines for each in survey(outcome.sources, path) if each.kind in _SUSPICIONS]
    found = [each for each in found if each.kind == "retain" or each.line not in lines[each.path]]
    found.sort(key=lambda each: list(_SUSPICIONS).index(each.kind))
    return [f"{each.path}:{each.line} ({_SUSPICIONS[each.kind]})" for each in found[:SUSPECTS_NAMED]]


def _is_same(file: str, path: str) -> bool:
    theirs, ours = PurePosixPath(file.replace("\\", "/")).parts, PurePosixPath(path).parts
    return "site-packages" not in theirs and theirs[-len(ours) :] == ours
