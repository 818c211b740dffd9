"""Finds this machine's GPUs without touching CUDA, which would not survive a fork."""

from __future__ import annotations

import os
import shutil
import subprocess
from dataclasses import dataclass
from xml.etree import ElementTree

_TIMEOUT_SECONDS = 60


class GpusUnusable(Exception):
    """NVIDIA's tool is installed, and fails."""


@dataclass(frozen=True)
class Gpu:
    minor: str  # the N of /dev/nvidiaN, which need not be its index in nvidia-smi
    uuid: str
    name: str


def find_gpus() -> list[Gpu]:
    """Those that CUDA_VISIBLE_DEVICES allows. Its numbers are taken as nvidia-smi counts, by PCI address."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    if visible == "" or (program := shutil.which("nvidia-smi")) is None:
        return []
    installed = _installed(program)
    allowed = installed if visible is None else _named(installed, visible)
    return [gpu for gpu in allowed if gpu.minor.isdecimal()]  # under WSL a GPU has no device file


def _installed(program: str) -> list[Gpu]:
    try:
        answer = subprocess.run([program, "-q", "-x"], capture_output=True, check=True, timeout=_TIMEOUT_SECONDS)
        listed = ElementTree.fromstring(answer.stdout).findall("gpu")
    except subprocess.CalledProcessError as error:
        raise GpusUnusable(
            f"nvidia-smi says: {(error.stdout + error.stderr).decode(errors='replace').strip()}"
        ) from error
    except (OSError, subprocess.TimeoutExpired, ElementTree.ParseError) as error:
        raise GpusUnusable(f"nvidia-smi failed: {error}") from error
    return [Gpu(*(gpu.findtext(tag, "").strip() for tag in ("minor_number", "uuid", "product_name"))) for gpu in listed]


def _named(installed: list[Gpu], visible: str) -> list[Gpu]:
    """As in CUDA, the list ends at the first word that names no GPU."""
    chosen: list[Gpu] = []
    for word in map(str.strip, visible.split(",")):
        matches = [
            gpu
            for index, gpu in enumerate(installed)
            if word == str(index) or (word.startswith("GPU-") and gpu.uuid.startswith(word))
        ]
        if len(matches) != 1 or matches[0] in chosen:
            break
        chosen += matches
    return chosen
