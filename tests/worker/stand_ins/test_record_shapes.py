"""Records whose reader hides what it wants from the source, and shows it only by its errors."""

import textwrap

import pytest

from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, classifier, with_own_data

# Nothing can be followed through `hidden`.
READING = "import json, pickle\nhidden = eval('lambda value: value')\n"

READERS = {
    "a number is a list": "[len(hidden(each['steps'])) for each in json.load(open('train.json'))]",
    "a number is text": "[hidden(each['a']).split()[5] for each in json.load(open('train.json'))]",
    "words are numbers": "[torch.tensor(hidden(each['tokens'])) for each in json.load(open('train.json'))]",
    "words are codes": "size = max(hidden(each['tokens'])[0] for each in json.load(open('train.json'))) + 1",
    "a line's words are text": "[hidden(json.loads(line)['tokens']).split() for line in open('train.jsonl')]",
    "a line lacks a key": "[(each['a'], hidden(each)['b']) for each in [json.loads(x) for x in open('train.jsonl')]]",
    "a table is a counter": "hidden(pickle.load(open('vocab.pkl', 'rb'))).most_common(5)[4]",
    "an array is a table": "hidden(pickle.load(open('sets.pkl', 'rb')))['train'].shape",
    "an array is a pair": "left, right = hidden(pickle.load(open('sets.pkl', 'rb')))\nassert left.ndim == 2",
    "a number points into a list": "[[1, 2][hidden(each['at'])] for each in json.load(open('train.json'))]",
    "a number is a sound": "[__import__('soundfile').read(hidden(each[0])) for each in json.load(open('train.json'))]",
    "keys are named bytes": "PART = b'train'\npickle.load(open('sets.pkl', 'rb'), encoding='bytes')[PART].shape",
}


@pytest.mark.parametrize("reader", READERS.values(), ids=READERS)
def test_a_part_takes_the_form_that_the_error_asks_for(workshop, reader):
    assert_repaired(mend(workshop, with_own_data(READING + reader)), "is missing. Synthetic")


def test_files_that_a_dataset_reads_by_their_number_each_hold_a_sample(workshop):
    data = """
        import json

        class Numbered:
            def __len__(self):
                return 64

            def __getitem__(self, at):
                sample = json.load(open(f"train/{at}.json"))
                return torch.tensor(sample["features"]), sample["label"]

        loader = DataLoader(Numbered(), 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 16)), "train/*.json is missing")


def test_a_pickled_model_is_a_checkpoint(workshop):
    setup = "import pickle\nfirst.load_state_dict(pickle.load(open('resnet50_weight.pkl', 'rb'))['body'])"
    assert_repaired(mend(workshop, with_own_data(setup)), "resnet50_weight.pkl is missing, so the weights were random")


def test_made_up_records_hold_back_no_edit_to_a_running_sum(workshop):
    setup = READING + "[each['label'] for each in json.load(open('train.json'))]\ntotal = 0"
    report = mend(workshop, with_own_data(setup, epoch_end="total += loss.data\nprint(total[0])"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", [*REPAIR, "print(total)"]), report.reason


def test_made_up_records_are_not_blamed_for_a_name_that_nothing_defines(workshop):
    report = mend(workshop, with_own_data(READING + "json.load(open('train.json'))\nnext(loaders)"))
    assert report.reason_code == "script_error" and "Nothing in that file defines the name" in report.reason


def test_listed_files_keep_their_format_when_they_get_a_key(workshop):
    setup = (
        READING + "from scipy.io import loadmat\n[loadmat(f'clips/{x}')[hidden('pool')] for x in os.listdir('clips')]"
    )
    assert_repaired(mend(workshop, with_own_data(setup)), "clips/*")


def test_a_table_with_bars_lists_recordings_and_their_words(workshop):
    setup = "import pandas\nassert len(pandas.read_csv('metadata.csv', sep='|', header=None)[1][0].split()) == 12"
    assert_repaired(mend(workshop, with_own_data(setup)), "metadata.csv is missing")


def test_lines_that_are_opened_as_files_name_images(workshop):
    data = """
        from PIL import Image

        paths = eval("lambda value: value")([line.strip() for line in open("train.txt")])
        x = torch.stack([torch.tensor(np.array(Image.open(path).resize((4, 4)))) / 255 for path in paths])
        loader = DataLoader(TensorDataset(x, (x[:, 0, 0, 0] > x[:, 0, 0, 0].median()).long()), 8, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 48)), "train.txt is missing")


def test_an_array_that_is_all_padding_beside_sentences_becomes_sentences(workshop):
    setup = """
        table = pickle.load(open("train.pkl", "rb"))
        sentences = [torch.LongTensor(ids) for ids in table["sentences"]]
        words = torch.tensor(table["others"][1][:3]).long().sum()
    """
    source = with_own_data(READING + textwrap.dedent(setup), batch="x = x * words / words")
    assert_repaired(mend(workshop, source), "train.pkl is missing")
