"""An engine that runs nothing: a job's first argument says how it behaves."""

import json
import os
import signal
import time
from collections.abc import Callable
from pathlib import Path

from worker.report import ReasonCode, Report
from worker.task_spec import Cancelled, Progress, ProgressListener, TaskSpec

PATCH = b"--- a/train.py\r\n+++ b/train.py\r\n@@ -1 +1 @@\r\n-# caf\xe9\r\n+# th\xe9\r\n"


def scripted_engine(
    project: Path,
    spec: TaskSpec,
    *,
    gpu: str | None,
    on_progress: ProgressListener,
    cancelled: Callable[[], bool],
) -> Report:
    on_progress(Progress(stage="trace", message="first line\nsecond line"))
    match spec.args:
        case ("hold", gate):  # until the file exists
            while not Path(gate).exists():
                if cancelled():
                    Path(f"{gate}.stopped").touch()
                    raise Cancelled
                time.sleep(0.02)
        case ("sleep", seconds):
            time.sleep(float(seconds))
        case ("die",):  # as when the kernel ends a worker for want of memory
            os.kill(os.getpid(), signal.SIGKILL)
        case ("raise",):
            raise RuntimeError("a secret detail")
        case ("unserialisable",):
            return Report(verdict="failed", output="\udcff")
        case ("fail",):
            return Report(verdict="failed", reason="It never trains.", reason_code=ReasonCode.NEVER_TRAINS)
        case ("clean",):
            return Report(verdict="clean")
    on_progress(Progress(stage="verify", message="Training", updates=50, loss=float("nan")))

    received = {
        "files": {str(path.relative_to(project)): path.stat().st_size for path in project.rglob("*") if path.is_file()},
        "args": spec.args,
        "patch": spec.patch and spec.patch.hex(),
        "traceback": spec.traceback,
        "choose": spec.choose,
        "from_torch": spec.from_torch,
        "device": spec.device,
        "environment": spec.environment,
        "gpu": gpu,
    }
    report = Report(verdict="verified", entry=spec.entry, output=json.dumps(received))
    report.set_patch(PATCH)
    return report
