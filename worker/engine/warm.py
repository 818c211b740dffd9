"""The engine as a worker uses it, with sandboxes warmed ahead."""

from __future__ import annotations

import gc
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path

from rewriter.rules import all_rules
from worker.engine.workshop import Workshop
from worker.limits import Limits
from worker.report import Report
from worker.sandbox.equipment import Offer
from worker.sandbox.spares import Spares
from worker.task import Engine
from worker.task_spec import ProgressListener, TaskSpec


@contextmanager
def warm_engine(limits: Limits, sandboxed: bool, slots: Sequence[str | None]) -> Iterator[Engine]:
    """Raises InputRefused if the operator's environments cannot be used."""
    offer = Offer.read()
    with closing(Spares(limits, sandboxed, offer.usual_equipment(), slots)) as spares:
        all_rules()  # loads them before the first job waits for that
        gc.freeze()  # a syntax tree is many objects, and each collection would go through all the modules too

        def mend(
            project: Path,
            spec: TaskSpec,
            *,
            gpu: str | None,
            on_progress: ProgressListener,
            cancelled: Callable[[], bool],
        ) -> Report:
            with spares.sandbox(offer.equipment(project, spec.environment, gpu)) as sandbox:
                return Workshop(sandbox).mend(project, spec, on_progress, cancelled)

        yield mend
