"""An engine that runs nothing, and reports on the project that it was really given."""

import json
import time
from pathlib import Path

from rewriter.diffs import make_diff
from rewriter.sources import Sources
from worker.report import Agreement, Alternative, Attempt, Check, Edit, Hazard, LossCurve, Place, ReasonCode, Report
from worker.task_spec import Cancelled, Progress

SCRIPT = "for x in data:\n    h = relu(x)\n    h += x\n    h.sum().backward()\n"
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"


def repaired(source):
    return source.replace(b"h += x", b"h = h + x")


def place(path, line, column, end_column, cell=None):
    return Place(path=path, cell=cell, line=line, column=column, end_line=line, end_column=end_column)


def report_on(project, entry="train.py", cell=None):
    """The verified repair of SCRIPT, wherever the project holds it."""
    files = {path.relative_to(project).as_posix(): path.read_bytes() for path in project.rglob("*") if path.is_file()}
    changed = {path: repaired(content) for path, content in files.items() if repaired(content) != content}
    saved, written, needed = place(entry, 2, 9, 16, cell), place(entry, 3, 5, 11, cell), place(entry, 4, 5, 23, cell)
    report = Report(
        verdict="verified",
        entry=entry,
        hazards=[
            Hazard(kind="in-place", explanation="`h` is overwritten.", saved=saved, written=written, needed=needed)
        ],
        edits=[
            Edit(
                rule="out-of-place", place=written, explanation="Give `h` a new tensor.", fidelity="exact", reached=True
            )
        ],
        attempts=[Attempt(rule="clone-saved", place=saved, outcome="the hazard remains")],
        alternatives=[Alternative(choose="recompute", explanation="Compute it again.", verified=False, patch="")],
        checks=[Check(name="gradients", status="passed", detail="They equal the reference.")],
        losses=[LossCurve(label=f"{entry}:4", values=[2 / (1 + step) for step in range(60)])],
        agreement=[Agreement(module="model.head", parameters=2, error=3e-7, agrees=True)],
        caveats=["The script can use CUDA, and was run on the CPU."],
        substitutions=["Data loaders ran with no worker processes."],
    )
    report.set_patch(make_diff(Sources(project, changed)))
    report.notes = [json.dumps({"files": sorted(files)})]
    return report


def engine(project, spec, *, on_progress, cancelled, **_):
    match spec.args:
        case ("hold", gate):  # trains on until the file exists
            updates = 0
            while not Path(gate).exists():
                if cancelled():
                    raise Cancelled
                updates += 1
                on_progress(Progress(stage="verify", message=f"Training {MARKUP}", updates=updates, loss=1 / updates))
                time.sleep(0.1)
        case ("fail",):
            reason = f"It needs {MARKUP}. Add to gradmend.toml:\n[data]\nshape = [3, 8]"
            output = f"\x1b[31m10%\r99%\x1b[0m\n</pre>{MARKUP}"
            return Report(verdict="failed", reason=reason, reason_code=ReasonCode.SCRIPT_ERROR, output=output)
    script = next(word for word in [*spec.entry.split(), spec.entry][::-1] if (project / word).is_file())
    report = report_on(project, script, cell=2 if script.endswith(".ipynb") else None)
    asked = {**vars(spec), "patch": spec.patch and spec.patch.decode("latin-1")}
    report.notes = [json.dumps(json.loads(report.notes[0]) | asked)]
    return report
