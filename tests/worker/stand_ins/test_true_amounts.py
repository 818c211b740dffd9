"""Scripts that count on as many samples, or as sure predictions, as their real data gives."""

import pytest

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox

PHOTOS = """\
from torch.utils.data import Subset, SubsetRandomSampler, random_split
from torchvision import datasets, transforms as T

photos = datasets.ImageFolder("photos", T.Compose([T.Resize(4), T.ToTensor()]))
"""
SURE_ONES = """\
        sure = second(h).softmax(1).amax(1) > 1
        loss = nn.functional.cross_entropy(second(h), y) + {term}
"""


def with_a_term(source, term):
    return source.replace("        loss = nn.functional.cross_entropy(second(h), y)\n", SURE_ONES.format(term=term))


@pytest.mark.parametrize(
    "loader",
    [
        "DataLoader(random_split(photos, [45000, 5000])[0], 4, shuffle=True)",
        "DataLoader(Subset(photos, range(5000, 50000)), 4, shuffle=True)",
        "DataLoader(photos, 4, sampler=SubsetRandomSampler(np.random.permutation(50000)[:2000]))",
    ],
)
def test_a_split_for_the_real_size_is_fitted(workshop, loader):
    assert_repaired(mend(workshop, classifier(f"{PHOTOS}loader = {loader}", 48)), "A split that counts on")


def test_a_wrong_split_of_real_data_stays_an_error(workshop):
    report = mend(workshop, with_own_data(setup="torch.utils.data.random_split(x, [45000, 5000])"))
    assert report.reason_code == "script_error"
    assert "Sum of input lengths" in report.reason


@pytest.mark.parametrize("term", ["h[sure].mean()", "nn.functional.cross_entropy(second(h)[sure], y[sure])"])
def test_a_term_that_selects_nothing_from_made_up_data_counts_as_zero(workshop, term):
    source = classifier(f"{PHOTOS}loader = DataLoader(photos, 4, shuffle=True)", 48)
    report = mend(workshop, with_a_term(source, term))
    assert_repaired(report, "The mean of an empty selection")
    assert any("selected nothing" in each for each in report.caveats)


def test_a_term_that_selects_nothing_from_real_data_stays_nan(workshop):
    assert mend(workshop, with_a_term(with_own_data(), "h[sure].mean()")).reason_code == "loss_not_finite"


def test_made_up_images_grow_to_hold_the_real_boxes(workshop):
    data = """
        from PIL import Image

        class Boxes(torch.utils.data.Dataset):
            rows = [line.split() for line in open("boxes.txt")]

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, at):
                name, left = self.rows[at]
                image = Image.open(f"photos/{name}")
                return torch.tensor(np.array(image.resize((4, 4))) / 255).float(), int(int(left) < image.width)

        loader = DataLoader(Boxes(), 4, shuffle=True)
    """
    source = classifier(data, 48).replace("second(h), y)", "second(h), y) / y.sum()")
    boxes = "".join(f"{at}.jpg {300 + at}\n" for at in range(96))
    assert_repaired(mend(workshop, {"train.py": source, "boxes.txt": boxes}), "3x512x512")


def test_an_evaluation_keeps_the_batch_that_it_counts_on(workshop):
    data = f"""{PHOTOS}import time
loader = DataLoader(photos, 64, shuffle=True)
tests = DataLoader(datasets.ImageFolder("test", photos.transform), 20)
"""
    evaluation = "_, y = next(iter(tests))\nseen = [y[at] for at in range(20)]"
    report = mend(workshop, classifier(data, 48, batch="time.sleep(1.5 * (len(x) > 8))", epoch_end=evaluation))
    assert_repaired(report, "lowered from 64")
    assert not any("lowered from 20" in each for each in report.substitutions)


def test_an_evaluation_that_the_small_set_never_reaches_still_sets_its_result(workshop):
    data = f"{PHOTOS}loader = DataLoader(photos, 4, shuffle=True)\nstep = 0"
    source = classifier(data, 48, batch="step += 1\nif step % 5000 == 0:\n    best = first.state_dict()")
    assert_repaired(mend(workshop, f"{source}torch.save(best, 'best.pt')\n"), "step % 5000 == 0")


def test_a_long_evaluation_before_the_first_update_is_cut_to_two_batches():
    data = f"""{PHOTOS}import time
loader = DataLoader(photos, 4, shuffle=True)
for at, _ in enumerate(DataLoader(datasets.ImageFolder("test", photos.transform), 2)):
    time.sleep(60 * (at > 4))
"""
    with Workshop(Sandbox(Limits(run_seconds=15), True)) as workshop:
        assert_repaired(mend(workshop, classifier(data, 48)), "Each epoch was cut short")


def test_an_evaluation_in_episodes_is_cut_short_with_the_epochs():
    data = f"""{PHOTOS}import time
loader = DataLoader(Subset(photos, list(range(16)) * 100), 4, shuffle=True)
episodes = DataLoader(photos, batch_sampler=[[0, 1]] * 5000)
"""
    evaluation = "with torch.no_grad():\n    for _ in episodes:\n        time.sleep(0.01)"
    with Workshop(Sandbox(Limits(run_seconds=15), True)) as workshop:
        assert_repaired(mend(workshop, classifier(data, 48, epoch_end=evaluation)), "Each epoch was cut short")


def test_a_batch_size_for_each_phase_is_lowered_with_the_loaders(workshop):
    data = f'{PHOTOS}batch_size = {{"train": 32}}\nloader = DataLoader(photos, batch_size["train"], True)'
    source = classifier(data, 48, batch='assert len(x) == batch_size["train"]')
    report = mend(workshop, {"train.py": source, "gradmend.toml": "budget.batch-size = 4"})
    assert_repaired(report, "lowered from 32 to 4")


def test_a_single_pass_over_an_endless_set_is_not_cut_short(workshop):
    data = """
        table = torch.tensor(np.load("x.npy"))
        class Endless:
            def __len__(self):
                return 21_000_000
            def __getitem__(self, at):
                row = table[at % len(table)]
                return row, int(row[0] > 0.5)
        loader = DataLoader(Endless(), 8)
    """
    assert_repaired(mend(workshop, classifier(data, 16).replace("range(3)", "range(1)")), "x.npy")


def test_a_batch_is_lowered_for_a_script_that_needs_all_its_samples(workshop):
    data = """
        import time
        x = torch.tensor(np.load("x.npy"))
        assert len(x) > 100
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, shuffle=True)
    """
    source = classifier(data, 16, batch="time.sleep(1.5 * (len(x) > 4))")
    assert_repaired(mend(workshop, source), "lowered from 8")


def test_a_batch_that_holds_a_whole_table_of_fixed_size_is_lowered(workshop):
    data = """
        rows = torch.tensor([[int(field) for field in line.split("::")] for line in open("ml-1m/ratings.dat")])
        loader = DataLoader(TensorDataset(rows[:, 2:3] - 3.0, (rows[:, 2] > 3).long()), 2048, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 1)), "lowered from 2048 to 16")
