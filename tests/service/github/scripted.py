"""An engine that runs nothing, and as `python -m` the `gradmend` command with it.

Each `h += 1` is a fault, in the entry and in files that it names after `# uses:`. `# hold:` names a file to wait for,
and `# report:` gives JSON that overrides the report's fields.
"""

import json
import re
import time
from contextlib import nullcontext
from pathlib import Path

from rewriter.diffs import make_diff
from rewriter.sources import Sources
from worker.report import Check, Edit, Hazard, Place, Report
from worker.task_spec import Cancelled, Progress

FAULT, REPAIR = "h += 1", "h = h + 1"
CAVEAT = "It ran on the CPU"


def script(*lines, hold=None, uses=None, **report):
    notes = {"hold": hold, "uses": uses, "report": report and json.dumps(report)}
    head = [f"# {name}: {value}" for name, value in notes.items() if value]
    return "\n".join(["import torch", *head, "h = torch.ones(1).exp()", *lines, "h.backward()", ""])


def scripted_engine(project, spec, *, on_progress, cancelled, **_):
    entry = next(word for word in spec.entry.split() if word.endswith(".py"))
    notes = dict(re.findall(r"^# (\w+): (.*?)\r?$", (project / entry).read_text("utf-8", "replace"), re.MULTILINE))
    on_progress(Progress(stage="trace", message="Tracing a short run"))
    while "hold" in notes and not Path(notes["hold"]).exists():
        if cancelled():
            Path(f"{notes['hold']}.stopped").touch()
            raise Cancelled
        time.sleep(0.02)

    report, changed = Report(verdict="clean", entry=spec.entry), {}
    for path in [entry, *notes.get("uses", "").split()]:
        source = (project / path).read_bytes()
        for number, line in enumerate(source.split(b"\n"), 1):
            if FAULT.encode() in line:
                changed[path] = source.replace(FAULT.encode(), REPAIR.encode())
                _add_fault(report, path, number)
    if changed:
        report.verdict, report.caveats = "verified", [CAVEAT]
        report.checks = [Check(name="gradients", status="passed", detail="They equal the reference")]
        report.set_patch(make_diff(Sources(project, changed)))
    return Report.model_validate(report.model_dump() | json.loads(notes.get("report", "{}")))


def _add_fault(report, path, line):
    saved, written, needed = (
        Place(path=path, line=each, column=1, end_line=each, end_column=7) for each in (line - 1, line, line + 1)
    )
    why = f"Line {line} overwrites what `exp` saved."
    report.hazards.append(Hazard(kind="in-place", explanation=why, saved=saved, written=written, needed=needed))
    report.edits.append(Edit(rule="out-of-place", place=written, explanation=why, fidelity="exact", reached=True))


if __name__ == "__main__":
    from service import startup
    from service.cli.main import app

    startup.warm_engine = lambda *_: nullcontext(scripted_engine)
    app()
