"""Datasets of several files or splits, each with many samples."""

import shutil
from types import SimpleNamespace

import pytest

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.probe.standins.supply import Supply
from worker.stand_ins import Data


def test_files_that_a_script_names_one_by_one_are_made_at_once_and_differ(workshop):
    data = """
        days = [np.load(f"days/{month}/{day}.npy") for month in ("may", "june") for day in range(30)]
        assert len(days[0]) > 8 and (days[0] != days[1]).any()
        x = torch.tensor(np.concatenate([each[:8] for each in days]))
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "days/**/*.npy is missing")


def test_a_folder_that_is_read_as_tables_gets_tables(workshop):
    data = """
        tracks = []
        for name in sorted(os.listdir("tracks")):
            tracks.append(np.loadtxt(os.path.join("tracks", name), delimiter="\\t", dtype="float32"))
        x = torch.tensor(np.concatenate(tracks))
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0.5).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "tracks/*.txt is missing")


def test_a_pickle_that_is_indexed_by_a_splits_name_gets_each_split(workshop):
    data = """
        import pickle

        def part(split):
            whole = pickle.load(open("clips.pkl", "rb"))
            x, y = whole[split]["vision"].astype("float32"), whole[split]["labels"].astype(int)
            return torch.tensor(x), torch.tensor(y)

        (x, y), held_out = (part(each) for each in "train test".split())
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "clips.pkl is missing")


def test_labels_count_from_1_for_a_script_that_takes_1_off(workshop):
    data = """
        x, y = torch.tensor(np.load("x.npy")), torch.tensor(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y - 1), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "labels.npy is missing")


def test_a_first_field_from_which_1_is_taken_is_a_class_and_no_row_number(workshop):
    data = """
        import csv

        firsts, texts = [], []
        for row in csv.reader(open("train.csv")):
            firsts.append(int(row[0]) - 1)
            texts.append(row[1].lower().split())
        words = sorted({word for text in texts for word in text})
        x = torch.tensor([[float(word in text) for word in words] for text in texts])
        loader = DataLoader(TensorDataset(x, torch.tensor(firsts)), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, "len(words)", "len(set(firsts))")), "train.csv is missing")


def test_a_list_whose_first_field_is_opened_later_names_images_and_their_boxes(workshop):
    data = """
        from PIL import Image

        truth, loader = {}, []
        for line in open("train.txt"):
            cells = line.split(" ")
            truth[cells[0]] = []
            for cell in cells[1:]:
                truth[cells[0]].append([int(float(each)) for each in cell.split(",")])
        for key in list(truth):
            picture = Image.open(f"photos/{key}").resize((2, 2))
            [(left, top, right, bottom, kind)] = truth[key]
            assert left < right and top < bottom
            loader.append((np.array(picture, "float32") / 255, kind))
        loader = DataLoader(loader, 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "train.txt is missing", "photos/*.png")


@pytest.mark.parametrize(
    "names",
    [
        'sorted(glob.glob("notes/*.json"))',
        '[f"notes/{each[:-4]}.json" for each in os.listdir("photos") if os.path.getsize(f"photos/{each}")]',
    ],
    ids=["listed", "named after an image"],
)
def test_each_sample_has_a_record_of_its_own(workshop, names):
    data = f"""
        import json

        samples = []
        for name in {names}:
            with open(name) as stream:
                record = json.load(stream)
            corners = [shape["bbox"] for shape in record["shapes"]]
            samples.append((torch.tensor(record["features"]).float(), int(record["label"])))
            assert len(corners[0]) == 4
        assert len({{label for _, label in samples}}) == 2
        loader = DataLoader(samples, 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "notes/*.json")


def test_an_index_into_a_made_up_array_with_too_few_axes_is_not_edited(workshop):
    data = """
        rows = np.load("signals.npy")
        x = torch.tensor(np.array([[channel[0] - channel[-1] for channel in row][:4] for row in rows]))
        loader = DataLoader(TensorDataset(x, (x[:, 0] > x[:, 0].mean()).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 4)), "signals.npy")


def test_classes_that_a_script_knows_by_name_each_get_a_folder(workshop):
    data = """
        from PIL import Image

        def of_class(at):
            paths = sorted(glob.glob(f"drawings/alphabet{at % 7}/character{at:02}/*.png"))
            return torch.stack([torch.tensor(np.array(Image.open(path).resize((4, 4)))) / 255 for path in paths])[:10]

        x = torch.cat([of_class(at) for at in range(40)])
        loader = DataLoader(TensorDataset(x, torch.arange(400) // 10), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48, classes=40)), "drawings/**/*.png is missing")


def test_arrays_that_a_dataset_reads_by_their_number_each_hold_a_sample(workshop):
    data = """
        class Scenes:
            def __len__(self):
                return 64

            def __getitem__(self, at):
                return np.load(f"image/{at}.npy"), np.load(f"label/{at}.npy")

        loader, head = DataLoader(Scenes(), 4, shuffle=True), nn.Conv2d(3, 2, 1)
    """
    batch = "nn.functional.cross_entropy(head(x), y)\nx, y = x.mean((2, 3)), y[:, 0, 0]"
    assert_repaired(mend(workshop, classifier(data, 3, batch=batch)), "label/*.npy is missing. Synthetic labels")


def test_a_real_list_of_numbered_images_gets_all_its_folders_at_once(workshop):
    data = """
        from PIL import Image

        names = open("list.txt").read().split()
        x = torch.tensor(np.stack([Image.open(name).resize((2, 2)) for name in names])) / 255
        loader = DataLoader(TensorDataset(x, torch.arange(len(x)) % 2), 4, shuffle=True)
    """
    names = "".join(f"art/kind{at}/{at:05}.jpg\n" for at in range(100))
    assert_repaired(mend(workshop, {"train.py": classifier(data, 12), "list.txt": names}), "art/**/*.jpg is missing")


def test_a_windows_path_is_followed_like_any_other(workshop):
    data = r"""
        rows = []
        for name in sorted(glob.glob("H:\\sounds/*.wav")):
            rows.append(np.load(name.replace("sounds", "rows").replace("wav", "npy")))
        x = torch.tensor(np.array(rows))
        loader = DataLoader(TensorDataset(x, torch.arange(len(x)) % 2), 4)
    """
    report = mend(workshop, classifier(data, 16, epoch_end="print(1 / len(loader))"))
    assert_repaired(report, "H:\\rows/*.npy is missing")


@pytest.mark.parametrize(
    ("use", "note"),
    [
        ("np.load(name).reshape(-1, 3)[1000]", "array of shape 1024x3"),
        (
            "scan, far = torch.tensor(np.load(name)), depth(name); scan[2, :, :].ravel() - far[:, :, :].ravel()",
            "of shape 1x",
        ),
    ],
    ids=["a cloud", "a depth map"],
)
def test_an_array_for_each_sample_takes_the_shape_that_its_use_shows(workshop, use, note):
    setup = f"""
        depth = lambda name: torch.tensor(np.load(name.replace("scans", "depths")))
        name = sorted(glob.glob("scans/*.npy"))[0]
        {use}
    """
    assert_repaired(mend(workshop, with_own_data(setup)), note)


def test_a_dataset_that_has_no_files_gets_a_flag_for_each_class(workshop):
    data = """
        import pickle

        class Tagged:
            def __init__(self):
                self.entries = pickle.load(open("settings/tagged.pkl", "rb"))

            def __len__(self):
                return len(self.entries)

            def __getitem__(self, at):
                features, label = self.entries[at]
                return features, label

        loader = DataLoader(Tagged(), 4, shuffle=True)
    """
    source = classifier(data, 16, classes=20, batch="x, y = x.float(), (y * torch.ones(20)).argmax(1)")
    assert_repaired(mend(workshop, source), "Synthetic labels of shape 20")


def test_the_files_of_an_earlier_guess_make_room_on_a_full_disk(tmp_path, monkeypatch):
    def lay_out(folder, side):
        data = Data(path=f"{tmp_path}/{folder}/*.png", kind="images", shape=(3, side, side))
        Supply([data.model_dump()], 4, None, tmp_path / "cache", lambda *_: None).lay_out()
        return set((tmp_path / "cache").iterdir())

    given_up = lay_out("first", 8)
    shutil.rmtree(tmp_path / "first")
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=100, free=90))
    in_use = lay_out("second", 9) - given_up
    assert all(file.exists() for file in given_up)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=100, free=10))
    left = lay_out("third", 10)
    assert in_use and in_use < left and left.isdisjoint(given_up)


def test_a_pattern_may_leave_out_the_dot_of_its_suffix(workshop):
    data = """
        x = torch.stack([torch.tensor(np.load(path)).float().flatten()[:4] for path in glob.glob("rows/*npy")])
        loader = DataLoader(TensorDataset(x, (x[:, 0] > x[:, 0].mean()).long()), 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 4)), "rows/*.npy")
