"""A running job's progress, from its events."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from service.web.view.charts import Chart, Point, line_chart
from worker.task_spec import Progress, Stage

STAGES: dict[Stage, str] = {"start": "Start", "trace": "Trace", "repair": "Repair", "verify": "Verify"}
_RUNS_SHOWN = 4


@dataclass(frozen=True)
class Live:
    stage: Stage | None
    message: str
    charts: list[Chart]  # the newest run first
    steps: list[str]


def live_of(events: Iterable[Progress]) -> Live:
    stage: Stage | None = None
    steps: list[str] = []
    runs: list[tuple[str, list[Point]]] = []
    for event in events:
        stage = event.stage
        if steps[-1:] != [event.message]:
            steps.append(event.message)
        if event.updates is None or event.loss is None:
            continue
        # One step may run the script several times, and each run counts its updates from the start.
        if not runs or runs[-1][0] != event.message or event.updates < runs[-1][1][-1][0]:
            runs.append((event.message, []))
        runs[-1][1].append((event.updates, event.loss))
    curves = [run for run in reversed(runs) if len(run[1]) > 1][:_RUNS_SHOWN]
    charts = [chart for title, points in curves if (chart := line_chart(title, "Update", points))]
    return Live(stage, steps[-1] if steps else "", charts, steps)
