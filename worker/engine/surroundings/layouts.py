"""How the commonest public datasets lie on disk. One missed path tells the dataset, and so where the rest belongs."""

from __future__ import annotations

import itertools
import json
import posixpath
import re
from collections.abc import Callable
from typing import Any

from worker.stand_ins import WORDS, Data
from worker.trace import Miss, Trace

# From the dataset's folder, with its slash, and the match of what follows it.
Layout = Callable[[str, re.Match[str], Trace], list[Data]]

CITYSCAPES_IDS = (7, 26)  # a road and a car; most lower numbers are ignored in training
_HIGH_RESOLUTION = 216  # holds the usual patch of 192, and every scale divides it
_VOC_SPLITS = ("train", "val", "trainval", "test")
_VOC_OBJECT = (
    "<annotation><filename>{name}.jpg</filename><size><width>256</width><height>256</height><depth>3</depth></size>"
    "<object><name>{label}</name><pose>Left</pose><truncated>0</truncated><difficult>0</difficult><bndbox>"
    "<xmin>{pixel}</xmin><ymin>{pixel}</ymin><xmax>1{pixel}</xmax><ymax>1{pixel}</ymax></bndbox></object></annotation>"
)


def known(miss: Miss, trace: Trace) -> list[Data]:
    """Empty if the path is of no known dataset."""
    for ending, layout in _LAYOUTS.items() if miss.how != "write" else ():
        if found := re.search(f"(?:^|(?<=/))(?:{ending})$", miss.path):
            return layout(miss.path[: found.start()], found, trace)
    return []


def _images(path: str, height: int, width: int, **fields: Any) -> Data:
    return Data(path=path, kind="images", shape=(3, height, width), **fields)


def _list(path: str, line: str, **fields: Any) -> Data:
    return Data(path=path, kind="list", line=line, **fields)


def _lines(line: str, **fields: Any) -> Layout:
    return lambda root, found, _: [_list(root + found[0], line, **fields)]


def _people(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Market-1501, DukeMTMC and VeRi. Batches take four images of each person, and a query has to be found again."""
    name = "{class:04}_c{camera}_f{index:07}" if "duke" in root.lower() else "{class:04}_c{camera}s1_{index:06}_00"
    folders = ("bounding_box_train", "query", "bounding_box_test")
    if found[0].startswith("image_"):
        name, folders = "{class:04}_c00{camera}_{index:08}_0", ("image_train", "image_query", "image_test")
    if "camstyle" in found[0]:
        return [_images(f"{root}{folders[0]}_camstyle/*.jpg", 128, 64, name=name, count=128, classes=32, key="people")]
    return [
        _images(f"{root}{folder}/*.jpg", 128, 64, name=name, count=count, classes=people, key="people")
        for folder, count, people in zip(folders, (128, 8, 56), (32, 8, 8), strict=True)
    ]


def _prepared_people(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """As Open-ReID and the many projects built on it keep a dataset: each person's images, camera by camera."""
    top, people = f"{root}{found['set']}", list(range(140))  # 100 are usually held out
    cameras = [[f"{{index:08}}_{camera:02}_{shot:04}.jpg" for shot in range(2)] for camera in range(2)]
    meta = {"name": found["set"], "shot": "multiple", "num_cameras": len(cameras), "identities": [cameras, "..."]}
    splits = [{"trainval": people[:132], "query": people[132:], "gallery": people[132:]}]
    return [
        Data(path=f"{top}/meta.json", kind="records", layout=json.dumps(meta), count=len(people)),
        Data(path=f"{top}/splits.json", kind="records", layout=json.dumps(splits)),
        _images(f"{top}/images/*.jpg", 128, 64, classes=len(people), count=2, key="people"),
    ]


def _cityscapes(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    side, top = max(256, trace.named_side), f"{root}{found['top'] or ''}"
    masks = root + (found["top"] or "").replace("leftImg8bit", "gtFine")
    images = top.replace("gtFine_", "leftImg8bit_")
    data = []
    for split in ("train", "val", "test"):
        stem = f"{split}/city/city_0*_000019"
        data.append(_images(f"{images}leftImg8bit/{stem}_leftImg8bit.png", side, 2 * side, key="streets"))
        for kind, labels in (("labelIds", CITYSCAPES_IDS), ("labelTrainIds", ())):
            path = f"{masks}gtFine/{stem}_gtFine_{kind}.png"
            data.append(Data(path=path, kind="masks", shape=(1, side, 2 * side), labels=labels))
    return data


def _voc(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    side = max(256, trace.named_side)
    masks = (f"{root}Segmentation{kind}/*.png" for kind in ("Class", "ClassAug", "Object"))
    listed = (f"{found[0]}/{each}.txt" for each in _VOC_SPLITS)
    paths = [found[0]] if found["file"] else [*listed, *(f"ImageSets/Main/cat_{each}.txt" for each in _VOC_SPLITS)]
    return [
        *(_list(root + path, "{name}  1" if re.search(r"Main/[a-z]+_", path) else "{name}") for path in paths),
        _images(f"{root}JPEGImages/*.jpg", side, side),
        _list(f"{root}Annotations/*.xml", _VOC_OBJECT, labels=("cat", "dog")),
        *(Data(path=path, kind="masks", shape=(1, side, side)) for path in masks),
    ]


def _coco(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """One object in each image."""
    side, year = max(256, trace.named_side), found["year"]
    image = {"id": "{number}", "file_name": "{index:012}.jpg", "width": side, "height": side}
    thing = {"id": "{number}", "image_id": "{number}", "category_id": "{class}", "iscrowd": 0, "area": 12_000}
    outline = {"bbox": [40, 60, 100, 120], "segmentation": [[40, 60, 140, 60, 140, 180, 40, 180]]}
    categories = [{"id": at, "name": name, "supercategory": name} for at, name in enumerate(("person", "bicycle"), 1)]
    caption = {"id": "{number}", "image_id": "{number}", "caption": "{sentence}"}
    shared = {"info": {}, "licenses": [], "images": [image, "..."]}
    layouts = {
        "instances": shared | {"annotations": [thing | outline, "..."], "categories": categories},
        "captions": shared | {"annotations": [caption, "..."]},
    }
    data = []
    for split in dict.fromkeys([found["split"], "train", "val"]):
        for kind, layout in layouts.items():
            data.append(
                Data(path=f"{root}annotations/{kind}_{split}{year}.json", kind="records", layout=json.dumps(layout))
            )
    return [*data, _images(f"{root}**/*.jpg", side, side)]


def _movies(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """MovieLens: the ratings, and a line for each user and each film that they name."""
    if found[0].endswith(".dat"):
        ratings = _list(f"{root}ratings.dat", _RATING.replace(" ", "::"), **_RATINGS)
        users = _list(f"{root}users.dat", "{number}::{label}::25::{camera}::10001", labels=("F", "M"), count=40)
        return [ratings, users, _list(f"{root}movies.dat", "{number}::Film {number} (1995)::Drama", count=_FILMS)]
    ratings = _list(root + found[0], _RATING.replace(" ", "\t"), **_RATINGS)
    users = _list(f"{root}u.user", "{number}|2{camera}|{label}|writer|10001", labels=("F", "M"), count=40)
    film = "{number}|Film {number} (1995)|01-Jan-1995||none" + "|{flag}" * 19
    return [ratings, users, _list(f"{root}u.item", film, count=_FILMS)]


def _resolutions(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """DIV2K, and the benchmarks that are laid out like it."""
    side = max(_HIGH_RESOLUTION, -(-trace.named_side // 24) * 24)
    stem, count = f"{root}{found['set'] or ''}", None if found["set"] else 2
    alike: dict[str, Any] = {"name": "{number:04}", "key": "photos", "count": count}
    smaller = (_images(f"{stem}LR_bicubic/X{by}/*x{by}.png", side // by, side // by, **alike) for by in (2, 3, 4, 8))
    return [_images(f"{stem}HR/*.png", side, side, **alike), *smaller]


def _point_clouds(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """ModelNet40 and ShapeNet's parts, as HDF5."""
    root += f"{found['folder']}/" if found["folder"] else ""
    data = [_list(f"{root}shape_names.txt", "shape{index}", count=40)]
    for split in ("train", "test"):
        path = f"{root}ply_data_{split}0.h5"
        data += [Data(path=path, kind="array", shape=(2048, 3), key=key) for key in ("data", "normal")]
        data += [Data(path=path, kind="labels", shape=(size,), key=key) for key, size in (("label", 1), ("pid", 2048))]
        data.append(_list(f"{root}{split}_files.txt", path, count=1))
    return data


def _resampled_point_clouds(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    stem = f"{root}{found['set']}"
    return [
        _list(f"{stem}_shape_names.txt", "{index}", count=int(found["set"][-2:])),
        *(_list(f"{stem}_{split}.txt", "{label}_{index:04}") for split in ("train", "test")),
        Data(path=f"{root}**/*.txt", kind="array", shape=(2048, 6)),
    ]


def _birds(root: str, _found: re.Match[str], trace: Trace) -> list[Data]:
    side = max(128, trace.named_side)
    lines = {
        "images": "{number} {class:03}.Bird/{name}.jpg",
        "image_class_labels": "{number} {class}",
        "train_test_split": "{number} {flag}",
        "bounding_boxes": "{number} 8.0 8.0 100.0 100.0",
    }
    return [
        *(_list(f"{root}{name}.txt", line) for name, line in lines.items()),
        _list(f"{root}classes.txt", "{number} {number:03}.Bird", count=200),
        _images(f"{root}images/**/*.jpg", side, side),
    ]


def _few_shot_table(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    line = "n{class:08}{index:08}.jpg,n{class:08}"
    table = _list(root + found[0], line, header="filename,label", classes=40, count=1600)
    return [table, _images(f"{posixpath.dirname(table.path)}/**/*.jpg", 84, 84, classes=40)]


def _traffic(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """METR-LA and PEMS-BAY: the graph of the sensors, or an hour of their readings and the next."""
    sensors = 325 if "bay" in found[0].lower() else 207
    if found[0].endswith(".pkl"):
        layout = '[["{index}", "..."], {"{index}": "{index}"}, "{array}"]'
        return [Data(path=root + found[0], kind="records", layout=layout, shape=(sensors,), count=sensors)]
    paths = (f"{root}{found['set']}/{split}.npz" for split in ("train", "val", "test"))
    return [Data(path=path, kind="array", shape=(12, sensors, 2), key=key) for path in paths for key in "xy"]


def _traffic_flows(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """The PeMS sets: readings in five-minute steps, and the distances between neighbouring sensors."""
    sensors, readings = {"3": (358, 1), "4": (307, 3), "7": (883, 1), "8": (170, 3)}[found["district"]]
    flows = Data(path=f"{root}{found['set']}.npz", kind="array", shape=(sensors, readings), key="data", count=600)
    roads = (f"{root}{name}.csv" for name in ("distance", found["set"]))
    return [
        flows,
        *(_list(path, "{index},{number},{pixel}", header="from,to,cost", count=sensors - 1) for path in roads),
    ]


def _motions(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """Human3.6M's joint angles. Scripts name each of its 210 files."""
    paths = (f"{root}S{each}/{action}_{take}.txt" for each in _ACTORS for action in _ACTIONS for take in (1, 2))
    return [Data(path=path, kind="public") for path in paths]


def _stories(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """bAbI. A script may list the folder, and pick a task by its number."""
    line = "1 Mary went to the {label}.\n2 John took the {token}.\n3 Where is Mary? \t{label}\t1"
    folder = f"{found['folder']}/" if found["folder"] else ""
    tasks = [found["task"]] if found["task"] else [f"{folder}qa{at}_task" for at in range(1, 21)]
    paths = (f"{root}{task}_{split}.txt" for task in tasks for split in ("train", "valid", "test"))
    return [_list(path, line, labels=("garden", "office")) for path in paths]


def _questions(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """SQuAD as published, or as DrQA and the readers built on it keep it: tokenised, a question to a line."""
    passage = ["the", "answer", "is", "{label}", "said", "the", "other", "one"]
    alike: dict[str, Any] = {"labels": ("north", "south")}
    if not found["tokens"]:
        answer = {"text": "{label}", "answer_start": len("the answer is ")}
        question = {"id": "q{index}", "question": "{sentence}?", "answers": [answer], "is_impossible": False}
        article = {
            "title": "{word}",
            "paragraphs": [{"context": " ".join(passage) + " {sentence}.", "qas": [question]}],
        }
        layout = json.dumps({"version": "1.1", "data": [article, "..."]})
        return [Data(path=root + found[0], kind="records", layout=layout, **alike)]
    asked, starts = ["what", "is", "{token}"], [0, 4, 11, 14, 20, 25, 29, 35, 39]
    record: dict[str, Any] = {"id": "q{index}", "answers": [[3, 3]]}
    record["offsets"] = [[start, end - 1] for start, end in itertools.pairwise(starts)]
    for name, prefixes, words in (("question", ["q"], asked), ("document", ["", "c"], passage)):
        record |= {name: words, f"{name}_char": words}
        for prefix in prefixes:
            record |= {f"{prefix}lemma": words, f"{prefix}pos": ["NN"] * len(words), f"{prefix}ner": ["O"] * len(words)}
    return [_list(root + found[0], json.dumps(record), **alike)]


def _tiny_imagenet(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    top, names = f"{root}{found['set']}", tuple(f"n{number:08}" for number in range(1, 9))
    alike: dict[str, Any] = {"labels": names, "classes": len(names)}
    return [
        _list(f"{top}/wnids.txt", "{label}", count=len(names), **alike),
        _list(f"{top}/words.txt", "{label}\t{word}", count=len(names), **alike),
        _list(f"{top}/val/val_annotations.txt", "val_{index}.JPEG\t{label}\t0\t0\t63\t63", **alike),
        _images(f"{top}/train/*/images/*.JPEG", 64, 64, name="{label}_{index}", **alike),
        _images(f"{top}/val/images/*.JPEG", 64, 64, name="val_{index}", **alike),
    ]


def _planetoid(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    parts = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
    return [Data(path=f"{root}{found['set']}.{part}", kind="public") for part in parts]


def _word_vectors(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    width = int(size[1]) if (size := re.search(r"(?<!\d)([1-9]\d{1,2})d", found[0])) else 300
    marks = "<s> {vector}\n</s> {vector}" if "840B" in found[0] else ""
    header = f"{2 * WORDS} {width}" if found[0].endswith(".vec") else marks
    line = "{word} {vector}\n{rare} {vector}"
    return [_list(root + found[0], line, count=WORDS, shape=(width,), separator=" ", header=header)]


def _tagged_sentences(columns: str) -> Layout:
    """Scripts count on some words being too rare for their vocabulary."""
    words = (("token", "B-{label}"), ("token", "I-{label}"), ("rare", "O"), ("token", "B-MISC"), ("token", "O"))
    return _lines("".join(f"{{{word}}} {columns}{tag}\n" for word, tag in words) + "{more}\n", labels=_ENTITIES)


_RATINGS: dict[str, Any] = {"classes": 40, "count": 1200}  # the classes are the users
_RATING = "{class} {rating}{flag}{camera} {rating} {number}"
_FILMS = 516  # the largest number that a rating names
_ENTITIES = ("PER", "LOC")
_ACTORS = (1, 5, 6, 7, 8, 9, 11)
_ACTIONS = (
    *("directions", "discussion", "eating", "greeting", "phoning", "posing", "purchases", "sitting", "sittingdown"),
    *("smoking", "takingphoto", "waiting", "walking", "walkingdog", "walkingtogether"),
)
_LAYOUTS: dict[str, Layout] = {
    r"(bounding_box_(train|test|train_camstyle)|image_(train|query))(/[^/]*\*[^/]*)?": _people,
    r"(?P<set>(?i:market_?1501|dukemtmc|cuhk0[13]|viper))/(meta|splits)\.json": _prepared_people,
    r"(?P<top>\w+_trainvaltest/)?(leftImg8bit|gtFine)(/(train|val|test))?(/.*\*.*)?": _cityscapes,
    r"ImageSets/(Main|Segmentation\w*)(?P<file>/\w+\.txt)?": _voc,
    r"annotations/(instances|captions)_(?P<split>[a-z]+)(?P<year>201[47])\.json": _coco,
    r"(?P<set>DIV2K_(train|valid)_)(HR|LR_bicubic)(/.*)?": _resolutions,
    r"(?<=Set5/)(?P<set>)(HR|LR_bicubic)(/.*)?": _resolutions,
    r"(?P<folder>modelnet40_ply_hdf5_2048)(/(train|test)_files\.txt)?|ply_data_[^/]*\.h5": _point_clouds,
    r"(?P<set>modelnet[14]0)_(shape_names|train|test)\.txt": _resampled_point_clouds,
    r"image_class_labels\.txt|train_test_split\.txt|(?<=2011/)(images|classes)\.txt": _birds,
    r"(?i:mini[-_]?imagenet)(/\w+)?/(train|val|test)\.csv": _few_shot_table,
    r"(?P<set>ind\.(cora|citeseer|pubmed))\.[a-z.]+": _planetoid,
    r"adj_mx(_bay)?\.pkl|(?P<set>METR-LA|PEMS-BAY)/\w+\.npz": _traffic,
    r"(?P<set>(?i:pems)0(?P<district>[3478]))\.(npz|csv)": _traffic_flows,
    rf"S\d+/({'|'.join(_ACTIONS)})_[12]\.txt": _motions,
    r"(?P<task>qa\d+[\w-]*)_(train|valid|test)\.txt|qa\d+_?\*[^/]*"
    r"|(?P<folder>tasks_1-20\w*(-2)?/en[\w-]*|en(-valid)?-10k)(/.*\*.*)?": _stories,
    r"(?P<set>tiny-imagenet-200)/(train|val/images|wnids\.txt|val/val_annotations\.txt)": _tiny_imagenet,
    r"(train|dev)-v[12]\.[01]\.json|SQuAD-v[\d.]+-(train|dev)(\.json|(?P<tokens>-processed-\w+\.txt))": _questions,
    r"glove[\w.-]*\.txt|[\w.-]+\.vec": _word_vectors,
    r"list_eval_partition\.txt": _lines("{name}.jpg {label}", classes=3),
    r"(lfw\w*[_/])pairs\.txt": _lines("{label}\t1\t2\n0\t{camera}\t1\t2", header="10\t300"),
    r"identity_CelebA\.txt": _lines("{name}.jpg {class}"),
    r"(ratings|users|movies)\.dat|u\d?\.(data|base|test)": _movies,
    r"ratings\.csv": _lines(_RATING.replace(" ", ","), header="userId,movieId,rating,timestamp", **_RATINGS),
    r"eng\.(train|test[ab])[\w.]*|(?i:conll)[\w-]*/(train|valid|dev|test[ab]?)\.txt|[\w.-]+\.conll": _tagged_sentences(
        "NN I-NP "
    ),
    r"[\w.-]+\.(bio|iob)|(?i:ner)/(train|valid|dev|test[ab]?)\.txt": _tagged_sentences(""),
}
