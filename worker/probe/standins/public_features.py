"""Public datasets of extracted features and of recorded motion: the true format, made-up contents."""

from __future__ import annotations

import importlib
import math
import os
import zlib
from pathlib import Path
from typing import Any

import torch

from . import synthetic

FRAMES = 360  # the usual protocol draws its test clips from the first 150 frames at half the rate

# Classes, unseen classes and attributes of the zero-shot benchmarks.
ZERO_SHOT = {
    "CUB": (200, 50, 312),
    "AWA": (50, 10, 85),
    "SUN": (717, 72, 102),
    "APY": (32, 12, 64),
    "FLO": (102, 20, 1024),
}
_EACH_CLASS = 5
_RESNET_FEATURES = 2048
_SUBJECTS = (1, 5, 6, 7, 8, 9, 11)
_ACTIONS = ("Walking", "Eating")
_POSE_FRAMES = 60
# Of Human3.6M's 99 values in a frame, those that never change. Models are sized for the rest.
_STILL = (
    *(10, 11, 16, 17, 18, 19, 20, 25, 26, 31, 32, 33, 34, 35, 48, 49, 50, 58, 59),
    *range(63, 75),
    *(82, 83),
    *range(87, 99),
)


def zero_shot(file: Path, path: str, _count: int) -> None:
    """ResNet features with their labels, or the attributes and splits. Both count from 1."""
    classes, unseen, width = ZERO_SHOT[os.path.basename(os.path.dirname(path))[:3].upper()]
    count = classes * _EACH_CLASS
    labels, places = synthetic.labels(count, classes, ()), torch.arange(1, count + 1, device="cpu")
    is_seen, is_held_out = labels < classes - unseen, places > count - classes
    is_fitted = labels < classes - 2 * unseen
    splits = {
        "trainval": is_seen & ~is_held_out,
        "train": is_fitted & ~is_held_out,
        "val": is_seen & ~is_fitted & ~is_held_out,
        "test_seen": is_seen & is_held_out,
        "test_unseen": ~is_seen,
    }
    if path.endswith("_splits.mat"):
        attributes = synthetic.uniform(2, width, classes).double()
        table = {f"{name}_loc": places[chosen, None] for name, chosen in splits.items()}
        table |= {"att": attributes / attributes.norm(dim=0), "original_att": 100 * attributes}
    else:
        table = {"features": synthetic.rows(count, classes, (_RESNET_FEATURES,)).T, "labels": labels[:, None] + 1}
    importlib.import_module("scipy.io").savemat(file, {key: values.numpy() for key, values in table.items()})


def _swaying(name: str, frames: int, *shape: int) -> Any:
    """Between -1 and 1, and smooth in time, so that a frame tells the next."""
    speed, phase = synthetic.uniform(zlib.crc32(os.fsencode(name)), 2, *shape)
    time = torch.arange(frames, device="cpu").view(-1, *[1] * len(shape))
    return torch.sin(time * (0.02 + 0.1 * speed) + 2 * math.pi * phase).numpy()


def joint_angles(file: Path, path: str, _count: int) -> None:
    angles = 0.5 * _swaying(path, FRAMES, 99)
    angles[:, _STILL] = 0
    importlib.import_module("numpy").savetxt(file, angles, "%.4f", ",")


def poses(file: Path, path: str, _count: int) -> None:
    """Human3.6M's 32 joints in metres, or 17 of them in pixels as each of four cameras sees them."""
    numpy, is_flat = importlib.import_module("numpy"), "data_2d" in os.path.basename(path)

    def recording(name: str) -> Any:
        joints = 0.4 * _swaying(name, _POSE_FRAMES, 32, 3) + numpy.float32([0, 0, 1])
        return [500 + 400 * joints[:, at : at + 17, :2] for at in range(4)] if is_flat else joints

    table = {f"S{each}": {action: recording(f"{each} {action}") for action in _ACTIONS} for each in _SUBJECTS}
    sides = [[4, 5, 6, 11, 12, 13], [1, 2, 3, 14, 15, 16]]
    metadata = {"layout_name": "h36m", "num_joints": 17, "keypoints_symmetry": sides}
    numpy.savez(file, **({"positions_2d": table, "metadata": metadata} if is_flat else {"positions_3d": table}))
