"""Models that are too heavy for a smaller batch to be enough."""

import textwrap

import pytest

from tests.scripts import judge_edit, mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data

WIDE = with_own_data("import time\nhidden_size = 2048", batch="time.sleep(1.5 * (hidden_size > 512))")
SMALL_BATCH = WIDE.replace("32, shuffle", "2, shuffle")


def mend_briefly(workshop, source):
    """The count of updates has no part in the fitting."""
    return mend(workshop, {"train.py": source, "gradmend.toml": "budget.updates = 60"})


def test_a_named_width_is_lowered_where_the_smallest_batch_is_still_too_slow(workshop):
    assert_repaired(mend(workshop, SMALL_BATCH), "`hidden_size` was lowered from 2048 to 512")


@pytest.mark.parametrize(
    ("name", "given", "lowered"), [("num_blocks", 10, 3), ("depth", 28, 10), ("segment_size", 8192, 4096)]
)
def test_a_named_count_of_layers_or_length_of_a_sound_is_lowered_too(workshop, name, given, lowered):
    source = with_own_data(f"import time\n{name} = {given}", batch=f"time.sleep(1.5 * ({name} > {lowered}))")
    report = mend(workshop, source.replace("32, shuffle", "2, shuffle"))
    assert_repaired(report, f"`{name}` was lowered from {given} to {lowered}")


def test_a_patch_that_changes_a_lowered_width_is_not_verified(workshop):
    report = judge_edit(workshop, SMALL_BATCH, ("h *= 2", "h = h * 2"), ("= 2048", "= 1024"))
    assert report.verdict == "unverified" and "hidden_size" in report.reason, report.reason


def test_a_convolution_that_is_too_heavy_to_be_timed_is_never_run_whole(workshop):
    setup = "wide, picture = nn.Conv2d(1024, 1024, 3), torch.zeros(1, 1024, 1, 1)"
    batch = """
        side = 160 if wide.groups == 1 else 3
        wide(picture.expand(-1, -1, side, side))
        assert wide.groups > 1
    """
    assert_repaired(mend(workshop, with_own_data(setup, batch=batch)), "split into groups")


@pytest.mark.parametrize(("with_eight", "verdict"), [("1", "verified"), ("-1", "unverified")])
def test_a_loss_that_rises_on_two_samples_may_fall_on_a_few_more(workshop, with_eight, verdict):
    batch = f"""
        time.sleep(0.5 * (len(x) > 8) + 3 * (len(x) == 32))
        optimizer.param_groups[0]["lr"] = 0.01 * (-1 if len(x) == 2 else {with_eight})
    """
    report = mend_briefly(workshop, with_own_data("import time", batch=batch))
    assert report.verdict == verdict, report.reason
    assert ("lowered less" in report.checks[1].detail) == (verdict == "verified")


def test_a_loss_that_a_lowered_rate_keeps_flat_may_fall_at_the_scripts_own(workshop):
    source = textwrap.dedent("""
        import torch
        batch_size = 4096
        weight = torch.tensor(5.0, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=10)
        for step in range(100):
            optimizer.zero_grad()
            (1000 + weight * 0.1 + 0 * torch.zeros(batch_size).sum()).backward()
            optimizer.step()
    """)
    report = mend(workshop, {"train.py": source, "gradmend.toml": "budget.batch-size = 2"})
    assert report.verdict == "clean" and "own learning rates" in report.checks[1].detail, report.checks


def test_an_epochs_size_that_is_named_like_a_batchs_is_not_left_at_one_batch(workshop):
    data = """
        rows = torch.tensor(np.load("x.npy"))
        batchsz = 10_000
        x = rows[torch.arange(batchsz) % len(rows)]
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 32, shuffle=True)
    """
    report = mend(workshop, {"train.py": classifier(data, 16), "gradmend.toml": "budget.batch-size = 2"})
    assert_repaired(report, "lowered from 10000 to 49")


def test_a_lighter_run_that_gets_to_an_old_error_has_not_caused_it(workshop):
    slow = with_own_data("import time", batch="time.sleep(len(x) > 8)")
    assert "loss.backward()" in slow
    report = mend_briefly(workshop, slow.replace("loss.backward()", "loss.backward(torch.ones(1))"))
    assert report.verdict == "verified", report.reason
    assert any("batch size" in each for each in report.substitutions)


def test_an_update_whose_slow_part_lies_past_an_old_error_is_fitted_again(workshop):
    slow = with_own_data("import time", batch="time.sleep((len(x) - 2) / 22)")
    after = "optimizer.step()\n        loss.data[0]\n        time.sleep((len(x) - 2) / 6)"
    report = mend_briefly(workshop, slow.replace("optimizer.step()", after))
    assert report.verdict == "verified", report.reason
    assert any("from 32 to 2" in each for each in report.substitutions), report.substitutions


def test_a_batch_that_is_a_multiple_of_another_stays_so(workshop):
    data = """
        import time
        parser = argparse.ArgumentParser()
        parser.add_argument("--batch-size", type=int, default=64)
        size = parser.parse_args().batch_size
        x = torch.randn(640, 4)
        both = TensorDataset(x, (x[:, 0] > 0).long())
        loader, others = (DataLoader(both, size * times, shuffle=True, drop_last=True) for times in (1, 7))
    """
    batch = "time.sleep(2 * (len(x) > 8))\ntorch.cat([x, next(iter(others))[0]]).view(len(x), 8, 4)"
    assert_repaired(mend_briefly(workshop, classifier(data, 4, batch=batch)), "lowered from 64")


def test_a_subset_of_a_dataset_of_true_size_is_cut_short(workshop):
    data = """
        from torchvision import datasets, transforms

        whole = datasets.MNIST("data", transform=transforms.ToTensor())
        loader = DataLoader(whole, 16, sampler=torch.utils.data.SubsetRandomSampler(range(5000, 60_000)))
    """
    source = classifier(data, 784, 10).replace("range(3)", "range(9)")
    report = mend(workshop, source)
    assert_repaired(report, "cut short")
    assert "to its end" in report.checks[0].detail


def test_a_batch_that_the_first_made_up_set_could_not_fill_is_timed_again(workshop):
    data = """
        import time
        from torchvision import datasets, transforms

        whole = datasets.MNIST("data", transform=transforms.ToTensor())
        loader = DataLoader(torch.utils.data.Subset(whole, range(0, len(whole), 9)), 200, shuffle=True)
    """
    source = classifier(data, 784, 10, batch="time.sleep(0.8 * (len(x) > 64))").replace("range(3)", "range(9)")
    assert_repaired(mend_briefly(workshop, source), "lowered from 200")


def test_a_long_update_that_comes_only_every_few_rounds_is_timed_too(workshop):
    data = """
        x, y = torch.tensor(np.load("features.npy")), torch.tensor(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y), 32, shuffle=True)
    """
    batch = """
        time.sleep(0.12 * (len(x) == 32))
        if next(rounds) % 6 == 0:
            time.sleep(6 * (len(x) == 32))
            second.bias.sum().backward()
    """
    setup = "import itertools, time\nrounds = itertools.count(1)"
    source = classifier(data, 6, setup=setup, batch=batch).replace("range(3)", "range(8)")
    assert_repaired(mend(workshop, source), "lowered from 32")


def test_a_batch_size_from_click_is_lowered_with_the_loader(workshop):
    setup = """
        import click

        @click.command()
        @click.option("--batch_size", default=32)
        def options(batch_size):
            return batch_size

        size = options(standalone_mode=False)
    """
    files = {"train.py": with_own_data(setup, batch="x.view(size, 4)"), "gradmend.toml": "budget.batch-size = 8"}
    assert_repaired(mend(workshop, files), "from 32 to 8")


def test_a_loader_that_drops_its_last_batch_gets_a_whole_one(workshop):
    data = """
        from torchvision import datasets, transforms
        images = datasets.ImageFolder("train", transforms.Compose([transforms.Resize(4), transforms.ToTensor()]))
        loader = DataLoader(images, 256, shuffle=True, drop_last=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48)), "lowered from 256")


def test_a_sampler_that_rounds_its_epoch_down_gets_enough_samples(workshop):
    data = """
        from torchvision import datasets, transforms
        images = datasets.ImageFolder("train", transforms.Compose([transforms.Resize(4), transforms.ToTensor()]))
        loader = DataLoader(images, 4, sampler=torch.randperm(len(images))[: len(images) // 256 * 256].tolist())
        share = 1 / len(loader)
    """
    assert_repaired(mend_briefly(workshop, classifier(data, 48)))


def test_a_thinned_layers_weight_still_fits_the_function(workshop):
    setup = "wide, picture = nn.Conv2d(1024, 1024, 3), torch.ones(1, 1024, 1, 1)"
    batch = """
        seen = picture.expand(-1, -1, *[160 if wide.groups == 1 else 3] * 2)
        assert wide(seen).allclose(nn.functional.conv2d(seen, wide.weight * 1, wide.bias)) and wide.groups > 1
    """
    assert_repaired(mend_briefly(workshop, with_own_data(setup, batch=batch)), "split into groups")


def test_accumulation_is_lowered_with_the_batch(workshop):
    setup = """
        parser = argparse.ArgumentParser()
        parser.add_argument("--gradient_accumulation_steps", type=int, default=64)
        parser.add_argument("--update-freq", default="16")
        parser.add_argument("--target-update-freq", type=int, default=500)
        assert list(vars(parser.parse_args()).values()) == [3, "3", 500]
    """
    report = mend(workshop, {"train.py": with_own_data(setup), "gradmend.toml": "budget.batch-size = 16"})
    assert_repaired(report, "`gradient_accumulation_steps` was lowered from 64 to 3")
