"""Data that lies deeper, or in more files, than the first error shows."""

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier


def test_a_folder_for_each_sample_holds_an_image_and_a_table(workshop):
    data = """
        from PIL import Image

        folders = [f"scenes/{name}" for name in sorted(os.listdir("scenes")) if os.path.isdir(f"scenes/{name}")]
        assert folders

        def load(folder):
            picture = np.array(Image.open(f"{folder}/view.png").resize((2, 2)), "float32").ravel() / 255
            return np.append(picture, np.loadtxt(f"{folder}/light.txt", "float32")[:3]), folders.index(folder)

        loader = DataLoader([load(folder) for folder in folders] * 40, 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 15)), "scenes/*/*.png", "scenes/*/*.txt")


def test_folders_that_the_script_knows_by_the_dozen_are_filled_as_it_lists_them(workshop):
    data = """
        from PIL import Image

        files = [f"places/of{at}/{name}" for at in range(100) for name in sorted(os.listdir(f"places/of{at}"))[:2]]
        pixels = [np.array(Image.open(file).resize((2, 2)), "float32") / 255 for file in files]
        loader = DataLoader([(each, int(each.mean() > 0.5)) for each in pixels], 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "places/**/*.png")


def test_an_error_after_epochs_that_were_all_empty_gets_the_files(workshop):
    data = """
        rows = [(np.load(file), at % 2) for at, file in enumerate(sorted(glob.glob("rows/*.npy")))]
        loader = DataLoader(rows, 4)
    """
    assert_repaired(mend(workshop, classifier(data, 16) + "print(1 / len(rows))\n"), "rows/*.npy")


def test_a_cache_that_the_script_would_make_is_not_made_up(workshop):
    data = """
        if not os.path.exists("words.npy"):
            words = open("corpus.txt").read().split()
            np.save("words.npy", np.unique(words, return_inverse=True)[1])
        ids = torch.from_numpy(np.load("words.npy")[:641]) % 60
        loader = DataLoader(TensorDataset(torch.eye(60)[ids[:-1]], ids[1:]), 32, shuffle=True)
    """
    report = mend(workshop, classifier(data, 60, classes=60))
    assert_repaired(report, "corpus.txt")
    assert not any("words.npy" in each for each in report.substitutions)


def test_files_that_one_test_asks_for_are_all_made(workshop):
    data = """
        import urllib.request

        if not (os.path.exists("processed/training.pt") and os.path.exists("processed/test.pt")):
            urllib.request.urlopen("http://data.invalid/mnist")
        pixels, labels = torch.load("processed/training.pt")
        loader = DataLoader(TensorDataset(pixels / 255, labels), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 784, classes=10)), "processed/training.pt")


def test_the_reason_offers_the_readmes_command_for_making_the_data(workshop):
    files = {
        "train.py": classifier('loader = np.load("data/orbits.npy").item()["loader"]', 4),
        "data/generate_orbits.py": "",
        "README.md": "```\ncd data\npython generate_orbits.py --count 9\n```",
    }
    assert 'prepare = "cd data && python generate_orbits.py --count 9"' in mend(workshop, files).reason


def test_a_folder_that_was_made_for_one_within_it_still_gets_its_own_classes(workshop):
    data = """
        from PIL import Image

        noise = [Image.open(f"train/_noise/{name}") for name in os.listdir("train/_noise")]
        kinds = sorted(each for each in os.listdir("train") if each[0] != "_" and os.path.isdir(f"train/{each}"))
        files = [(f"train/{kind}/{name}", at) for at, kind in enumerate(kinds) for name in os.listdir(f"train/{kind}")]
        samples = [(np.float32(Image.open(path).resize((2, 2))) / 255, label) for path, label in files]
        loader = DataLoader(samples, 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "train/_noise/*", "train/*/*")
