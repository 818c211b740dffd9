"""Dataset classes whose files cannot be made up."""

import numpy as np
import pytest

from tests.generated import projects
from tests.scripts import judge_edit, mend
from tests.worker.stand_ins.repos import assert_repaired, classifier
from worker.task_spec import TaskSpec

DATABASE = """
    import io, sqlite3
    from PIL import Image
    from torchvision import transforms

    class Stored(torch.utils.data.Dataset):
        def __init__(self, path, transform):
            super().__init__()
            assert os.path.isfile(path), "Build the database first"
            self.__rows = sqlite3.connect(path).execute("select blob, kind from pictures").fetchall()
            self.num_classes = len({kind for _, kind in self.__rows})
            self.transform = transform

        def __len__(self):
            return len(self.__rows)

        def __getitem__(self, index):
            blob, target = self.__rows[index]
            img = Image.open(io.BytesIO(blob)).convert("RGB")
            img = self.transform(img)
            return img, target

    data = Stored("store/pictures.db", transforms.Compose([transforms.Resize((6, 6)), transforms.ToTensor()]))
    loader = DataLoader(data, 8, shuffle=True)
"""

CATALOGUE = """
    import xml.etree.ElementTree as xml
    from PIL import Image

    def read(path):
        with open(path, "rb") as file:
            return np.asarray(Image.open(file).convert("L").resize((5, 5)), "float32") / 255

    class Base:
        def __len__(self):
            return self.size

        def __getitem__(self, index):
            entry = self.entries[index % self.size]
            if not os.path.exists(os.path.join(self.root, entry["file"])):
                return None
            return {"pixels": read(os.path.join(self.root, entry["file"])), "label": entry["kind"] - 1}

    class Catalogue(Base):
        def __init__(self, root):
            self.entries = []
            self.scan(root)
            self.root, self.size = root, len(self.entries)

        def scan(self, root):
            for node in xml.parse(f"{root}/index.catalogue").iter("item"):
                self.entries.append({"file": node.get("file"), "kind": int(node.get("kind"))})

    batches = DataLoader(Catalogue("museum"), 8, shuffle=True)
    loader = [(each["pixels"], each["label"]) for each in batches] * 2
"""

SCENES = """
    import json
    from PIL import Image

    class Scenes(torch.utils.data.Dataset):
        def __init__(self):
            with open("scenes.index") as file:
                self.files = [json.loads(line) for line in file]
            self.labels = [each["kind"] for each in self.files]

        def __len__(self):
            return len(self.files)

        def __getitem__(self, index):
            path = self.files[index]["left"]
            image = Image.open(path)
            label = Image.open(path.replace("left", "fine"))
            return np.asarray(image.resize((4, 4)), "float32") / 255, int(np.asarray(label).max())

    data = Scenes()
    weights = [[2.0, 1.0][kind] for kind in data.labels]
    loader = DataLoader(data, 8, sampler=torch.utils.data.WeightedRandomSampler(weights, len(data)))
"""

SENTENCES = """
    import shelve

    class Sentences(torch.utils.data.Dataset):
        def __init__(self):
            self.table = shelve.open("corpus/sentences", "r")

        def __len__(self):
            return len(self.table)

        def __getitem__(self, index):
            words, label = self.table[str(index)]
            return torch.LongTensor(words[:6]), label

    loader = DataLoader(Sentences(), 8, shuffle=True)
"""

STORED = classifier(DATABASE, 108, "data.num_classes")


def test_samples_go_through_the_scripts_transforms(workshop):
    report = mend(workshop, STORED)
    assert_repaired(report, "statements were left out", "Synthetic images")
    assert any("not checked" in each and "dataset's files" in each for each in report.caveats)


def test_the_scripts_own_reader_opens_a_made_up_image(workshop):
    assert_repaired(mend(workshop, classifier(CATALOGUE, 25)), "statements were left out")


def test_a_mask_differs_from_its_image_and_a_sampler_gets_labels(workshop):
    assert_repaired(mend(workshop, classifier(SCENES, 48)), "Synthetic masks", "Synthetic images")


def test_words_are_numbers(workshop):
    assert_repaired(mend(workshop, classifier(SENTENCES, 48, batch="x = nn.functional.one_hot(x, 8).float()")))


WRAPPED = """
class Wrapper:
    def __len__(self):
        return len(data)

    def __getitem__(self, index):
        return data[index]

loader = DataLoader(Wrapper(), 8"""


@pytest.mark.parametrize(
    "edits",
    [
        {"return img, target": "img = img.view(7, 7)\n        return img, target"},
        {"ToTensor()": "ToTensor(), lambda img: img.view(7, 7)"},
        {"ToTensor()": "ToTensor(), lambda img: img.view(7, 7)", "loader = DataLoader(data, 8": WRAPPED},
    ],
    ids=["after the reading", "in a transform", "behind a wrapper"],
)
def test_a_fault_that_real_data_would_meet_is_not_left_out(workshop, edits):
    source = STORED
    for old, new in edits.items():
        source = source.replace(old, new)
    report = mend(workshop, source)
    assert report.verdict in ("failed", "unverified")
    assert "invalid for input" in report.reason


@pytest.mark.parametrize(
    ("edit", "code"),
    [(("(blob)", "(blob[:9])"), "gradients_undecided"), (("img, target\n", "img, 0\n"), "gradients_differ")],
)
def test_a_patch_cannot_hide_a_change_in_the_dataset(workshop, edit, code):
    report = judge_edit(workshop, STORED, ("h *= 2", "h = h * 2"), edit)
    assert report.reason_code == code, report.reason


def test_a_fault_with_real_data_is_not_blamed_on_a_missing_cache(workshop):
    source = """
        class Rows(torch.utils.data.Dataset):
            def __init__(self):
                self.cache = os.path.exists("rows.cache")
                self.rows = np.load("rows.npy")

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, index):
                return self.rows[index, :4], int(self.rows[index, 9])

        os.path.exists("resume.cfg")
        loader = DataLoader(Rows(), 8)
    """
    with projects.on_disk({"train.py": classifier(source, 4)}) as folder:
        np.save(folder / "rows.npy", np.ones((64, 5), "float32"))
        report = workshop.mend(folder, TaskSpec(entry="train.py"))
    assert (report.verdict, report.substitutions) == ("failed", [])
    assert "out of bounds" in report.reason


def test_each_array_of_a_sample_gets_a_shape_of_its_own(workshop):
    data = """
        import sqlite3

        class Pairs(torch.utils.data.Dataset):
            def __init__(self):
                self.rows = sqlite3.connect("store/pairs.db").execute("select * from pairs").fetchall()

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, index):
                features, answer = self.rows[index]
                return features, answer

        loader = DataLoader(Pairs(), 4, shuffle=True)
    """
    batch = "nn.functional.binary_cross_entropy_with_logits(torch.zeros(len(y), 5), y)"
    assert_repaired(mend(workshop, classifier(data, 40, classes=5, batch=batch)), "shape 40 ", "shape 5 ")


def test_a_dataset_gives_clips_and_says_how_wide_its_features_are(workshop):
    data = """
        import sqlite3
        from torchvision import transforms

        class Films(torch.utils.data.Dataset):
            def __init__(self):
                self.rows = sqlite3.connect("store/films.db").execute("select * from films").fetchall()
                self.feature_dim = self.rows[0].shape[1]
                self.transform = transforms.Compose([transforms.Resize(1), transforms.ToTensor()])

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, index):
                clip, label = self.rows[index]
                clip = torch.stack([self.transform(each) for each in clip])
                return clip[:4], label

        loader = DataLoader(Films(), 4, shuffle=True)
        nn.Linear(loader.dataset.feature_dim, 1)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "Synthetic images")


def test_an_array_gets_the_shape_that_the_dataset_gives_it(workshop):
    data = """
        import sqlite3

        class Faces(torch.utils.data.Dataset):
            def __init__(self):
                self.rows = sqlite3.connect("store/faces.db").execute("select points, kind from faces").fetchall()

            def __len__(self):
                return len(self.rows)

            def __getitem__(self, index):
                points, target = self.rows[index]
                points = points.reshape(68, 2)
                return torch.from_numpy(points)[60:] - torch.from_numpy(points)[67], target

        loader = DataLoader(Faces(), 8, shuffle=True)
    """
    report = mend(workshop, classifier(data, 16, batch="assert x.shape[1:] == (8, 2)"))
    assert_repaired(report, "could not read its files")


def test_an_array_that_is_used_as_an_index_becomes_a_class(workshop):
    data = """
        import shelve

        class Steps(torch.utils.data.Dataset):
            def __init__(self):
                self.steps = shelve.open("buffer/steps", "r")

            def __len__(self):
                return len(self.steps)

            def __getitem__(self, index):
                seen = np.array(self.steps[str(index)]["seen"], "float32")
                action = self.steps[str(index)]["action"]
                return seen, action

        loader = DataLoader(Steps(), 8, shuffle=True)
    """
    batch = "y = torch.zeros(len(x), 2).scatter_(1, y.unsqueeze(1), 1)"
    assert_repaired(mend(workshop, classifier(data, 16, batch=batch)), "Synthetic labels")
