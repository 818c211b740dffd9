"""Runs side by side change how soon a job ends, and nothing else."""

from contextlib import closing, contextmanager

import pytest

from tests.scripts import mend, script, training
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox
from worker.sandbox.schedule import Order, Schedule

IN_PLACE = training(forward="h = first(x).sigmoid()\nh += 1", steps="range(120)")
LATE = training(
    forward="h = first(x).sigmoid()\nh *= 2\nif step > 70:\n    h = h.tanh()\n    h += 1", steps="range(99)"
)
STALE = script("""
    total = 0
    for step in range(80):
        x, y = batch()
        total = total + (second(first(x).tanh()) - y).pow(2).mean()
        optimizer.zero_grad()
        total.backward(retain_graph=True)
        optimizer.step()
""")


@contextmanager
def ready(**caps):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("worker.sandbox.lanes.cores", lambda: 2)
        sandbox = Sandbox(Limits(lanes=2, **caps), sandboxed=True)
    with closing(sandbox):
        while not all(lane.versions for lane in sandbox.lanes):
            sandbox.listen()
        yield sandbox


@pytest.fixture(scope="module")
def two_lanes():
    with ready() as sandbox:
        yield sandbox


def shell(command):
    return Order({"prepare": command, "variables": {}, "seconds": 600}, 600)


@pytest.mark.parametrize("source", [IN_PLACE, LATE, STALE], ids=["in place", "late", "stale"])
def test_the_report_is_the_same_as_with_one_lane(two_lanes, source, monkeypatch):
    side_by_side = mend(Workshop(two_lanes), source)
    monkeypatch.setattr(Schedule, "_lanes", property(lambda _: two_lanes.lanes[:1]))
    assert side_by_side.verdict == "verified"
    assert side_by_side == mend(Workshop(two_lanes), source)
    assert len(two_lanes.lanes) == 2


def test_a_guess_makes_way_for_a_run_that_is_waited_for(two_lanes):
    schedule, guesses = Schedule(two_lanes, side_by_side=True), [shell("sleep 500"), shell("sleep 500")]
    schedule.expect(guesses)
    while not all(map(schedule.is_under_way, guesses)):
        schedule.wait(shell("true"), lambda: None)
    schedule.wait(wanted := shell("echo here"), lambda: None)
    assert wanted.ended["output"] == "here\n"
    assert not any(guess.ended for guess in guesses)
    schedule.expect([])


def test_runs_side_by_side_do_not_see_each_others_files(two_lanes):
    schedule = Schedule(two_lanes, side_by_side=True)
    runs = [shell(f"touch /tmp/{name}; sleep 1; ls /tmp") for name in "ab"]
    schedule.expect(runs)
    for run in runs:
        schedule.wait(run, lambda: None)
    assert [run.ended["output"] for run in runs] == ["a\n", "b\n"]


@pytest.mark.parametrize(
    ("cap", "ballast"),
    [
        ({"memory_mb": 2500}, "kept = torch.ones(3 * 10**8)"),
        ({"disk_mb": 32}, "torch.save(torch.ones(5 << 20), 'b')"),
    ],
    ids=["memory", "disk"],
)
def test_the_second_lane_goes_when_both_together_break_a_cap(cap, ballast):
    source = IN_PLACE.replace("for step", f"import time\n{ballast}\nfor step") + "    time.sleep(0.03)\n"
    with ready(**cap) as sandbox:
        assert mend(Workshop(sandbox), source).verdict == "verified"
        assert len(sandbox.lanes) == 1
