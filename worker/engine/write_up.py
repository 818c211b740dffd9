"""Turns an outcome into the report. Every place in it is in the user's files as they gave them."""

from __future__ import annotations

import math
from collections.abc import Iterator

from rewriter.diffs import make_diff
from rewriter.sources import Sources
from rewriter.spans import Span
from worker.checks.agreement import by_module
from worker.engine import notes, old_torch
from worker.engine.hazards import hazards_of, place_of
from worker.engine.outcome import Outcome
from worker.report import Attempt, Edit, Hazard, LossCurve, Report
from worker.stand_in_kinds import KINDS
from worker.task_spec import TaskSpec
from worker.trace import Trace

HAZARDS_LISTED = 100
CURVE_POINTS = 500
_SIGNS_OF_CUDA = (".cuda(", "'cuda", '"cuda')


def write_up(outcome: Outcome, original: Sources, spec: TaskSpec) -> Report:
    report = Report(verdict=outcome.verdict, entry=spec.entry, checks=outcome.checks, alternatives=outcome.alternatives)
    if outcome.problem:
        report.reason_code, report.reason = outcome.problem.code, outcome.problem.reason
    diff = make_diff(outcome.sources)
    if outcome.verdict == "verified":
        report.set_patch(diff)
    else:
        report.candidate = diff.decode(errors="replace")
    report.hazards = _hazards(outcome, original)
    report.edits = list(_own_edits(outcome, original) if spec.patch is None else _given_edits(outcome, original))
    report.attempts = [
        Attempt(rule=step.proposal.rule, place=place_of(step.proposal.place, step.before, original), outcome=objection)
        for step, objection in outcome.dropped
    ]
    matches = [outcome.match, *(step.match for step in outcome.steps)]
    report.agreement = by_module(each.comparison.errors for each in matches if each)
    report.notes = list(dict.fromkeys([*old_torch.notes(outcome), *notes.notes(outcome, original)]))
    report.caveats = [*outcome.caveats, *_caveats(outcome, report, original)]
    if last := outcome.plain or outcome.trace:
        report.losses = _curves(last, outcome.sources, original)
        report.substitutions = _substitutions(outcome)
        report.output = "" if last.ending.well and last.clock else (last.output + last.ending.traceback)[-4000:]
    return report


def _substitutions(outcome: Outcome) -> list[str]:
    traces = [trace for trace in (outcome.trace, outcome.plain) if trace]
    used = list({key: text for trace in traces for key, text in trace.stand_ins.items()}.values())
    return used + ["Data loaders ran with no worker processes."] * any(trace.had_workers for trace in traces)


def _hazards(outcome: Outcome, original: Sources) -> list[Hazard]:
    found: dict[object, Hazard] = {}
    for sources, trace in outcome.sightings:
        # A later trace shows the earlier hazards again, and an edit may have moved where they are saved.
        known = {(hazard.kind, _line(hazard, "written"), _line(hazard, "needed")) for hazard in found.values()}
        for hazard in hazards_of(trace, sources, original):
            key = (hazard.kind, _line(hazard, "written"), _line(hazard, "needed"))
            if key not in known:
                found.setdefault((key, _line(hazard, "saved")), hazard)
    return list(found.values())[:HAZARDS_LISTED]


def _line(hazard: Hazard, role: str) -> tuple[str, int] | None:
    place = getattr(hazard, role)
    return (place.path, place.line) if place else None


def _own_edits(outcome: Outcome, original: Sources) -> Iterator[Edit]:
    lines_run = outcome.lines_run()
    for step in outcome.steps:
        yield Edit(
            rule=step.proposal.rule,
            place=place_of(step.proposal.place, step.before, original),
            explanation=f"{step.proposal.explanation} {step.meaning}".strip(),
            fidelity=step.fidelity,
            reached=step.has_run(outcome.sources, lines_run),
        )


def _given_edits(outcome: Outcome, original: Sources) -> Iterator[Edit]:
    lines_run = outcome.lines_run()
    for path in outcome.sources.changed:
        for stretch in outcome.sources.new_lines(path, original):
            code = [line for line in stretch if outcome.sources.line(path, line).strip()[:1] not in ("", "#")]
            near = code or range(stretch.start - 2, stretch.stop + 2)  # a deletion runs if its neighbours do
            yield Edit(
                rule="given",
                place=place_of(Span(path, stretch.start, 0, stretch.start, 0), outcome.sources, original),
                explanation=outcome.meaning or "From the given patch.",
                fidelity="intended" if outcome.meaning else "exact",
                reached=any(line in lines_run.get(path, ()) for line in near),
            )


def _caveats(outcome: Outcome, report: Report, original: Sources) -> Iterator[str]:
    if outcome.plain is None:
        return
    if missed := [f"{edit.place.path}:{edit.place.line}" for edit in report.edits if not edit.reached]:
        yield f"The runs never reached the edits at {', '.join(missed)}, so the checks say nothing about them."
    if outcome.modernised or any(step.is_legacy for step in outcome.steps):
        yield "Legacy edits are part of the reference: they rest on their rules' tests, not on this run."
    yield from notes.unreached(outcome, original)
    yield from notes.repeated_effects(outcome)
    yield from notes.growing_graphs(outcome)
    kinds = outcome.plain.stand_in_kinds
    yield from dict.fromkeys(kind.caveat for name, kind in KINDS.items() if name in kinds and kind.caveat)
    code = "\n".join(line for path in outcome.plain.lines for line in outcome.sources.lines(path))
    if outcome.plain.device == "cpu" and ("cuda" in kinds or any(sign in code for sign in _SIGNS_OF_CUDA)):
        yield "The script can use CUDA, and was run on the CPU."


def _curves(trace: Trace, sources: Sources, original: Sources) -> list[LossCurve]:
    series: dict[str, list[float | None]] = {}
    for site, value in trace.losses:
        label = trace.where(site)
        series.setdefault(label, []).append(value if math.isfinite(value) else None)
    places = {trace.where(site): trace.stack(site)[-1] for site, _ in trace.losses if trace.stack(site)}
    return [
        LossCurve(
            label=f"{places[label].path}:{sources.locate(places[label], original).line}" if label in places else label,
            values=values[:: (stride := math.ceil(len(values) / CURVE_POINTS))],
            stride=stride,
        )
        for label, values in series.items()
    ]
