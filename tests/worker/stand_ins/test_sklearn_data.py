"""Datasets that scikit-learn would download."""

import pytest

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier

LOADER = "\nloader = DataLoader(TensorDataset(torch.tensor(x).float(), torch.tensor(y).long()), 16, shuffle=True)"
NEWS = """\
from sklearn.datasets import fetch_20newsgroups
from sklearn.feature_extraction.text import HashingVectorizer
news = fetch_20newsgroups(subset="train", categories=["sci.med", "rec.autos"], remove=("headers",))
assert news.target_names == ["rec.autos", "sci.med"]
x, y = HashingVectorizer(n_features=64).transform(news.data).toarray(), news.target"""
DIGITS = """\
from sklearn.datasets import {}
digits = {}
x, y = digits.data[60_000:60_800] / 255, digits.target[60_000:60_800].astype(int)"""
HOUSES = """\
from sklearn.datasets import load_boston
x, y = load_boston(return_X_y=True)
y = y > y.mean()"""


@pytest.mark.parametrize(
    ("data", "features", "classes", "said"),
    [
        (NEWS, 64, 2, "20newsgroups"),
        (DIGITS.format("fetch_openml", "fetch_openml('mnist_784', version=1)"), 784, 10, "mnist_784"),
        (DIGITS.format("fetch_mldata", "fetch_mldata('MNIST original')"), 784, 10, "fetch_mldata`, which is gone"),
        (HOUSES, 13, 2, "load_boston`, which is gone"),
    ],
)
def test_it_is_made_up_in_its_true_form(workshop, data, features, classes, said):
    assert_repaired(mend(workshop, classifier(data + LOADER, features, classes)), said)
