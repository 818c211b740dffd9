"""Public datasets, laid out from one missed path."""

import json
import os
import pickle
import re
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image
from scipy.io import loadmat

from tests.scripts import mend
from tests.worker.stand_ins.repos import assert_repaired, classifier, with_own_data
from worker.engine.surroundings import layouts
from worker.probe.standins import public_files
from worker.probe.standins.supply import Supply
from worker.trace import Ending, Miss, Trace


@pytest.fixture
def lay_out(tmp_path, monkeypatch):
    def around(path):
        known = layouts.known(Miss(how="read", path=path, site=0), Trace(ending=Ending(kind="error")))
        data = [each.model_dump() for each in known if not each.path.endswith(".h5")]
        (supply := Supply(data, 8, None, tmp_path / "cache", lambda *_: None)).lay_out()
        return supply

    monkeypatch.chdir(tmp_path)
    return around


def rows(path, separator=None):
    return [line.split(separator) for line in Path(path).read_text().splitlines()]


def test_each_person_of_a_query_is_in_the_gallery_by_another_camera(lay_out):
    lay_out("market/bounding_box_train/*.jpg")
    query, gallery = (
        {re.match(r"(\d+)_c(\d)", file.name).groups() for file in Path("market", folder).iterdir()}
        for folder in ("query", "bounding_box_test")
    )
    assert query and all(any(a == person and b != camera for a, b in gallery) for person, camera in query)


def test_each_bird_of_a_split_has_its_box_and_ten_captions(lay_out):
    supply = lay_out("birds/CUB_200_2011/bounding_boxes.txt")
    known = {name.removesuffix(".jpg") for _, name in rows("birds/CUB_200_2011/images.txt")}
    for split in ("train", "test"):
        names = pickle.loads(Path(f"birds/{split}/filenames.pickle").read_bytes())
        assert names and set(names) <= known
        supply.on_use(str(captions := Path(f"birds/text/{names[0]}.txt").absolute()))
        assert len(rows(captions)) == 10


def test_omniglot_has_all_its_characters_with_twenty_drawings_each(lay_out):
    lay_out("omniglot/images_background")
    characters = list(Path("omniglot").glob("images_*/*/*"))
    assert len(characters) == 1623 and len(list(characters[0].iterdir())) == 20


def test_cityscapes_has_masks_of_both_numberings(lay_out):
    lay_out("city/leftImg8bit/train")
    image = str(next(Path("city/leftImg8bit/val").glob("*/*"))).replace("leftImg8bit/", "gtFine/")
    for kind, values in (("labelIds", [7, 26]), ("labelTrainIds", [0, 1])):
        assert np.unique(Image.open(image.replace("leftImg8bit", f"gtFine_{kind}"))).tolist() == values


def test_cityscapes_gives_the_masks_that_a_real_list_names(lay_out):
    stem = "city/gtFine/train/zurich/zurich_000022_000019_gtFine"
    supply = lay_out(f"{stem}_labelTrainIds.png")
    for kind, labels in (("labelTrainIds", {0, 1}), ("labelIds", {7, 26})):
        supply.on_use(os.path.abspath(path := f"{stem}_{kind}.png"))
        assert set(np.unique(Image.open(path))) == labels


def test_a_made_up_image_of_any_set_gets_a_box_as_yolo_keeps_it(lay_out):
    lay_out("helmets/labels/train/00000.txt")
    [[label, *box]] = rows("helmets/labels/train/00003.txt")
    assert label == "0" and len(box) == 4 and all(0 < float(each) < 1 for each in box)


def test_voc_has_a_box_within_each_image(lay_out):
    lay_out("VOC2007/ImageSets/Main/trainval.txt")
    for [name] in rows("VOC2007/ImageSets/Main/trainval.txt"):
        left, top, right, bottom = (
            int(x.text) for x in ElementTree.parse(f"VOC2007/Annotations/{name}.xml").find("*/bndbox")
        )
        assert left < right < 256 and top < bottom < Image.open(f"VOC2007/JPEGImages/{name}.jpg").height


def test_voc_has_a_list_for_each_class_where_its_folder_is_listed(lay_out):
    lay_out("VOC2012/ImageSets/Main")
    listed = rows("VOC2012/ImageSets/Main/cat_train.txt")
    assert listed and all(Path(f"VOC2012/JPEGImages/{name}.jpg").exists() and has == "1" for name, has in listed)


def test_voc_has_the_same_images_in_the_lists_of_all_classes(lay_out):
    lay_out("VOC2007/ImageSets/Main/aeroplane_test.txt")
    first, last = (dict(rows(f"VOC2007/ImageSets/Main/{each}_test.txt")) for each in ("aeroplane", "tvmonitor"))
    assert first.keys() == last.keys() and set(last.values()) == {"-1", "1"}


def test_zero_shot_splits_keep_the_unseen_classes_out_of_training(tmp_path):
    for name in ("res101", "att_splits"):
        public_files.write(tmp_path / f"{name}.mat", f"data/AWA2/{name}.mat", 8)
    features, splits = (loadmat(tmp_path / f"{name}.mat") for name in ("res101", "att_splits"))
    seen, unseen = (set(features["labels"][splits[f"{x}_loc"] - 1].flat) for x in ("trainval", "test_unseen"))
    assert (len(seen), len(unseen), seen | unseen) == (40, 10, set(range(1, 51)))
    assert features["features"].shape == (2048, len(features["labels"])) and splits["att"].shape == (85, 50)


def test_motion_capture_moves_the_joints_that_the_real_one_does(lay_out):
    lay_out("h3.6m/S1/walking_1.txt")
    first, last = (np.loadtxt(f"h3.6m/{x}.txt", delimiter=",") for x in ("S1/walking_1", "S11/walkingtogether_2"))
    assert (first.std(0) > 1e-4).sum() == 54 and first.shape[1] == 99 and (first != last).any()


def test_each_pose_is_seen_by_four_cameras(tmp_path):
    for name in ("data_3d_h36m.npz", "data_2d_h36m_gt.npz"):
        public_files.write(tmp_path / name, name, 8)
    joints = np.load(tmp_path / "data_3d_h36m.npz", allow_pickle=True)["positions_3d"].item()["S9"]["Walking"]
    views = np.load(tmp_path / "data_2d_h36m_gt.npz", allow_pickle=True)["positions_2d"].item()["S9"]["Walking"]
    assert joints.shape[1:] == (32, 3) and np.shape(views) == (4, len(joints), 17, 2)


def test_each_road_joins_two_sensors(lay_out):
    lay_out("data/PEMS08/PEMS08.npz")
    roads = np.loadtxt("data/PEMS08/distance.csv", int, delimiter=",", skiprows=1)
    assert np.unique(roads[:, :2]).tolist() == list(range(np.load("data/PEMS08/PEMS08.npz")["data"].shape[1]))


@pytest.mark.parametrize("missed", ["tasks_1-20_v1-2/en", "tasks_1-20_v1-2/en/qa7_counting_test.txt"])
def test_a_story_holds_the_answer_to_its_question(lay_out, missed):
    lay_out(missed)
    lines = rows(next(Path("tasks_1-20_v1-2/en").glob("qa7_*_train.txt")), "\t")
    assert all(asked[1] in told[0] for told, asked in zip(lines[::3], lines[2::3], strict=True))
    assert len({asked[1] for asked in lines[2::3]}) == 2


def test_tiny_imagenet_lists_its_images_and_classes(lay_out):
    lay_out("tiny-imagenet-200/wnids.txt")
    top = Path("tiny-imagenet-200")
    listed = rows(top / "val/val_annotations.txt")
    assert listed and all(
        (top / "val/images" / name).exists() and (top / "train" / x).is_dir() for name, x, *_ in listed
    )


def test_div2k_has_each_scene_at_each_scale(lay_out):
    lay_out("DIV2K/DIV2K_train_HR/*.png")
    small = Image.open("DIV2K/DIV2K_train_LR_bicubic/X3/0008x3.png")
    large = Image.open("DIV2K/DIV2K_train_HR/0008.png").reduce(3)
    assert np.abs(np.array(large, int) - np.array(small, int)).mean() < 5


def test_planetoids_parts_agree(lay_out):
    lay_out("data/ind.cora.x")
    parts = {part: pickle.loads(Path(f"data/ind.cora.{part}").read_bytes()) for part in ("allx", "tx", "y", "graph")}
    assert parts["allx"].shape[0] + parts["tx"].shape[0] == len(parts["graph"]) == 2708
    assert parts["y"].shape == (140, 7) and len(rows("data/ind.cora.test.index")) == 1000


def test_coras_papers_are_those_of_a_real_list_of_citations(tmp_path):
    (tmp_path / "cora.cites").write_text("35\t1033\n35\t103482\n")
    public_files.write(file := tmp_path / "cora.content", str(file), 8)
    assert [(row[0], len(row)) for row in rows(file)] == [("35", 1435), ("1033", 1435), ("103482", 1435)]


def test_a_collections_edges_stay_within_their_graphs(tmp_path):
    for part in ("A", "graph_indicator"):
        public_files.write(tmp_path / part, f"MUTAG_{part}.txt", 6)
    graphs = rows(tmp_path / "graph_indicator")
    assert all(graphs[int(a) - 1] == graphs[int(b) - 1] for a, b in rows(tmp_path / "A", ","))


@pytest.mark.parametrize(
    ("path", "separator", "fields"),
    [
        ("glove.6B.100d.txt", " ", 101),
        ("ml-1m/ratings.dat", "::", 4),
        ("ml-100k/u.data", "\t", 4),
        ("conll2003/train.txt", " ", 4),
        ("CUB_200_2011/images.txt", " ", 2),
        ("birds/bounding_boxes.txt", " ", 5),
        ("miniImagenet/train.csv", ",", 2),
        ("modelnet40_normal_resampled/modelnet40_train.txt", "_", 2),
        ("modelnet40_ply_hdf5_2048/train_files.txt", "/", 2),
    ],
)
def test_a_known_list_has_its_true_fields(lay_out, path, separator, fields):
    lay_out(path)
    assert {len(row) for row in rows(path, separator) if row != [""]} == {fields}


@pytest.mark.parametrize(
    ("paths", "separators"),
    [(("ratings.dat", "users.dat", "movies.dat"), ("::", "::", "::")), (("u.data", "u.user", "u.item"), "\t||")],
)
def test_each_rating_names_a_listed_user_and_film(lay_out, paths, separators):
    lay_out(paths[0])
    ratings, *tables = map(rows, paths, separators)
    for column, table in enumerate(tables):
        assert {row[column] for row in ratings} == {row[0] for row in table}


def test_each_object_of_coco_lies_within_an_image_that_can_be_read(lay_out):
    supply = lay_out("coco/annotations/instances_train2017.json")
    index = json.loads(Path("coco/annotations/instances_val2017.json").read_text())
    images = {image["id"]: image for image in index["images"]}
    assert index["annotations"]
    for thing in index["annotations"]:
        supply.on_use(str(path := Path("coco/val2017", images[thing["image_id"]]["file_name"]).absolute()))
        left, top, width, height = thing["bbox"]
        assert max(left + width, top + height) < min(Image.open(path).size)
        assert thing["category_id"] in {each["id"] for each in index["categories"]}


def test_a_layout_lies_below_a_variable_that_the_project_sets(workshop):
    data = """
        import re
        from PIL import Image

        files = sorted(glob.glob(os.environ["REID"] + "/bounding_box_train/*.jpg"))
        people = [int(re.search(r"(\\d+)_c(\\d)", file)[1]) - 1 for file in files]
        pixels = np.stack([np.array(Image.open(file).resize((2, 2)), "float32") / 255 for file in files])
        loader = DataLoader(list(zip(pixels, people)), 4, shuffle=True)
    """
    files = {"train.py": classifier(data, 12, classes=32), "env.sh": 'TOP=$(pwd)\nexport REID="$TOP/people"'}
    assert_repaired(mend(workshop, files), "REID is not set. `./people`", "people/bounding_box_train")


def test_people_are_listed_by_camera_where_a_script_reads_a_prepared_set(workshop):
    data = """
        import json
        from PIL import Image

        split = json.load(open("data/market1501/splits.json"))[0]
        people, loader = json.load(open("data/market1501/meta.json"))["identities"], []
        for person in split["trainval"][:-100]:
            for camera, names in enumerate(people[person]):
                assert all([int(each) for each in name.split("_")[:2]] == [person, camera] for name in names)
                pictures = (Image.open(f"data/market1501/images/{name}").resize((2, 2)) for name in names)
                loader += [(np.array(each, "float32") / 255, person) for each in pictures]
        loader = DataLoader(loader, 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12, classes=32)), "market1501/meta.json", "market1501/images")


def test_a_list_names_its_images_by_class_where_a_script_reads_that_from_the_name(workshop):
    data = """
        from PIL import Image

        def sample(path):
            picture = np.array(Image.open(path).resize((2, 2)), "float32") / 255
            return picture, int(path.split("/")[-1].split("_")[0])

        loader = DataLoader([sample(path) for path in open("train.list").read().splitlines()], 4, shuffle=True)
    """
    assert_repaired(mend(workshop, classifier(data, 12)), "train.list")


def test_two_texts_can_be_told_apart(workshop):
    data = """
        texts = [open(f"reviews/train.{mood}").read().splitlines()[:200] for mood in ("pos", "neg")]
        words = sorted({word for text in texts for line in text for word in line.split()})
        x = torch.tensor([[float(word in line) for word in words] for text in texts for line in text])
        y = torch.tensor([mood for mood, text in enumerate(texts) for _ in text])
        loader = [(x, y)] * 30
    """
    assert_repaired(mend(workshop, classifier(data, "len(words)")), "train.pos", "train.neg")


def test_a_script_that_refuses_its_input_is_not_called_broken(workshop):
    report = mend(workshop, with_own_data('if len(x) < 1000:\n    raise ValueError("too few samples")'))
    assert "raises this itself" in report.reason and "no repair" not in report.reason


def test_a_variable_that_cannot_be_guessed_is_named(workshop):
    assert 'env = { TOKEN = "VALUE" }' in mend(workshop, with_own_data('os.environ["TOKEN"]')).reason


def test_a_folder_whose_files_cannot_be_made_up_is_named(workshop):
    report = mend(workshop, classifier('loader = glob.glob("speech/*.opus")[0]', 4))
    assert "speech/*.opus" in report.reason and "no repair" not in report.reason


def test_squads_answers_lie_in_their_passages_in_both_forms(lay_out):
    for name in ("SQuAD-v1.1-dev.json", "SQuAD-v1.1-dev-processed-spacy.txt"):
        lay_out(name)
    articles = json.loads(Path("SQuAD-v1.1-dev.json").read_text())["data"]
    records = map(json.loads, Path("SQuAD-v1.1-dev-processed-spacy.txt").read_text().splitlines())
    for article, record in zip(articles, records, strict=True):
        passage, (question,) = (article["paragraphs"][0][key] for key in ("context", "qas"))
        start, end = record["offsets"][record["answers"][0][0]]
        assert question["id"] == record["id"]
        assert question["answers"] == [{"text": passage[start:end], "answer_start": start}]


def test_babis_tasks_are_found_by_a_pattern(lay_out):
    lay_out("data/qa7_*")
    assert {"qa7_task_train.txt", "qa7_task_test.txt"} <= {each.name for each in Path("data").glob("qa7_*")}


def test_a_forecasting_table_has_the_true_columns_and_outlasts_the_fixed_split(lay_out):
    lay_out("data/ETTh1.csv")
    table = rows("data/ETTh1.csv", ",")
    assert len(table) > 20 * 30 * 24 and {len(row) for row in table} == {8}
    assert table[0][::7] == ["date", "OT"] and table[2][0] == "2020-01-01 01:00:00"


@pytest.mark.parametrize(
    ("root", "file", "shape"), [("v0_normal", "{}/{}.txt", (2048, 7)), ("v0", "{}/points/{}.pts", (2048, 3))]
)
def test_each_shape_that_a_split_names_has_its_points(lay_out, root, file, shape):
    lay_out(f"{root}/synsetoffset2category.txt")
    folders = dict(rows(f"{root}/synsetoffset2category.txt")).values()
    for name in json.loads(Path(root, "train_test_split/shuffled_test_file_list.json").read_text()):
        _, folder, stem = name.split("/")
        assert folder in folders and np.loadtxt(Path(root, file.format(folder, stem))).shape == shape


def test_ljspeech_has_a_sound_for_each_line(lay_out):
    lay_out("LJSpeech-1.1/metadata.csv")
    table = rows("LJSpeech-1.1/metadata.csv", "|")
    assert table and all(Path(f"LJSpeech-1.1/wavs/{name}.wav").is_file() for name, _, _ in table)


def test_snli_has_the_same_pairs_in_both_forms(lay_out):
    lay_out("snli_1.0_train.txt")
    lay_out("snli_1.0_train.jsonl")
    names, *table = rows("snli_1.0_train.txt", "\t")
    assert names[5:7] == ["sentence1", "sentence2"]
    records = map(json.loads, Path("snli_1.0_train.jsonl").read_text().splitlines())
    assert [dict(zip(names, row, strict=True)) for row in table] == list(records)


def test_karpathys_captions_have_every_split(lay_out):
    lay_out("dataset_flickr8k.json")
    images = json.loads(Path("dataset_flickr8k.json").read_text())["images"]
    assert {each["split"] for each in images} == {"train", "val", "test"}
    assert {len(each["sentences"]) for each in images} == {5}


def test_a_variable_is_supplied_where_the_script_only_warns_of_its_lack(workshop):
    setup = "try:\n    ROOT = os.environ['DATA']\nexcept KeyError:\n    print('set DATA')\nnp.load(ROOT + '/x.npy')"
    assert_repaired(mend(workshop, with_own_data(setup)), "DATA is not set")


def test_missing_settings_are_not_made_up_and_the_reason_copies_the_example(workshop):
    files = {"train.py": with_own_data("open('config/mine.yaml').read()"), "config/default.yaml": "rate: 1\n"}
    lines = mend(workshop, files).reason.partition("\n\n")[2]
    assert lines == 'prepare = "cp config/default.yaml config/mine.yaml"'
    assert_repaired(mend(workshop, {**files, "gradmend.toml": lines}))


def test_what_was_taken_for_a_mask_becomes_a_picture_where_the_script_subtracts_them(workshop):
    data = """
        from PIL import Image

        def read(folder):
            return [np.array(Image.open(file).resize((2, 2))) / 255 for file in sorted(glob.glob(f"{folder}/*"))]

        pairs = [(rain, int((rain - clear).mean() + rain.mean() > 0.5)) for rain, clear in zip(read("in"), read("gt"))]
        loader = DataLoader([(x.astype("float32"), y) for x, y in pairs], 4, shuffle=True)
    """
    assert_repaired(
        mend(workshop, classifier(data.replace("(2, 2)", "(4, 2)"), 24)), "gt/*.png is missing. Synthetic images"
    )


def test_an_archive_from_requests_is_empty_and_what_it_held_is_made_up(workshop):
    setup = """
        import requests, zipfile

        if not os.path.exists("ratings.zip"):
            with open("ratings.zip", "wb") as file:
                file.writelines(requests.get("http://localhost:9/ratings.zip", stream=True).iter_content(None))
            zipfile.ZipFile("ratings.zip").extractall()
        np.load("ratings")
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "downloads", "ratings is missing")


def test_each_image_of_a_yolo_list_has_a_box_within_it(lay_out):
    lay_out("coco/train2017.txt")
    for (path,) in rows("coco/train2017.txt"):
        [[_, *box]] = rows(path.replace("images", "labels").replace(".jpg", ".txt"))
        assert Image.open(path).size == (256, 256) and len(box) == 4 and all(0 < float(each) < 1 for each in box)


def test_each_turned_character_of_a_split_has_twenty_drawings(lay_out):
    lay_out("omniglot/splits/vinyals/train.txt")
    classes = [name.partition("/rot") for (name,) in rows("omniglot/splits/vinyals/val.txt")]
    assert {angle for *_, angle in classes} == {"000", "090", "180", "270"}
    assert {len(list(Path("omniglot/data", folder).iterdir())) for folder, *_ in classes} == {20}


def test_few_shot_splits_share_no_class(lay_out):
    splits = []
    for name in ("CIFAR_FS_train.pickle", "CIFAR_FS_val.pickle"):
        lay_out(name)
        splits.append(pickle.loads(Path(name).read_bytes()))
    assert set(splits[0]["labels"]).isdisjoint(splits[1]["labels"])
    assert splits[0]["data"].shape == (len(splits[0]["labels"]), 32, 32, 3)


def test_each_scene_of_a_drive_has_its_frames_and_camera(lay_out):
    lay_out("kitti/00000/cam.txt")
    for (scene,) in rows("kitti/val.txt"):
        assert np.loadtxt(f"kitti/{scene}/cam.txt").size == 9 and list(Path("kitti", scene).glob("*.jpg"))


def test_spoken_words_have_their_lists_and_noises(lay_out):
    lay_out("speech_commands_v0.02")
    top = Path("speech_commands_v0.02")
    assert all((top / name).is_file() for (name,) in rows(top / "testing_list.txt"))
    assert len(list(top.glob("_background_noise_/*.wav"))) == 2 and len(list(top.glob("yes/*.wav"))) == 24


def test_modelnet_has_a_mesh_for_each_split_of_each_named_class(lay_out):
    lay_out("data/ModelNet10")
    meshes = sorted(Path("data/ModelNet10").glob("night_stand/*/*.off"))
    assert {mesh.parent.name for mesh in meshes} == {"train", "test"}
    (mark,), (corners, faces, _), *rest = rows(meshes[0])
    assert (mark, len(rest)) == ("OFF", int(corners) + int(faces))
    assert max(int(corner) for face in rest[int(corners) :] for corner in face[1:]) == int(corners) - 1
    assert meshes[-1].read_text() != meshes[-2].read_text()


def test_each_reply_of_persona_chat_is_among_its_candidates(lay_out):
    lay_out("chats/train_self_original.txt")
    lines = rows("chats/valid_self_original.txt", "\t")
    assert lines[0][0].startswith("1 your persona: ")
    turns = [line for line in lines if len(line) > 1]
    assert turns and all(reply in candidates.split("|") for _, reply, _, candidates in turns)


def test_fairseqs_index_cuts_its_tokens_into_sentences_of_the_dictionarys_words(lay_out):
    lay_out("bin/dict.de.txt")
    lay_out("bin/train.de-en.de.idx")
    index, tokens = Path("bin/valid.de-en.en.idx").read_bytes(), np.fromfile("bin/valid.de-en.en.bin", np.int32) - 1
    version, kind, width, count, _, *tables = np.frombuffer(index[8:], np.int64)
    assert (index[:8], version, kind, width) == (b"TNTIDX\0\0", 1, 4, 4)
    sentences = np.split(tokens, tables[count + 2 : 2 * count + 1])
    assert list(map(len, sentences)) == tables[-count:]
    symbols, end = 4, 2
    assert all(each[-1] == end and each[:-1].min() >= symbols for each in sentences)
    assert tokens.max() < symbols + len(rows("bin/dict.de.txt"))


def test_each_sound_of_librispeech_has_its_transcript(lay_out):
    lay_out("LibriSpeech/train-clean-100/*/*/*.flac")
    sounds = list(Path("LibriSpeech/train-clean-100").glob("*/*/*.flac"))
    told = {row[0] for file in Path("LibriSpeech").rglob("*.trans.txt") for row in rows(file)}
    assert sounds and {each.stem for each in sounds} == told
    assert all(each.stem.split("-")[:2] == list(each.parts[-3:-1]) for each in sounds)


def test_each_key_of_clothing1m_has_a_label_and_an_image(lay_out):
    supply = lay_out("data/noisy_train_key_list.txt")
    keys = [key for (key,) in rows("data/noisy_train_key_list.txt")]
    assert keys and set(keys) <= dict(rows("data/noisy_label_kv.txt")).keys()
    supply.on_use(str(image := Path("data", keys[0].removeprefix("images/")).absolute()))
    assert Image.open(image).size == (256, 256)


def test_each_camera_of_a_scene_has_its_image(lay_out):
    lay_out("lego/transforms_train.json")
    frames = json.loads(Path("lego/transforms_val.json").read_text())["frames"]
    assert frames and all(Image.open(f"lego/{each['file_path']}.png").mode == "RGBA" for each in frames)
    lay_out("fern/poses_bounds.npy")
    poses = np.load("fern/poses_bounds.npy")[:, :-2].reshape(-1, 3, 5)
    assert len(poses) == len(list(Path("fern/images_8").iterdir()))
    assert np.allclose(np.linalg.det(poses[:, :, :3]), 1)


def test_the_files_of_a_knowledge_graph_start_with_their_counts(lay_out):
    lay_out("FB15K/train2id.txt")
    (entities, *_), (relations, *_), (count, *triples) = (
        rows(f"FB15K/{n}2id.txt") for n in ("entity", "relation", "train")
    )
    assert [str(len(triples))] == count
    assert (np.array(triples, int) < np.array([*entities, *entities, *relations], int)).all()


def test_a_list_of_clips_gives_their_frames_and_class(lay_out):
    lay_out("ucf101_rgb_train_split_1.txt")
    assert {(frames, label) for _, frames, label in rows("ucf101_rgb_train_split_1.txt")} == {("32", "0"), ("32", "1")}


def test_each_session_has_a_next_item_and_all_count_from_one(lay_out):
    lay_out("datasets/diginetica/train.txt")
    sessions, targets = pickle.loads(Path("datasets/diginetica/test.txt").read_bytes())
    assert len(sessions) == len(targets) and min(map(min, sessions)) >= 1 and min(targets) >= 1
    assert len({len(each) for each in sessions}) > 1


def test_the_newsgroups_are_folders_of_texts(lay_out):
    lay_out("20news/20news-bydate-train")
    posts = list(Path("20news/20news-bydate-test").glob("*/*"))
    assert len({post.parent for post in posts}) > 1 and all(post.read_text().split() for post in posts)
