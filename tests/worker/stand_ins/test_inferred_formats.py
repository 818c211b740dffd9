"""Files whose format follows from the code that reads them. Each reader is run on what is made up for it."""

import ast
import os
import re
import textwrap

import pytest

from rewriter.rulekit import SourceFile
from rewriter.sources import Sources
from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.engine.surroundings import arrays, contents, error_shapes, file_names, formats
from worker.probe.standins import synthetic
from worker.probe.standins.supply import Supply
from worker.stand_ins import WORDS, Data, StandIns
from worker.trace import Ending, Miss, Trace

READERS = {
    "train.prep": """
        found = []
        for line in open(PATH):
            sent = line.strip().split(" ")
            found.append(sent[1:])
        assert min(map(len, found)) > 5
    """,
    "clicks.tsv": """
        import pandas
        found = pandas.read_csv(PATH, sep="\\t", names=["SessionId", "ItemId"])
        assert 1 < found.SessionId.nunique() < len(found) / 4
    """,
    "word2id.pkl": """
        def update(max_size):
            pass
        found = {}
        found.update(pickle.load(open(PATH, "rb")))
    """,
    "triplets.txt": """
        found = [(line.split()[0], line.split()[1], line.split()[2]) for line in open(PATH)]
        assert all(0 <= int(each) < len(found) for row in found for each in row)
    """,
    "people.json": """
        found = [each["unit"]["GT_bbox"] for each in json.load(open(PATH))]
        assert all(left < right and top < bottom for left, top, right, bottom in eval(str(found)))
    """,
    "pairs.tsv": """
        with open(PATH) as stream:
            lines = stream.read().strip().split("\\n")
        found = [[side.split(" ") for side in line.split("\\t")] for line in lines]
        assert len(found[0]) == 2 and len(found[0][1]) > 3
    """,
    "reviews": """
        KINDS = {"good": 0, "bad": 1}
        found = []
        with open(PATH) as stream:
            next(stream)
            for line in stream:
                verdict, text = line.strip().split("|||")
                found.append((KINDS[verdict], text.split()))
        assert {each for each, _ in found} == {0, 1}
    """,
    "faces.lst": """
        def parse(entry):
            cells = entry.split("\\t")
            return os.path.exists(cells[0]), int(cells[1]), [int(cells[2 + at]) for at in range(10)]
        found = [parse(line) for line in open(PATH).readlines()]
    """,
    "vectors.50d.txt": """
        found = {}
        for line in open(PATH):
            cells = line.split()
            word = cells[0]
            found[word] = list(map(float, cells[1:]))
        assert all(len(each) == 50 and word.isalpha() for word, each in found.items())
    """,
    "train.csv": """
        rows = csv.reader(open(PATH), delimiter=";")
        next(rows)
        found = [(int(row[0]), row[2].split(), float(row[-1])) for row in rows]
    """,
    "nli.jsonl": """
        found = []
        for line in open(PATH):
            pair = json.loads(line)
            found.append((pair["premise"].split(), ["no", "yes"].index(pair["gold"]), pair["id"] + 1))
    """,
    "squad.json": """
        found = []
        for article in json.load(open(PATH))["data"]:
            for asked in article["qas"]:
                found.append((asked["question"].lower(), asked["tokens"][asked["start"]]))
    """,
    "splits.pkl": """
        with open(PATH, "rb") as stream:
            (x, labels), word2id = pickle.load(stream)
        found = list(zip(x.astype("float32"), labels.reshape(-1)))
        assert word2id["<unk>"] < len(word2id)
    """,
    "corpus.pt": """
        saved = torch.load(PATH)
        found = [torch.LongTensor(each) for each in saved["train"]["sentences"]]
        assert max(map(max, found)) < saved["vocab_size"]
    """,
}


def reading(folder, source):
    (folder / "train.py").write_text(source)
    file = SourceFile("train.py", source.encode())
    [call] = [each for each in file.nodes(ast.Call) if each.args and file.code(each.args[0]) == "PATH"]
    return Trace(ending=Ending(kind="error"), stacks=[(file.span(call),)], lines={"train.py": {1}})


def inferred(folder, path, source):
    return list(formats.inferred(path, 0, reading(folder, source), Sources(folder)))


def lay_out(folder, *data):
    Supply([each.model_dump() for each in data], 20, None, folder / "cache", lambda *_: None).lay_out()


def test_the_host_and_the_probe_agree_on_the_vocabulary():
    assert len(set(synthetic.text(100, "train.txt").split())) == WORDS


@pytest.mark.parametrize("path", READERS)
def test_a_reader_takes_the_file_that_is_made_for_it(tmp_path, monkeypatch, path):
    monkeypatch.chdir(tmp_path)
    source = "import csv, json, os, pickle, torch\n" + textwrap.dedent(READERS[path])
    lay_out(tmp_path, *inferred(tmp_path, path, source))
    exec(source, names := {"PATH": path})
    assert len(names["found"]) >= 20


@pytest.mark.parametrize(
    "source",
    [
        "import torch\nsaved = torch.load(PATH)\nnet.load_state_dict(saved['generator'])",
        "for line in open(PATH):\n    words = line.split() + ['<eos>']",
    ],
)
def test_checkpoints_and_plain_text_are_left_to_their_own_stand_ins(tmp_path, source):
    assert inferred(tmp_path, "file", source) == []


def test_settings_are_never_made_up(tmp_path):
    trace = reading(tmp_path, "import json\nrate = json.load(open(PATH))['rate']")
    miss = Miss(how="read", path="configs/small.json", site=0)
    assert list(contents.wanted(miss, StandIns(), trace, Sources(tmp_path))) == []


@pytest.mark.parametrize(
    "test",
    [
        r"re.search(r'([-\d]+)_c(\d)', name)",
        r"re.match(r'^obj(\d{3})__(\d+)\.jpg$', name)",
        "name.endswith('_leftEye.png')",
        "int(name.split('_')[0])",
    ],
)
def test_files_are_named_as_the_script_expects(tmp_path, monkeypatch, test):
    monkeypatch.chdir(tmp_path)
    file = SourceFile("train.py", f"import re\n{test}".encode())
    lay_out(tmp_path, next(file_names.renamed(Data(path="all/*.png", kind="images", shape=(3, 4, 4)), [file])))
    names = os.listdir("all")
    assert len(names) == 20 and all(eval(test, {"re": re, "name": name}) for name in names)


def test_an_archives_arrays_have_the_shapes_that_the_script_implies(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source = """
        import numpy as np
        def load():
            return np.load(PATH)
        digits = load()
        images = digits["train_x"].astype("float32").transpose(0, 3, 1, 2)
        labels = np.argmax(digits["train_y"], axis=1)
        others = np.reshape(digits["test_x"], (30, 4, 4))[range(len(digits["test_y"]))]
    """
    trace, miss = reading(tmp_path, source := textwrap.dedent(source)), Miss(how="read", path="digits.npz", site=0)
    lay_out(tmp_path, *arrays.of_file(Data(path=miss.path, kind="array"), miss, trace, Sources(tmp_path)))
    exec(source, names := {"PATH": miss.path})
    assert [names[each].shape for each in ("images", "labels", "others")] == [(20, 3, 32, 32), (20,), (30, 4, 4)]


@pytest.mark.parametrize(
    ("made", "error", "first_line"),
    [
        (Data(path="a.csv", kind="array", shape=(2,)), "\"['date', 'OT'] not in index\"", "date,OT,data0,data1"),
        (Data(path="a.txt", kind="list"), "not enough values to unpack (expected 3, got 2)", "00000.png 0 0"),
        (Data(path="a.txt", kind="list"), "invalid literal for int() with base 10: '00000.png'", "0 0"),
    ],
)
def test_an_error_corrects_the_columns(tmp_path, monkeypatch, made, error, first_line):
    monkeypatch.chdir(tmp_path)
    trace = Trace(ending=Ending(kind="error", message=error), stand_ins={f"data:{made.path}": ""})
    now = StandIns(data=(made,))
    lay_out(tmp_path, *next(each for each in error_shapes.from_the_error(now, (), trace) if each != now).data)
    assert (tmp_path / made.path).read_text().splitlines()[0] == first_line


def test_the_readmes_generator_makes_a_small_set(workshop):
    generator = """
        import argparse
        import numpy as np
        parser = argparse.ArgumentParser()
        parser.add_argument("--num-train", type=int, default=1000000000)
        np.save("orbits.npy", np.random.randn(parser.parse_args().num_train * 8, 5, 7).astype("float32"))
    """
    data = """
        x = torch.tensor(np.load("data/orbits.npy"))
        loader = DataLoader(TensorDataset(x, (x[:, 0].sum(1) > 0).long()), 8, shuffle=True)
    """
    files = {
        "train.py": classifier(data, 35),
        "data/generate_dataset.py": textwrap.dedent(generator),
        "README.md": "```\ncd data\npython generate_dataset.py\n```",
    }
    assert_repaired(mend(workshop, files), "`python generate_dataset.py --num-train 32`")


def test_the_readmes_converter_runs_on_the_raw_data_that_the_project_has(workshop):
    data = """
        x, y = torch.load("table.pt")
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
    """
    files = {
        "train.py": classifier(data, 2),
        "preprocess.py": "import sys, numpy, torch\nx = torch.tensor(numpy.loadtxt(sys.argv[1])).float()\n"
        "torch.save((x, (x[:, 0] > 0).long()), 'table.pt')",
        "raw/table.txt": "".join(f"{at % 2 * 2 - 1} {at % 7}\n" for at in range(200)),
        "README.md": "Run `python preprocess.py raw/table.txt` first.",
    }
    assert_repaired(mend(workshop, files), "`python preprocess.py raw/table.txt`")


def test_numbers_that_an_embedding_refuses_become_words(workshop):
    data = """
        rows = [[int(word) for word in line.split()] for line in open("indexed.txt")]
        x = nn.Embedding(70, 2)(torch.tensor(rows)[:, :1]).detach()
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0] > 0).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 2)), "indexed.txt is missing")


def test_a_vocabulary_its_embeddings_and_records_fit_each_other(workshop):
    data = """
        import json, pickle

        MOODS = {"calm": 0, "angry": 1}
        assert os.path.exists("vocab.pkl"), "vocab.pkl is missing"
        id2word = pickle.load(open("vocab.pkl", "rb"))
        numbers = {word: at for at, word in enumerate(id2word)}
        table = np.load("embedding.npy")
        assert table.shape == (len(numbers), 300)
        posts = json.load(open("train.json"))
        rows = [(table[[numbers[word] for word in post["tokens"]]].mean(0), MOODS[post["mood"]]) for post in posts]
        loader = DataLoader(rows, 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 300)), "vocab.pkl", "embedding.npy", "train.json")


def test_class_folders_get_the_names_that_the_script_looks_up(workshop):
    data = """
        from torchvision import datasets, transforms

        found = datasets.ImageFolder("facades", transforms.Compose([transforms.Resize(2), transforms.ToTensor()]))
        kept = [found.class_to_idx[name] for name in ("day", "night")]
        loader = DataLoader(found, 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "facades/*/*.png")


def test_a_record_gets_a_key_that_only_the_run_shows(workshop):
    data = """
        import json
        rows = json.load(open("rows.json"))
        wanted = "".join(["qi", "d"])
        loader = DataLoader([(torch.eye(4)[row[wanted] % 2], row["label"]) for row in rows], 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 4)), "rows.json is missing")


def test_a_table_that_is_copied_into_an_embedding_gets_its_rows_and_a_checkpoint_its_name(workshop):
    setup = """
        nn.Embedding(38, 40).weight.data.copy_(torch.FloatTensor(np.load("table.npy")))
        assert "resnet-50" == torch.load("pretrained.pth")["arch"]
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "table.npy", "pretrained.pth")


def test_a_bound_is_cast_on_made_up_labels_only_where_the_script_makes_the_integers(workshop):
    data = """
        x, y = torch.tensor(np.load("x.npy")).float(), torch.tensor(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
    """
    own = mend(workshop, classifier(data, 16, batch="row, _ = x[:, :2].long().T\nrow.clamp_(0, torch.tensor(3.0))"))
    assert own.verdict == "verified" and "row.clamp_(0, int(torch.tensor(3.0)))" in own.patch
    guessed = mend(workshop, classifier(data, 16, batch="y.clamp_(0, torch.tensor(3.0))"))
    assert "int(" not in guessed.patch + (guessed.candidate or "")


def test_an_array_that_goes_into_an_embedding_holds_integers(workshop):
    data = """
        x, y = torch.from_numpy(np.load("rows.npy")), torch.from_numpy(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
        embedding = nn.Embedding(100, 2)
    """
    assert_repaired(mend(workshop, classifier(data, 32, batch="x = embedding(x)")), "rows.npy")


def test_a_signal_that_is_halved_to_a_fixed_length_gets_a_length_that_fits():
    error = "Sizes of tensors must match except in dimension 1. Expected size 1 but got size 8 for tensor number 1"
    signals = Data(path="clips/*.npy", kind="array", shape=(2, 1024))
    table = Data(path="speakers.npy", kind="array", shape=(4,))
    trace = Trace(
        ending=Ending(kind="error", message=error), stand_ins={"data:clips/*.npy": "", "data:speakers.npy": ""}
    )
    now = StandIns(data=(signals, table))
    guesses = [each.data for each in error_shapes.from_the_error(now, (), trace) if each != now]
    assert [data[0].shape for data in guesses[:2]] == [(2, 16_384), (2, 16_000)]
    assert all(data[1] == table for data in guesses)


def test_a_byte_mask_that_no_made_up_file_gave_is_mended(workshop):
    data = """
        import json

        rows = [json.loads(line) for line in open("data/train.jsonl")]
        y = torch.tensor([int(row["label"]) for row in rows])
        loader = DataLoader(TensorDataset(torch.randn(len(y), 4) + y[:, None], y), 8, shuffle=True)

        def hidden(x, mask):
            return x.masked_fill(mask, 0)
    """
    report = mend(workshop, classifier(data, 4, batch="x = hidden(x, torch.ByteTensor([0, 0, 0, 1]))"))
    assert report.verdict == "verified" and "mask.bool()" in report.patch, report.reason


def test_a_signal_that_is_shorter_than_a_kernel_gets_the_length_that_the_script_names(workshop):
    data = """
        parser = argparse.ArgumentParser()
        parser.add_argument("--isize", type=int, default=320)
        length = parser.parse_args().isize
        x, y = torch.tensor(np.load("beats.npy")).float(), torch.tensor(np.load("labels.npy"))
        loader = DataLoader(TensorDataset(x, y), 8, shuffle=True)
    """
    batch = "x = nn.functional.conv1d(x[:, None], torch.full((1, 1, 300), 0.01))"
    assert_repaired(mend(workshop, classifier(data, 21, batch=batch)), "beats.npy")


@pytest.mark.parametrize(("path", "kinds"), [("train.tok9", ["text"]), ("train.cfg9", [])])
def test_a_corpus_may_have_any_ending_but_that_of_settings(tmp_path, path, kinds):
    trace = reading(tmp_path, "found = [line.split() for line in open(PATH)]")
    wanted = contents.wanted(Miss(how="read", path=path, site=0), StandIns(), trace, Sources(tmp_path))
    assert [each.kind for each in wanted] == kinds


def test_a_file_that_is_first_only_counted_takes_the_format_of_its_last_reader(workshop):
    data = """
        count = sum(1 for _ in open("lists/train.txt"))
        rows = [(float(line.split(" ")[1]), int(line.strip().split(" ")[2])) for line in open("lists/train.txt")]
        x, y = zip(*rows)
        loader = DataLoader(TensorDataset(torch.tensor(x)[:, None], torch.tensor(y) % 2), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 1)), "lists/train.txt")


def test_a_series_of_doubles_has_a_label_for_each_column(workshop):
    data = """
        series, labels = np.load("train.npy"), np.load("labels.npy")
        width = labels.shape[1]
        x = torch.DoubleTensor(torch.from_numpy(series)).float().view(-1, width)
        loader = DataLoader(TensorDataset(x, (x[:, 0] > x[:, 0].mean()).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, "width")), "labels.npy")
