import io
import textwrap

import numpy as np
import pytest

from tests.generated import projects
from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier
from worker.intake.project_settings import read_project_settings
from worker.task_spec import TaskSpec

VISION = "from torchvision import datasets, transforms as T\n"


def test_torchvision_datasets_have_their_true_shapes_and_go_through_the_transforms(workshop):
    data = """
        for kind, options, shape in [
            (datasets.FashionMNIST, {}, (1, 28, 28)),
            (datasets.CIFAR100, {}, (3, 32, 32)),
            (datasets.SVHN, {"split": "test"}, (3, 32, 32)),
            (datasets.CelebA, {}, (3, 218, 178)),
        ]:
            assert kind("data", download=True, transform=T.ToTensor(), **options)[1][0].shape == shape, kind
        assert datasets.CIFAR10("data").class_to_idx["truck"] == 9 < len(datasets.CIFAR100("data").class_to_idx) - 1
        small = T.Compose([T.Resize(8), T.ToTensor()])
        loader = DataLoader(datasets.MNIST("../data", download=True, transform=small), 8, True, num_workers=4)
    """
    report = mend(workshop, VISION + classifier(data, 64, classes=10))
    assert_repaired(report, "MNIST is not in the project", "CIFAR100", "no worker processes")
    assert any("synthetic data" in caveat for caveat in report.caveats)
    assert not any("first epoch" in caveat for caveat in report.caveats)


def test_a_script_that_counts_on_the_true_size_gets_it(workshop):
    data = """
        whole = datasets.MNIST(".", transform=T.ToTensor())
        loader = DataLoader(torch.utils.data.random_split(whole, [200, 59800])[0], 8, shuffle=True)
    """
    assert_repaired(mend(workshop, VISION + classifier(data, 784, classes=10)), "MNIST")


def test_an_image_folder_is_made_up_at_the_size_that_the_model_takes(workshop):
    data = 'loader = DataLoader(datasets.ImageFolder("/mnt/photos/train", T.ToTensor()), 4, shuffle=True)'
    report = mend(workshop, VISION + classifier(data, 3 * 32 * 32))
    assert_repaired(report, "/mnt/photos/train/*/*.png is missing. Synthetic images of shape 3x32x32")


def test_globbed_images_get_the_masks_that_the_script_derives_from_their_names(workshop):
    data = """
        from PIL import Image

        class Scans(torch.utils.data.Dataset):
            files = sorted(f for case in os.listdir("scans") for f in glob.glob(f"scans/{case}/*.jpg"))

            def __len__(self):
                return len(self.files)

            def __getitem__(self, at):
                picture = np.array(Image.open(self.files[at]).resize((4, 4)), "float32") / 255
                mask = np.array(Image.open(self.files[at].replace("scans", "masks")).resize((16, 16), 0))
                return picture, int(mask.max())

        loader = DataLoader(Scans(), 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48)), "scans/*/*.jpg", "Synthetic masks")


@pytest.mark.parametrize(
    "loading",
    [
        'x, y = np.load("data/features.npy"), np.load("data/labels.npy")',
        'archive = np.load("set.npz")\nx, y = archive["x"], archive["y"]',
    ],
)
def test_an_arrays_width_and_keys_come_from_the_errors(workshop, loading):
    data = f"{loading}\nloader = DataLoader(TensorDataset(torch.tensor(x), torch.tensor(y)), 8, shuffle=True)"
    assert_repaired(mend(workshop, classifier(data, 37)), "Synthetic")


def test_text_and_tables_are_made_up(workshop):
    data = """
        table = torch.tensor(np.loadtxt("rates.txt", delimiter=";", dtype="float32"))
        assert len(open("corpus.txt").read().split()) > 100
        loader = DataLoader(TensorDataset(table[:, :5], (table[:, 0] > 0.5).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 5)), "rates.txt", "corpus.txt")


@pytest.mark.parametrize(("rate", "verdict"), [("1e-4", "verified"), ("0", "unverified")])
def test_a_loss_that_the_synthetic_data_cannot_teach_must_fall_on_one_repeated_batch(workshop, rate, verdict):
    data = """
        x = torch.tensor(np.load("x.npy"))
        loader = DataLoader(TensorDataset(x, x), 8, shuffle=True)
    """
    source = classifier(data, 16, batch="y = torch.randint(2, (len(x),))").replace("lr=0.003", f"lr={rate}")
    report = mend(workshop, source)
    assert report.verdict == verdict, report.reason
    assert ("one repeated batch" in report.checks[1].detail) == (verdict == "verified")


def test_a_loss_that_overshoots_on_one_repeated_batch_must_fall_in_smaller_steps(workshop):
    source = """
        import numpy as np, torch
        rows, weight = torch.tensor(np.load("x.npy")), torch.full((16,), 0.5, requires_grad=True)
        optimizer = torch.optim.SGD([weight], lr=1)
        for epoch in range(4):
            for x in torch.utils.data.DataLoader(rows, 8):
                optimizer.zero_grad()
                (weight.abs().sum() + (x * 0).sum()).backward()
                optimizer.step()
    """
    report = mend(workshop, textwrap.dedent(source))
    assert report.verdict == "clean", report.reason
    assert "in smaller steps" in report.checks[1].detail


def test_celebas_attribute_list_names_images_that_are_made_up_too(workshop):
    data = """
        from PIL import Image
        _, names, *lines = open("celeba/list_attr_celeba.txt").read().splitlines()
        rows, male = [line.split() for line in lines], names.split().index("Male") + 1
        pictures = [Image.open(f"celeba/images/{row[0]}").crop((0, 200, 2, 202)) for row in rows]
        y = torch.tensor([int(row[male] == "1") for row in rows])
        loader = DataLoader(TensorDataset(torch.tensor(np.array(pictures)) / 255, y), 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "list_attr_celeba.txt", "3x218x178")


def test_more_data_never_hides_an_error_at_an_epochs_end(workshop):
    data = 'x = torch.tensor(np.load("x.npy"))\nloader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, True)'
    report = mend(workshop, classifier(data, 16, epoch_end="print(accuracy)"))
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")


def test_a_script_that_shows_many_test_samples_gets_enough(workshop):
    data = 'x = torch.tensor(np.load("x.npy"))\nloader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, True)'
    assert_repaired(mend(workshop, classifier(data, 16, epoch_end='print(np.load("test.npy")[99])')), "test.npy")


def test_a_line_may_need_both_files_and_a_gpu(workshop):
    data = """
        from pathlib import Path
        x = torch.stack([torch.tensor(np.load(file)) for file in sorted(Path("/srv/rows").glob("*.npy"))]).cuda()
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "/srv/rows/*.npy", "ran on the CPU")


def test_real_files_win_even_over_the_settings(workshop, tmp_path):
    data = """
        x = torch.tensor(np.load("x.npy"))
        assert x.shape == (200, 3)
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), 8, shuffle=True)
    """
    settings = '[[data]]\npath = "x.npy"\nkind = "array"\nshape = [9]'
    projects.write({"train.py": classifier(data, 3), "gradmend.toml": settings}, tmp_path)
    np.save(buffer := io.BytesIO(), np.random.default_rng(0).normal(size=(200, 3)).astype("float32"))
    (tmp_path / "x.npy").write_bytes(buffer.getvalue())
    report = workshop.mend(tmp_path, TaskSpec("train.py"))
    assert_repaired(report)
    assert report.substitutions == []


def test_a_stand_in_that_may_be_at_fault_is_named_with_lines_that_mend_it(workshop, tmp_path):
    data = """
        x = torch.tensor(np.load("x.npy"))
        assert x.shape[1:] == (5, 7)
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0] > 0.5).long()), 8, shuffle=True)
    """
    source = classifier(data, 35)
    report = mend(workshop, source)
    assert (report.verdict, report.reason_code, report.candidate) == ("failed", "stand_in_suspected", "")
    lines = report.reason.partition("\n\n")[2]
    (tmp_path / "gradmend.toml").write_text(lines)
    assert [data.path for data in read_project_settings(tmp_path).data] == ["x.npy"]
    corrected = lines.replace("shape = [16, 16]", "shape = [5, 7]")
    assert_repaired(mend(workshop, {"train.py": source, "gradmend.toml": corrected}), "shape 5x7")


def test_a_reason_names_only_the_first_of_many_stand_ins(workshop):
    names = "abcdef"
    data = f"""
        parts = [np.load(name + ".npy") for name in {names!r}]
        assert parts[0].shape[1:] == (5, 7)
    """
    tables = "".join(f'[[data]]\npath = "{name}.npy"\nkind = "array"\nshape = [3]\n' for name in names)
    report = mend(workshop, {"train.py": classifier(data, 35), "gradmend.toml": tables})
    assert "The stand-in for a.npy, b.npy, c.npy, d.npy and 2 more may be the cause" in report.reason


def test_a_file_that_cannot_be_made_up_is_named(workshop):
    report = mend(workshop, classifier('loader = open("data/index.lmdb")', 4))
    assert (report.verdict, report.reason_code) == ("failed", "script_error")
    assert "cannot make up data/index.lmdb" in report.reason and "prepare = " in report.reason


@pytest.mark.parametrize(
    ("listing", "note"),
    [
        ('datasets.ImageFolder("photos", T.Compose([T.Resize(2), T.ToTensor()]))', "Put the classes here"),
        ('[(T.ToTensor()(Image.open(f"photos/{f}").resize((2, 2))), int(f[4]) % 2) for f in NAMES]', "download.txt"),
    ],
)
def test_a_folder_that_holds_only_a_note_counts_as_missing(workshop, listing, note):
    names = 'NAMES = [f for f in sorted(os.listdir("photos")) if f.endswith(".png")]\n' * ("NAMES" in listing)
    data = f"from PIL import Image\n{names}loader = DataLoader({listing}, 4, shuffle=True)"
    files = {"train.py": VISION + classifier(data, 12), f"photos/{note}": ""}
    assert_repaired(mend(workshop, files), "Synthetic images")


def test_masks_get_other_labels_if_the_loss_ignores_every_pixel(workshop):
    data = """
        from PIL import Image

        def sample(name):
            x, mask = (np.array(Image.open(f"game/{each}/{name}").resize((2, 2), 0)) for each in ("images", "labels"))
            return x.astype("float32") / 255, {7: 0, 26: 1}.get(int(mask[0, 0]), -100)

        loader = DataLoader([sample(name) for name in sorted(os.listdir("game/images"))], 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "Synthetic masks")


def test_a_set_for_validation_that_is_cut_out_at_a_fixed_place_is_not_empty(workshop):
    data = """
        whole = datasets.MNIST(".")
        x, y = whole.data[:, ::7, ::7] / 255, whole.targets
        loader = DataLoader(TensorDataset(x[:50_000], y[:50_000]), 100, shuffle=True)
        held_out = DataLoader(TensorDataset(x[50_000:], y[50_000:]), 100)
    """
    source = classifier(data, 16, classes=10, epoch_end="print(1 / len(held_out))").replace("range(3)", "range(30)")
    report = mend(workshop, VISION + source)
    assert_repaired(report, "Each epoch was cut short")
    assert not any("first epoch" in caveat for caveat in report.caveats)


def test_a_dataset_that_draws_until_it_finds_a_file_gets_files(workshop):
    data = """
        from PIL import Image

        def sample(at):
            while not os.path.exists(name := f"frames/{at:05}.jpg"):
                at = np.random.randint(96)
            return np.array(Image.open(name).resize((2, 2)), "float32") / 255, at % 2

        loader = DataLoader([sample(at) for at in range(96)], 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "frames/*.jpg is missing")


def test_a_script_that_takes_more_batches_than_a_small_set_has_gets_the_true_size(workshop):
    data = """
        from torchvision import datasets, transforms

        whole = DataLoader(datasets.MNIST("data", transform=transforms.ToTensor()), 4, shuffle=True)
        batches = iter(whole)
        loader = range(300)
    """
    source = classifier(data, 784, 10, batch="x, y = next(batches)").replace("for x, y in loader", "for _ in loader")
    assert_repaired(mend(workshop, source), "MNIST")


def test_a_class_that_the_script_thins_out_keeps_a_sample_at_the_true_size(workshop):
    data = """
        from torchvision import datasets, transforms

        whole = datasets.MNIST("data", transform=transforms.ToTensor())
        weight = 1 / torch.tensor(float(len(whole) // 10_000))
        loader = DataLoader(whole, 16, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 784, 10, batch="x = x * weight")), "MNIST")


def test_images_that_the_script_cuts_in_two_get_twice_the_width(workshop):
    data = """
        from torchvision import datasets, transforms

        steps = transforms.Compose([transforms.Resize(8), transforms.ToTensor()])
        loader = DataLoader(datasets.ImageFolder("pairs", steps), 16, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 192, batch="x = x[..., 8:]\nassert x.numel()")), "pairs")


def test_a_slow_script_gets_the_true_size_too_where_it_cuts_far_into_its_set(workshop):
    data = """
        import time

        whole = datasets.MNIST(".")
        x, y = whole.data[:, ::7, ::7] / 255, whole.targets
        loader = DataLoader(TensorDataset(x[:50000], y[:50000]), 100, shuffle=True)
        held_out = DataLoader(TensorDataset(x[50000:], y[50000:]), 100)
    """
    source = classifier(data, 16, 10, batch="time.sleep(0.003 * len(x))", epoch_end="print(1 / len(held_out))")
    assert_repaired(mend(workshop, VISION + source.replace("range(3)", "range(30)")), "MNIST")


def test_files_that_each_hold_a_pair_of_signals_get_their_length_from_a_reshape(workshop):
    data = """
        pairs = np.stack([np.load(path) for path in sorted(glob.glob("pairs/*.npy"))])
        signals = eval("pairs")[:, 1].reshape((len(pairs), 1, 48))
        x = torch.from_numpy(signals).float()
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0] > x[:, 0, 0].median()).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48)), "2x48")


@pytest.mark.parametrize(("rate", "verdict"), [("1e-4", "verified"), ("0", "unverified")])
def test_a_batch_is_repeated_where_no_loader_gives_it(workshop, rate, verdict):
    data = """
        table = torch.tensor(np.load("x.npy"))
        labels = torch.Generator()
        def batches():
            for _ in range(400):
                yield torch.randn(8, 16, generator=labels), torch.randint(1, 3, (8,), generator=labels)
    """
    source = classifier(data, 16, setup="second.weight.data *= 0.01\nsecond.bias.data *= 0", batch="y -= 1")
    report = mend(workshop, source.replace("lr=0.003", f"lr={rate}").replace("in loader", "in batches()"))
    assert report.verdict == verdict, report.reason
    assert ("one repeated batch" in report.checks[1].detail) == (verdict == "verified")
