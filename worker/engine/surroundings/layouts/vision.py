"""Images, with their masks, boxes and lists."""

from __future__ import annotations

import json
import posixpath
import re
from typing import Any

from worker.engine.surroundings.layouts.kit import Layout, images, lines, listing
from worker.stand_ins import Data
from worker.trace import Trace

CITYSCAPES_IDS = (7, 26)  # a road and a car; most lower numbers are ignored in training
_HIGH_RESOLUTION = 216  # holds the usual patch of 192, and every scale divides it
_VOC_SPLITS = ("train", "val", "trainval", "test")
_VOC_CLASSES = (
    *("aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow", "diningtable", "dog"),
    *("horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor"),
)
_VOC_OBJECT = (
    "<annotation><filename>{name}.jpg</filename><size><width>256</width><height>256</height><depth>3</depth></size>"
    "<object><name>{label}</name><pose>Left</pose><truncated>0</truncated><difficult>0</difficult><bndbox>"
    "<xmin>{pixel}</xmin><ymin>{pixel}</ymin><xmax>1{pixel}</xmax><ymax>1{pixel}</ymax></bndbox></object></annotation>"
)


def _people(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Market-1501, DukeMTMC and VeRi. Batches take four images of each person, and a query has to be found again."""
    name = "{class:04}_c{camera}_f{index:07}" if "duke" in root.lower() else "{class:04}_c{camera}s1_{index:06}_00"
    folders = ("bounding_box_train", "query", "bounding_box_test")
    if found[0].startswith("image_"):
        name, folders = "{class:04}_c00{camera}_{index:08}_0", ("image_train", "image_query", "image_test")
    if "camstyle" in found[0]:
        return [images(f"{root}{folders[0]}_camstyle/*.jpg", 128, 64, name=name, count=128, classes=32, key="people")]
    return [
        images(f"{root}{folder}/*.jpg", 128, 64, name=name, count=count, classes=people, key="people")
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
        images(f"{top}/images/*.jpg", 128, 64, classes=len(people), count=2, key="people"),
    ]


def _cityscapes(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    side, top = max(256, trace.named_side), f"{root}{found['top'] or ''}"
    masks = root + (found["top"] or "").replace("leftImg8bit", "gtFine")
    photos = top.replace("gtFine_", "leftImg8bit_")
    data = []
    for split in ("train", "val", "test"):
        stem = f"{split}/city/city_0*_000019"
        data.append(images(f"{photos}leftImg8bit/{stem}_leftImg8bit.png", side, 2 * side, key="streets"))
        for kind, labels in (("labelIds", CITYSCAPES_IDS), ("labelTrainIds", ())):
            path = f"{masks}gtFine/{stem}_gtFine_{kind}.png"
            data.append(Data(path=path, kind="masks", shape=(1, side, 2 * side), labels=labels))
    return data


def _listed_cityscapes(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """The project's own list names thousands of them, and may read them all at its start, so they are small."""
    masks = (
        Data(path=f"{root}gtFine/**/*_{kind}.png", kind="masks", shape=(1, 128, 256), labels=labels)
        for kind, labels in (("labelIds", CITYSCAPES_IDS), ("labelTrainIds", ()))
    )
    return [images(f"{root}leftImg8bit/**/*.png", 128, 256, key="streets"), *masks]


def _voc(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    side = max(256, trace.named_side)
    masks = (f"{root}Segmentation{kind}/*.png" for kind in ("Class", "ClassAug", "Object"))
    listed = (f"{found[0]}/{each}.txt" for each in _VOC_SPLITS)
    paths = [found[0]] if found["file"] else [*listed, *(f"ImageSets/Main/cat_{each}.txt" for each in _VOC_SPLITS)]
    return [
        *(listing(root + path, "{name}  1" if re.search(r"Main/[a-z]+_", path) else "{name}") for path in paths),
        images(f"{root}JPEGImages/*.jpg", side, side),
        listing(f"{root}Annotations/*.xml", _VOC_OBJECT, labels=("cat", "dog")),
        *(Data(path=path, kind="masks", shape=(1, side, side)) for path in masks),
    ]


def _voc_classes(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """For each class, a list that says which images show it."""
    side, folder = max(256, trace.named_side), f"{root}ImageSets/Main"
    lists = (
        listing(f"{folder}/{each}_{found['split']}.txt", "{name} {label}", labels=(-1, 1)) for each in _VOC_CLASSES
    )
    return [*lists, images(f"{root}JPEGImages/*.jpg", side, side)]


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
    return [*data, images(f"{root}**/*.jpg", side, side)]


def _captions(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Karpathy's splits of COCO and Flickr."""
    sentence = {"tokens": ["{token}"] * 8, "raw": "{sentence}", "imgid": "{index}", "sentid": "{index}"}
    image = {"filepath": "train2014", "filename": "{name}.jpg", "split": "{label}", "sentences": [sentence] * 5}
    layout = json.dumps(
        {"images": [image | {"imgid": "{index}", "cocoid": "{index}", "sentids": ["{index}"] * 5}, "..."]}
    )
    splits = ("train", "train", "val", "test")
    return [Data(path=root + found[0], kind="records", layout=layout, labels=splits, classes=len(splits))]


def _resolutions(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """DIV2K, and the benchmarks that are laid out like it."""
    side = max(_HIGH_RESOLUTION, -(-trace.named_side // 24) * 24)
    stem, count = f"{root}{found['set'] or ''}", None if found["set"] else 2
    alike: dict[str, Any] = {"name": "{number:04}", "key": "photos", "count": count}
    smaller = (images(f"{stem}LR_bicubic/X{by}/*x{by}.png", side // by, side // by, **alike) for by in (2, 3, 4, 8))
    return [images(f"{stem}HR/*.png", side, side, **alike), *smaller]


def _birds(root: str, _found: re.Match[str], trace: Trace) -> list[Data]:
    side = max(128, trace.named_side)
    lines = {
        "images": "{number} {class:03}.Bird/{name}.jpg",
        "image_class_labels": "{number} {class}",
        "train_test_split": "{number} {flag}",
        "bounding_boxes": "{number} 8.0 8.0 100.0 100.0",
    }
    return [
        *(listing(f"{root}{name}.txt", line) for name, line in lines.items()),
        listing(f"{root}classes.txt", "{number} {number:03}.Bird", count=200),
        images(f"{root}images/**/*.jpg", side, side),
    ]


def _described_birds(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """As the text-to-image GANs keep CUB. Each split names the first images, and each image has ten captions."""
    top, data = f"{root}{found['set']}/", []
    for split in ("train", "test"):
        for name, item in (("filenames", "{class:03}.Bird/{name}"), ("class_info", "{class}")):
            data.append(Data(path=f"{top}{split}/{name}.pickle", kind="records", layout=json.dumps([item, "..."])))
    captions = listing(f"{top}text/**/*.txt", "\n".join(["{sentence}"] * 10))
    return [*_birds(f"{top}CUB_200_2011/", found, trace), *data, captions]


def _characters(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """Omniglot. Scripts count on its 20 drawings of each character, and split the characters at a fixed number."""
    top, halves = root + (found["set"] or ""), {"images_background": 964, "images_evaluation": 659}
    if found["split"]:
        halves = {f"{'train' if 'background' in name else 'test'}/{name}": size for name, size in halves.items()}
    alike: dict[str, Any] = {"kind": "images", "shape": (1, 105, 105), "classes": 20, "name": "0001_{number:02}"}
    return [
        Data(path=f"{top}{half}/Alphabet_{size}/character*/*.png", folders=size, count=20 * size, **alike)
        for half, size in halves.items()
    ]


def _split_characters(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """Omniglot in the splits of Vinyals and others, where each turn of a character is a class."""
    turns = "\n".join(f"Alphabet/character{{index}}/rot{angle:03}" for angle in (0, 90, 180, 270))
    characters = 20
    splits = [listing(f"{root}splits/vinyals/{name}.txt", turns, count=characters) for name in _VOC_SPLITS]
    alike: dict[str, Any] = {"shape": (1, 105, 105), "classes": characters, "folders": characters}
    drawings = Data(path=f"{root}data/Alphabet/character*/*.png", kind="images", count=20 * characters, **alike)
    return [*splits, drawings]


def _few_shot_pickles(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """CIFAR-FS, FC100 and miniImageNet. No two splits share a class."""
    first = {"train": 0, "val": 64, "test": 80}[found["part"]]
    side, classes = 84 if "Net" in found[0] else 32, 16
    layout = json.dumps({"data": "{array}", "labels": ["{label}", "..."]})
    rows: dict[str, Any] = {"shape": (side, side, 3), "dtype": "uint8", "count": 40 * classes, "classes": classes}
    return [
        Data(path=root + found[0], kind="records", layout=layout, labels=tuple(range(first, first + classes)), **rows)
    ]


def _darknet(root: str, found: re.Match[str], trace: Trace) -> list[Data]:
    """As YOLO keeps its boxes: a text file for each image, in a folder beside the images'."""
    top, side = f"{root}{found['set']}", max(256, min(trace.named_side, 416))
    split = found["folder"] or found["list"]
    listed = [listing(root + found[0], f"{top}/images/{split}/{{name}}.jpg")] if found["list"] else []
    boxes = listing(f"{top}/labels/{split}/*.txt", "{label} 0.5 0.5 0.{rating}5 0.4")
    return [*listed, images(f"{top}/images/{split}/*.jpg", side, side, key="things"), boxes]


def _darknet_boxes(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """For a set of the project's own, whose made-up images are there already. It may have only one class."""
    return [listing(f"{root}{found['folder']}/*.txt", "0 0.5 0.5 0.{rating}5 0.4")]


def _few_shot_table(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    line = "n{class:08}{index:08}.jpg,n{class:08}"
    table = listing(root + found[0], line, header="filename,label", classes=40, count=1600)
    return [table, images(f"{posixpath.dirname(table.path)}/**/*.jpg", 84, 84, classes=40)]


def _tiny_imagenet(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    top, names = f"{root}{found['set']}", tuple(f"n{number:08}" for number in range(1, 9))
    alike: dict[str, Any] = {"labels": names, "classes": len(names)}
    return [
        listing(f"{top}/wnids.txt", "{label}", count=len(names), **alike),
        listing(f"{top}/words.txt", "{label}\t{word}", count=len(names), **alike),
        listing(f"{top}/val/val_annotations.txt", "val_{index}.JPEG\t{label}\t0\t0\t63\t63", **alike),
        images(f"{top}/train/*/images/*.JPEG", 64, 64, name="{label}_{index}", **alike),
        images(f"{top}/val/images/*.JPEG", 64, 64, name="val_{index}", **alike),
    ]


def _clothes(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """Clothing1M. Scripts cut `images/` off each name, or leave it on."""
    lists = ("noisy_train", "clean_train", "clean_val", "clean_test")
    keys = [listing(f"{root}{name}_key_list.txt", "images/0/{name}.jpg", count=128) for name in lists]
    labels = [
        listing(f"{root}{name}_label_kv.txt", "images/0/{name}.jpg {label}", count=128) for name in ("noisy", "clean")
    ]
    return [*keys, *labels, images(f"{root}**/*.jpg", 256, 256)]


def _cifar(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """A copy of torchvision's class checks all its files on one line."""
    names = [*(f"data_batch_{part}" for part in range(1, 6)), "test_batch", "batches.meta"]
    names = ["train", "test", "meta"] if "100" in found["set"] else names
    return [Data(path=f"{root}{found['set']}/{name}", kind="public") for name in names]


LAYOUTS: dict[str, Layout] = {
    r"(?P<set>cifar-10-batches-py|cifar-100-python)/(data_batch_\d|test_batch|train|test)": _cifar,
    r"(bounding_box_(train|test|train_camstyle)|image_(train|query))(/[^/]*\*[^/]*)?": _people,
    r"(?P<set>(?i:market_?1501|dukemtmc|cuhk0[13]|viper))/(meta|splits)\.json": _prepared_people,
    r"(?P<top>\w+_trainvaltest/)?(leftImg8bit|gtFine)(/(train|val|test))?(/.*\*.*)?": _cityscapes,
    r"gtFine/\w+/[\w-]+/[\w-]+_gtFine_label(Train)?Ids\.png": _listed_cityscapes,
    r"ImageSets/Main/aeroplane_(?P<split>[a-z]+)\.txt": _voc_classes,
    r"ImageSets/(Main|Segmentation\w*)(?P<file>/\w+\.txt)?": _voc,
    r"annotations/(instances|captions)_(?P<split>[a-z]+)(?P<year>201[47])\.json": _coco,
    r"(?P<set>DIV2K_(train|valid)_)(HR|LR_bicubic)(/.*)?": _resolutions,
    r"(?<=Set5/)(?P<set>)(HR|LR_bicubic)(/.*)?": _resolutions,
    r"dataset_(coco|flickr(8|30)k)\.json": _captions,
    r"(?P<set>birds)/(CUB_200_2011/\w+\.txt|(train|test)/filenames\.pickle)": _described_birds,
    r"images_(background|evaluation)(/.*\*.*)?|(?P<set>(?i:omniglot)/)(?P<split>train|test)": _characters,
    r"image_class_labels\.txt|train_test_split\.txt|(?<=2011/)(images|classes)\.txt": _birds,
    r"(?<=birds/)(images|bounding_boxes)\.txt": _birds,
    r"(?i:mini[-_]?imagenet)(/\w+)?/(train|val|test)\.csv": _few_shot_table,
    r"(noisy|clean)_(label_kv|\w+_key_list)\.txt": _clothes,
    r"[\w-]+_(rgb|flow)_(train|val)_split_\d\.txt|(train|val)_videofolder\w*\.txt": lines("clips/{name} 32 {label}"),
    r"splits/vinyals/\w+\.txt": _split_characters,
    r"(CIFAR_FS|FC100|miniImageNet_category_split)_(?P<part>train|val|test)(_phase_\w+)?\.pickle": _few_shot_pickles,
    r"(?P<set>coco\d*)/((?P<list>trainvalno5k|5k|(train|val)2017)\.txt"
    r"|(?<=128/)images/(?P<folder>train2017)(/\*.*)?)": _darknet,
    r"(?P<folder>labels(/\w+)?)/0\d{4}\.txt": _darknet_boxes,
    r"(?P<set>tiny-imagenet-200)/(train|val/images|wnids\.txt|val/val_annotations\.txt)": _tiny_imagenet,
    r"list_eval_partition\.txt": lines("{name}.jpg {label}", classes=3),
    r"(lfw\w*[_/])pairs\.txt": lines("{label}\t1\t2\n0\t{camera}\t1\t2", header="10\t300"),
    r"identity_CelebA\.txt": lines("{name}.jpg {class}"),
}
