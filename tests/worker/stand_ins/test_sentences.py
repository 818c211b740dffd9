"""Made-up text is as uneven as real text, since scripts count on that or fail on it."""

from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, classifier, with_own_data
from worker.probe.standins import synthetic, tables
from worker.stand_ins import Data


def test_a_tag_is_repeated_for_each_word_of_its_sentence():
    data = Data(path="tagged.txt", kind="list", line="{sentence}\t{label} {more}\t{words}")
    rows = [[len(field.split()) for field in line.split("\t")] for line in tables.lines(data.model_dump(), 20)]
    assert all(words == tags and fixed == 12 for words, tags, fixed in rows)
    assert len({words for words, *_ in rows}) > 3


def test_sentences_pair_with_their_labels_and_make_a_ragged_array(workshop):
    data = """
        ANSWERS = {"yes": 0, "no": 1}
        texts = [line.rstrip() for line in open("pairs/first.train")]
        answers = [ANSWERS[line.rstrip()] for line in open("pairs/gold.train")]
        assert len(texts) == len(answers)
        sentences = np.array([text.split() for text in texts])
        x = torch.tensor([[each.count("bax"), len(each) / 10] for each in sentences])
        loader = DataLoader(TensorDataset(x, torch.tensor(answers)), 8, shuffle=True)
    """
    report = mend(workshop, classifier(data, 2))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [
        "sentences = np.array([text.split() for text in texts], dtype=object)",
        *REPAIR,
    ]


def test_sessions_of_clicks_make_a_ragged_array(workshop):
    data = """
        import pickle
        clicks, targets = pickle.load(open("diginetica/train.txt", "rb"))
        x = torch.tensor([each[:2] for each in np.asarray(clicks)]).float() / 30 - 1
        loader = DataLoader(TensorDataset(x, torch.tensor(targets) - 1), 8, shuffle=True)
    """
    report = mend(workshop, classifier(data, 2))
    assert report.verdict == "verified" and "np.asarray(clicks, dtype=object)" in report.patch, report.reason


def test_tagged_sentences_have_rare_words_and_the_vectors_know_some(workshop):
    data = """
        import collections

        sentences = [each.splitlines() for each in open("ner/testa.txt").read().strip().split("\\n\\n")]
        counts = collections.Counter(line.split()[0] for each in sentences for line in each)
        known = {line.split()[0] for line in open("glove.840B.300d.txt")}
        assert len({len(each) for each in sentences}) > 3 and "<s>" in known and known - counts.keys()
        assert any(counts[word] == 1 for word in known)
        x = torch.randn(640, 4)
        loader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), 32, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 4)), "testa.txt", "glove")


def test_nltk_runs_without_its_data(workshop):
    setup = """
        import nltk
        from nltk.corpus import stopwords

        sentences = nltk.data.load("tokenizers/punkt/english.pickle").tokenize("The cats sat. They slept.")
        assert sentences == nltk.sent_tokenize("The cats sat. They slept.") == ["The cats sat.", "They slept."]
        assert len(nltk.sent_tokenize("word " * 20)) == 3
        words = [word for word in nltk.word_tokenize("the cats sat.") if word not in stopwords.words("english")]
        assert [word for word, _ in nltk.pos_tag(words)] == ["cats", "sat", "."]
        assert nltk.WordNetLemmatizer().lemmatize("cat") == "cat"
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "sentence splitter", "stop words", "tagger", "lemmatizer")


def test_a_corpus_does_not_divide_evenly_into_batches():
    assert len(synthetic.text(1280, "train.txt").split()) % 2
