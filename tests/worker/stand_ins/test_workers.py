"""Scripts that train in processes of their own."""

import pytest

from tests.scripts import added_lines, mend, script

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
