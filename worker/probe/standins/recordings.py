"""Made-up sounds, scans and maps of motion, in the formats that their readers take."""

from __future__ import annotations

import gzip
import io
import math
import struct
import wave

import torch

from . import synthetic

_NIFTI_TYPES = {torch.uint8: 2, torch.float32: 16}
_NIFTI_HEADER, _NIFTI_VOXELS_AT = 348, 352


def sound(number: int, label: int, length: int, rate: int) -> torch.Tensor:
    """Between -1 and 1. Its pitch shows its class, and it swells and fades, so that no part is like another."""
    seconds = torch.arange(length, device="cpu", dtype=torch.float64) / rate
    pitch = 220 * (1 + label % 12 / 4) + number % synthetic.SCENES
    swell = 0.6 + 0.4 * torch.sin(2 * math.pi * (1 + number % 5) * seconds)
    tone = torch.sin(2 * math.pi * pitch * seconds) * swell
    return (0.6 * tone + 0.1 * synthetic.uniform(number, length) - 0.05).float()


def wav(samples: torch.Tensor, rate: int) -> bytes:
    """Most readers go by a file's content, so this serves for other extensions too."""
    with wave.open(buffer := io.BytesIO(), "wb") as file:
        file.setparams((1, 2, rate, 0, "NONE", ""))
        file.writeframes((samples * 32767).to(torch.int16).numpy().tobytes())
    return buffer.getvalue()


def region(number: int, shape: tuple[int, ...]) -> torch.Tensor:
    return _smooth(2 * number, 4, shape) > 0.55


def scan(number: int, label: int, shape: tuple[int, ...]) -> torch.Tensor:
    """Between 0 and 1. It shows its region and its class."""
    return (
        0.4 * region(number, shape) + 0.4 * _smooth(10**6 + label, 3, shape) + 0.2 * _smooth(2 * number + 1, 12, shape)
    )


def _smooth(seed: int, cells: int, shape: tuple[int, ...]) -> torch.Tensor:
    coarse = synthetic.uniform(seed, 1, 1, cells, cells, cells)
    return torch.nn.functional.interpolate(coarse, shape, mode="trilinear")[0, 0]


def nifti(voxels: torch.Tensor, is_packed: bool) -> bytes:
    """NIfTI-1 in one file, with voxels of 1 mm."""
    header = bytearray(_NIFTI_VOXELS_AT)
    struct.pack_into("<i", header, 0, _NIFTI_HEADER)
    struct.pack_into("<8h", header, 40, 3, *voxels.shape, 1, 1, 1, 1)
    struct.pack_into("<2h", header, 70, _NIFTI_TYPES[voxels.dtype], 8 * voxels.element_size())
    struct.pack_into("<9f", header, 76, *[1] * 8, _NIFTI_VOXELS_AT)
    struct.pack_into("4s", header, 344, b"n+1")
    whole = bytes(header) + voxels.numpy().tobytes("F")
    return gzip.compress(whole, 0, mtime=0) if is_packed else whole


def shifts(is_near: torch.Tensor, suffix: str) -> bytes:
    """In pixels: optical flow as `.flo`, or disparity as `.pfm`, whose rows go from the bottom up."""
    (height, width), pixels = is_near.shape, 2 + 6 * is_near.float()
    if suffix == ".flo":
        return b"PIEH" + struct.pack("<ii", width, height) + torch.stack([pixels, -pixels / 2], -1).numpy().tobytes()
    return b"Pf\n%d %d\n-1.0\n" % (width, height) + pixels.flip(0).numpy().tobytes()
