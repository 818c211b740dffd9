"""Data and models that a library would download. Each project reads several, since a library is slow to load."""

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, with_own_data


def mend_with(workshop, setup, **files):
    return mend(workshop, {"train.py": with_own_data(setup), "gradmend.toml": "budget.updates = 50", **files})


def test_the_datasets_of_an_old_torchtext(workshop):
    setup = """
        from torchtext import data, datasets
        text, label = data.Field(), data.Field(sequential=False)
        reviews, trees = (kind.splits(text, label)[0] for kind in (datasets.IMDB, datasets.SST))
        assert trees[0].text and {each.label for each in trees} == {"negative", "neutral", "positive"}
        assert reviews[0].text and {each.label for each in reviews} == {"neg", "pos"}
        tagged = datasets.UDPOS.splits([("words", text), ("tags", text), (None, None)])[0]
        assert len(tagged) > 1 and all(len(each.words) == len(each.tags) > 1 for each in tagged)
    """
    assert_repaired(mend_with(workshop, setup), "trees/train.txt", "aclImdb", "en-ud-tag")


def test_real_files_win_over_a_skipped_download(workshop):
    setup = """
        from torchtext import data, datasets
        train = datasets.SST.splits(data.Field(), data.Field(sequential=False))[0]
        assert [each.text for each in train] == [["very", "good"]]
    """
    trees = {f".data/sst/trees/{split}.txt": "(4 (2 very) (3 good))\n" for split in ("train", "dev", "test")}
    report = mend_with(workshop, setup, **trees)
    assert_repaired(report)
    assert not any("Synthetic" in each for each in report.substitutions)


def test_a_spacy_model_and_word2vec(workshop):
    setup = """
        import spacy
        from gensim.models import KeyedVectors
        assert [token.text for token in spacy.load("en")("It isn't.")] == ["It", "is", "n't", "."]
        binary = KeyedVectors.load_word2vec_format("GoogleNews-vectors-negative300.bin", binary=True)
        plain = KeyedVectors.load_word2vec_format("word2vec.50d.txt")
        assert binary["bax"].shape == (300,) and plain["bax"].shape == (50,)
    """
    assert_repaired(mend_with(workshop, setup), "spaCy's model en", "GoogleNews", "word2vec.50d.txt")


def test_the_graphs_of_pytorch_geometric(workshop):
    setup = """
        from torch_geometric import datasets, transforms
        photos = datasets.Amazon("graphs", "Photo", pre_transform=transforms.NormalizeFeatures())
        assert (photos.num_features, photos.num_classes) == (745, 8) and photos[0].x.sum(1).max() < 1.01
        pages = datasets.WebKB("graphs", "Texas")[0]
        assert pages.train_mask.shape[1] == 10 and not (pages.train_mask & pages.test_mask).any()
        assert (pages.y[pages.edge_index[0]] == pages.y[pages.edge_index[1]]).all()
        train, test = (datasets.PPI("proteins", split) for split in ("train", "test"))
        assert train.num_classes == 121 and not train[0].x.equal(test[0].x)
        molecule = datasets.TUDataset("graphs", "MUTAG")[0]
        assert molecule.x.dim() == 2 and molecule.y.numel() == 1
    """
    assert_repaired(mend_with(workshop, setup), "Amazon is not in the project", "MUTAG_A.txt")


def test_torchvisions_hub_and_its_datasets_of_files(workshop):
    setup = """
        from torchvision import datasets
        model = torch.hub.load("pytorch/vision:v0.6.0", "squeezenet1_1", pretrained=True, verbose=False)
        assert model.num_classes == 1000
        assert datasets.VOCDetection("voc", download=True)[0][1]["annotation"]["object"]
        photo, mask = datasets.Cityscapes("city", target_type="semantic")[0]
        assert photo.size == mask.size
    """
    assert_repaired(mend_with(workshop, setup), "installed torchvision's `squeezenet1_1`", "Annotations", "gtFine")


def test_a_model_and_a_schedule_for_an_old_timm(workshop):
    setup = """
        import timm
        from timm.data.transforms import _pil_interp
        from timm.scheduler import CosineLRScheduler

        @timm.models.register_model
        def own_model(pretrained=False, **options):
            return nn.Linear(4, **options)

        own = timm.create_model("own_model", out_features=3)
        schedule = CosineLRScheduler(torch.optim.SGD(own.parameters()), 10, t_mul=2.0, decay_rate=0.1)
        assert (own.out_features, schedule.cycle_mul, schedule.cycle_decay) == (3, 2, 0.1)
        assert _pil_interp("bicubic") == 3
    """
    assert_repaired(mend_with(workshop, setup), "timm.create_model", "t_mul=")


def test_the_images_of_keras(workshop):
    setup = """
        os.environ["KERAS_BACKEND"] = "torch"
        from keras.datasets import cifar100, mnist
        (digits, labels), (others, _) = mnist.load_data()
        assert digits.shape[1:] == (28, 28) and set(labels) == set(range(10)) and (digits != others).any()
        (photos, labels), _ = cifar100.load_data()
        assert photos.shape[1:] == (32, 32, 3) and photos.dtype == "uint8" and labels.shape == (len(photos), 1)
    """
    assert_repaired(mend_with(workshop, setup), "Keras's mnist", "Keras's cifar100")


def test_one_class_of_lsun_where_its_database_library_is_installed(workshop):
    setup = """
        import lmdb, torchvision
        assert torchvision.datasets.LSUNClass("lsun/bedroom_train")[0][0].size == (256, 256)
    """
    assert_repaired(mend_with(workshop, setup), "LSUNClass is not in the project")
