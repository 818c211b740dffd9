"""The command and the environment that start the probe."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import NamedTuple

from worker.gpus import find_gpus
from worker.limits import Limits
from worker.sandbox import bubblewrap
from worker.sandbox.equipment import EVERY_GPU, Equipment

PROBE_FOLDER = Path(__file__).resolve().parent.parent / "probe"
PASSED_ON = ("LD_LIBRARY_PATH", "OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE")
# By default glibc hands each large tensor back to the kernel, and every step pays for its pages again.
KEEP_FREED_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(32 << 20), "MALLOC_TRIM_THRESHOLD_": str(1 << 30)}


class Launch(NamedTuple):
    words: list[str]
    environment: dict[str, str]


def launch(limits: Limits, sandboxed: bool, equipment: Equipment, source: Path) -> Launch:
    """Without a sandbox, the scratch space lies beside `source`."""
    mounts = _mounts(equipment, source)
    seen = {outside: inside if sandboxed else str(outside) for outside, inside in mounts.items()}
    scratch = bubblewrap.SCRATCH if sandboxed else str(source.with_name("scratch"))
    weights = seen.get(equipment.weights or Path())
    environment = {
        **_visible_gpus(equipment.gpu, sandboxed),
        **({"HF_HUB_CACHE": f"{weights}/huggingface/hub"} if weights else {}),
        **{name: os.environ[name] for name in PASSED_ON if name in os.environ},
        **dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), str(limits.threads)),
        **KEEP_FREED_MEMORY,
        "PATH": f"{Path(equipment.python.executable).parent}:/usr/local/bin:/usr/bin:/bin",
        "HOME": f"{scratch}/home",
        "TMPDIR": "/tmp" if sandboxed else f"{scratch}/tmp",
        "USER": "gradmend",
        "LANG": "C.UTF-8",
        "PYTHONHASHSEED": "0",
        "PYTHONUSERBASE": os.environ.get("PYTHONUSERBASE", os.path.expanduser("~/.local")),
        "MPLBACKEND": "Agg",
        "HF_HUB_OFFLINE": "1",
        "WANDB_MODE": "disabled",
        "OMPI_MCA_ess_singleton_isolated": "1",  # or Open MPI, which Lightning asks for its rank, wants ssh and aborts
        "CUBLAS_WORKSPACE_CONFIG": ":4096:8",  # makes cuBLAS repeatable
        "PYTORCH_NVML_BASED_CUDA_CHECK": "1",  # asking CUDA whether it is there would spoil it for every fork
        "TORCHDYNAMO_DISABLE": "1",  # compiled code would hide its operations from the tracer
    }
    settings = {
        "source": seen[source],
        "scratch": scratch,
        "sandboxed": sandboxed,
        "datasets": {dataset.place: seen[dataset.source] for dataset in equipment.datasets},
        "weights": weights,
        "threads": limits.threads,
        "output_bytes": limits.output_mb << 20,
    }
    words = [equipment.python.executable, "-P", "-B", "-u", f"{seen[PROBE_FOLDER]}/boot.py", json.dumps(settings)]
    if sandboxed:
        words = [*bubblewrap.command(limits, equipment, mounts, environment), *words]
    return Launch(words, environment)


def _mounts(equipment: Equipment, source: Path) -> dict[Path, str]:
    mounts = {each.source: f"{bubblewrap.DATASETS}/{at}" for at, each in enumerate(equipment.datasets)}
    if equipment.weights:
        mounts[equipment.weights] = bubblewrap.WEIGHTS
    return {**mounts, PROBE_FOLDER: bubblewrap.PROBE, source: bubblewrap.SOURCE}


def _visible_gpus(gpu: str | None, sandboxed: bool) -> dict[str, str]:
    if gpu == EVERY_GPU:
        return {name: value for name, value in os.environ.items() if name.startswith("CUDA_")}
    if gpu is None or sandboxed:  # there, only that GPU's device file exists
        return {"CUDA_VISIBLE_DEVICES": "" if gpu is None else "0"}
    return {"CUDA_VISIBLE_DEVICES": next((each.uuid for each in find_gpus() if each.minor == gpu), "")}
