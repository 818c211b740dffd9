"""Point clouds, motions and cameras."""

from __future__ import annotations

import json
import re
from typing import Any

from worker.engine.surroundings.layouts.kit import Layout, images, listing
from worker.stand_ins import Data
from worker.trace import Trace

VIEWS = 16

_ACTORS = (1, 5, 6, 7, 8, 9, 11)
_ACTIONS = (
    *("directions", "discussion", "eating", "greeting", "phoning", "posing", "purchases", "sitting", "sittingdown"),
    *("smoking", "takingphoto", "waiting", "walking", "walkingdog", "walkingtogether"),
)
_MODELNET10 = "bathtub bed chair desk dresser monitor night_stand sofa table toilet"
_MODELNET40 = (
    f"{_MODELNET10} airplane bench bookshelf bottle bowl car cone cup curtain door flower_pot glass_box guitar "
    "keyboard lamp laptop mantel person piano plant radio range_hood sink stairs stool tent tv_stand vase wardrobe xbox"
)


def _meshes(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """ModelNet as published. Scripts pick its classes by name."""
    names = sorted((_MODELNET10 if found["set"].endswith("10") else _MODELNET40).split())
    alike: dict[str, Any] = {
        "shape": (1024, 3),
        "labels": tuple(names),
        "classes": len(names),
        "name": "{label}_{number:04}",
    }
    return [Data(path=f"{root}{found['set']}/*/{split}/*.off", kind="array", **alike) for split in ("train", "test")]


def _point_clouds(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """ModelNet40 and ShapeNet's parts, as HDF5."""
    root += f"{found['folder']}/" if found["folder"] else ""
    data = [listing(f"{root}shape_names.txt", "shape{index}", count=40)]
    for split in ("train", "test"):
        path = f"{root}ply_data_{split}0.h5"
        data += [Data(path=path, kind="array", shape=(2048, 3), key=key) for key in ("data", "normal")]
        data += [Data(path=path, kind="labels", shape=(size,), key=key) for key, size in (("label", 1), ("pid", 2048))]
        data.append(listing(f"{root}{split}_files.txt", path, count=1))
    return data


def _resampled_point_clouds(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    stem = f"{root}{found['set']}"
    return [
        listing(f"{stem}_shape_names.txt", "{index}", count=int(found["set"][-2:])),
        *(listing(f"{stem}_{split}.txt", "{label}_{index:04}") for split in ("train", "test")),
        Data(path=f"{root}**/*.txt", kind="array", shape=(2048, 6)),
    ]


def _parts_of_shapes(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """ShapeNet's parts: with normals and a part's number in one table, or with points and parts apart."""
    kinds = {"Airplane": "02691156", "Chair": "03001627"}
    data = [listing(f"{root}synsetoffset2category.txt", "\n".join(map("\t".join, kinds.items())), count=1)]
    for split, count in (("train", 48), ("val", 8), ("test", 8)):
        path, layout = f"{root}train_test_split/shuffled_{split}_file_list.json", '["shape_data/{label}/{name}", "..."]'
        data.append(Data(path=path, kind="records", layout=layout, labels=tuple(kinds.values()), count=count))
    for folder in kinds.values():
        table: dict[str, Any] = {"separator": " ", "count": 48}
        data.append(Data(path=f"{root}{folder}/*.txt", kind="array", shape=(2048, 7), **table))
        if "normal" not in root:
            data[-1] = Data(path=f"{root}{folder}/points/*.pts", kind="array", shape=(2048, 3), **table)
            data.append(
                Data(path=f"{root}{folder}/points_label/*.seg", kind="labels", shape=(2048,), labels=(1, 2), **table)
            )
    return data


def _motions(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """Human3.6M's joint angles. Scripts name each of its 210 files."""
    paths = (f"{root}S{each}/{action}_{take}.txt" for each in _ACTORS for action in _ACTIONS for take in (1, 2))
    return [Data(path=path, kind="public") for path in paths]


def _drives(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """KITTI as it is prepared for learning depth from motion: a folder for each scene, with its camera's matrix."""
    scenes, camera = 4, "241 0 208 0 246 64 0 0 1".replace(" ", "\n")  # some readers split at commas, some at spaces
    return [
        *(listing(f"{root}{split}.txt", "{index}", count=scenes) for split in ("train", "val")),
        *(listing(f"{root}{at}/cam.txt", camera, count=1) for at in range(scenes)),
        images(f"{root}*/*.jpg", 128, 416, folders=scenes),
    ]


def _rendered_views(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """NeRF's synthetic scenes. Every camera looks down at the origin."""
    pose = [[1, 0, 0, "{real}"], [0, 1, 0, "{real}"], [0, 0, 1, 4], [0, 0, 0, 1]]
    data = []
    for split in ("train", "val", "test"):
        frame = {"file_path": f"./{split}/r_{{index}}", "rotation": 0.01, "transform_matrix": pose}
        layout = json.dumps({"camera_angle_x": 0.69, "frames": [frame, "..."]})
        data.append(Data(path=f"{root}transforms_{split}.json", kind="records", layout=layout, count=VIEWS))
        data.append(
            Data(path=f"{root}{split}/*.png", kind="images", shape=(4, 128, 128), name="r_{index}", count=VIEWS)
        )
    return data


def _photographed_views(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """LLFF's scenes, with the smaller copies that its loader would otherwise have ImageMagick make."""
    folders = {"images": 1, "images_2": 2, "images_4": 4, "images_8": 8}
    sizes = (
        images(f"{root}{name}/*.png", 384 // by, 512 // by, count=VIEWS, key="scene") for name, by in folders.items()
    )
    return [Data(path=root + found[0], kind="public", count=VIEWS), *sizes]


LAYOUTS: dict[str, Layout] = {
    r"transforms_train\.json": _rendered_views,
    r"poses_bounds\.npy": _photographed_views,
    r"(?P<folder>modelnet40_ply_hdf5_2048)(/(train|test)_files\.txt)?|ply_data_[^/]*\.h5": _point_clouds,
    r"(?P<set>modelnet[14]0)_(shape_names|train|test)\.txt": _resampled_point_clouds,
    r"(?P<set>ModelNet[14]0)(/\w+/(train|test)(/\*\.off)?)?": _meshes,
    r"\d{5}/cam\.txt": _drives,
    r"synsetoffset2category\.txt": _parts_of_shapes,
    rf"S\d+/({'|'.join(_ACTIONS)})_[12]\.txt": _motions,
}
