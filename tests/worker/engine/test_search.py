"""How many edits are tried for one fault."""

from tests.scripts import training
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox
from worker.task_spec import TaskSpec


def test_a_slow_script_takes_a_partial_edit_sooner(tmp_path):
    """The writes spoil what three places saved, so no one edit mends the fault."""
    forward = """
        time.sleep(0.1)
        h = first(x).tanh()
        for at in range(1, 3):
            h[:, at].add_(h[:, at - 1].sin())
        for at in range(2):
            h[:, at].add_(h[:, at + 1].cos())
    """
    (tmp_path / "train.py").write_text(training(forward, before="import time", steps="range(30)"))
    tries = []
    for seconds in (90, 15):  # a step is slow if 250 of them outlast a run
        said = []
        with Workshop(Sandbox(Limits(run_seconds=seconds), True)) as workshop:
            report = workshop.mend(tmp_path, TaskSpec("train.py"), said.append)
        assert report.verdict == "verified", report.reason
        tries.append(sum(each.message.startswith("Trying") for each in said))
    assert tries[1] < tries[0]
