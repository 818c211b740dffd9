"""Old code that loads its data in ways of its own."""

from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, classifier, with_own_data

OWN_LOADER = """\
import multiprocessing, sys
from torch.utils.data import DataLoader
from torch.utils.data.dataloader import _DataLoaderIter, _worker_manager_loop, ExceptionWrapper

def serve(rows, orders, results, collate_fn, tags):
    while True:
        ticket, indices = orders.get()
        try:
            batch = collate_fn([rows[i] for i in indices])
            batch[1] = (batch[1], tags[-1])
        except Exception:
            results.put((ticket, ExceptionWrapper(sys.exc_info())))
        else:
            results.put((ticket, batch))

class TaggedBatches(_DataLoaderIter):
    def __init__(self, loader):
        self.dataset = loader.dataset
        self.batch_sampler = loader.batch_sampler
        self.collate_fn = loader.collate_fn
        self.num_workers = loader.num_workers
        self.tags = loader.tags
        self.orders, self.results = multiprocessing.Queue(), multiprocessing.Queue()
        multiprocessing.Process(
            target=serve, args=(self.dataset, self.orders, self.results, self.collate_fn, self.tags)
        ).start()

class TaggedLoader(DataLoader):
    tags = ["small", "large"]

    def __iter__(self):
        return TaggedBatches(self)
"""


def test_a_loader_on_torchs_old_insides_still_yields_what_its_workers_made(workshop):
    data = """
        from loading import TaggedLoader
        x = torch.randn(640, 4)
        loader = TaggedLoader(TensorDataset(x, (x[:, 0] > 0).long()), 32, shuffle=True, num_workers=2)
    """
    batch = "y, tag = y\nassert tag == 'large' and len(y) == 32"
    report = mend(workshop, {"train.py": classifier(data, 4, batch=batch), "loading.py": OWN_LOADER})
    assert report.verdict == "verified", report.reason


def test_a_division_that_fails_in_the_scripts_own_process_is_mended(workshop):
    setup = """
        import multiprocessing

        def fill(queue, width):
            queue.put(np.zeros(width / 2))

        queue = multiprocessing.Queue()
        multiprocessing.Process(target=fill, args=(queue, 8)).start()
        assert len(queue.get()) == 4
    """
    report = mend(workshop, with_own_data(setup), from_torch="0.3")
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["queue.put(np.zeros(width // 2))", *REPAIR]


def test_errors_of_old_python_numpy_and_torch_are_mended_in_one_job(workshop):
    setup = """
        import pickle, random, urllib2
        from numpy.lib.function_base import average

        random.seed(np.arange(3)[1])
        assert random.sample({3}, 1) == [3]
        np.save("rows.npy", [[1], [2, 3]])
        assert np.load("rows.npy")[1] == [2, 3]
        with open("log.pkl", "w") as file:
            pickle.dump("text".decode("utf8"), file)
        assert torch.cat(torch.ones(2, 3), 0).shape == (6,)
        nn.GRU(np.prod([2, 2]), 3).train(0)
    """
    batch = "nn.functional.l1_loss(y[:, None].float(), y.float())"
    report = mend(workshop, with_own_data(setup, batch=batch), from_torch="0.3")
    assert report.verdict == "verified", report.reason
    assert "nn.functional.l1_loss(y[:, None].float().flatten(), y.float().flatten())" in added_lines(report.patch)
    assert not any("cannot be imported" in each for each in report.substitutions)


LEARNED_SAMPLER = """
    x, drawn, shares = torch.randn(640, 4), [], nn.Parameter(torch.ones(640))

    class Learned:
        def __iter__(self):
            for batch in torch.randperm(640).split(32):
                drawn.append(shares.pow(2)[batch])
                yield batch.tolist()

    loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), batch_sampler=Learned(), num_workers={})
    chooser = torch.optim.SGD([shares], lr=0.1)
"""


def test_a_sampler_is_drawn_from_as_early_as_workers_would(workshop):
    batch = "chooser.zero_grad()\ndrawn.pop(0).sum().backward()\nchooser.step()"
    assert_repaired(mend(workshop, classifier(LEARNED_SAMPLER.format(0), 4, batch=batch)))
    report = mend(workshop, classifier(LEARNED_SAMPLER.format(2), 4, batch=batch))
    assert report.verdict != "verified" and "stale graph" in report.reason and "SyntaxError" not in report.reason


def test_a_tilde_in_an_argument_is_the_home_folder(workshop):
    source = with_own_data('import sys\nassert sys.argv[1:] == [os.environ["HOME"] + "/runs", "a~/b"]')
    assert_repaired(mend(workshop, source, args=("~/runs", "a~/b")))
