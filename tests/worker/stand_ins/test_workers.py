"""Scripts that train in processes of their own."""

import pytest

from tests.scripts import added_lines, mend, script
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox

HOGWILD = script("""
    import torch.multiprocessing as mp

    def watch():
        print(second(first(batch()[0])).mean())

    def train(rank):
        for step in range(60):
            x, y = batch()
            h = first(x).tanh()
            h *= 2
            optimizer.zero_grad()
            (second(h) - y).pow(2).mean().backward()
            optimizer.step()

    if __name__ == "__main__":
        context = mp.get_context("METHOD")
        first.share_memory(), second.share_memory()
        workers = [context.Process(target=watch), *(context.Process(target=train, args=(at,)) for at in range(2))]
        for worker in workers:
            worker.start()
        for worker in workers:
            worker.join()
""")


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_one_worker_is_traced_in_place_of_all(workshop, method):
    report = mend(workshop, HOGWILD.replace("METHOD", method))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
    assert any("that run `train`, one ran alone" in each for each in report.substitutions)


@pytest.mark.parametrize(
    "start",
    [
        'import numpy; numpy.load("features.npy")',
        'torch.distributed.init_process_group("nccl", rank=rank, world_size=4); __import__("time").sleep(600 * rank)',
    ],
    ids=["it lacks its data", "it joins a group"],
)
def test_a_forked_worker_is_taken_in_before_it_has_trained(workshop, start):
    source = HOGWILD.replace("METHOD", "fork").replace("def train(rank):", f"def train(rank):\n    {start}")
    report = mend(workshop, source.replace("    h *= 2", "    assert mp.parent_process() is None\n        h *= 2"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason


def test_of_two_kinds_that_die_the_more_numerous_is_taken_in(workshop):
    source = HOGWILD.replace("METHOD", "fork").replace("def watch():", "def watch():\n    raise ValueError")
    report = mend(
        workshop, source.replace("def train(rank):", "def train(rank):\n    __import__('numpy').load('a.npy')")
    )
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason


def test_a_worker_that_waits_for_another_process_to_step_is_told_so():
    source = HOGWILD.replace("METHOD", "spawn").replace("optimizer.step()", "__import__('time').sleep(600)")
    with Workshop(Sandbox(Limits(run_seconds=5), True)) as workshop:
        report = mend(workshop, source)
    assert report.reason_code == "timed_out" and "trains in one process" in report.reason
