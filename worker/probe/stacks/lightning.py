"""Lightning's Trainer and Fabric on one device. A distributed strategy stays one, with a single rank."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch

from ..patching import wrap
from .notes import Note, one_rank

CONNECTORS = (
    "lightning.pytorch.trainer.connectors.accelerator_connector",
    "pytorch_lightning.trainer.connectors.accelerator_connector",
    "lightning.fabric.connector",
    "lightning_fabric.connector",
)
_LAUNCHERS = ("_spawn", "_fork", "_notebook")
_SHARDING = ("fsdp", "deepspeed")


def install(module: Any, note: Note) -> None:
    def connect(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        call = inspect.signature(original).bind(*args, **kwargs)
        call.apply_defaults()
        _fit_to_one_device(call.arguments, note)
        original(*call.args, **call.kwargs)

    if connector := getattr(module, "_AcceleratorConnector", None) or getattr(module, "_Connector", None):
        wrap(connector, "__init__", connect)


def _fit_to_one_device(wanted: dict[str, Any], note: Note) -> None:
    if not torch.cuda.is_available() and wanted["accelerator"] not in ("cpu", "auto"):
        note("lightning", "There was no GPU: Lightning trained on the CPU.")
        wanted["accelerator"] = "cpu"
    if not torch.cuda.is_available() and str(wanted["precision"]) in ("16", "16-mixed", "16-true"):
        note("lightning-precision", "Lightning used bfloat16 in place of float16, which is for GPUs.")
        wanted["precision"] = "bf16-true" if wanted["precision"] == "16-true" else "bf16-mixed"
    if _several(wanted["devices"]) or wanted["num_nodes"] > 1:
        one_rank(note)
        wanted["strategy"] = "ddp" if wanted["strategy"] == "auto" else wanted["strategy"]
    wanted.update(devices=1, num_nodes=1, strategy=_in_this_process(wanted["strategy"], note))


def _several(devices: object) -> bool:
    if isinstance(devices, str):
        numbers = [part for part in devices.split(",") if part.strip()]
        return len(numbers) > 1 or (devices.isdigit() and int(devices) > 1)
    return len(devices) > 1 if isinstance(devices, list | tuple) else isinstance(devices, int) and devices > 1


def _in_this_process(strategy: Any, note: Note) -> Any:
    name = (strategy if isinstance(strategy, str) else type(strategy).__name__).lower()
    if name.startswith(_SHARDING):
        note("sharding", "Lightning's sharding strategy was left out: the whole model trained in one process.")
        return "auto"
    if isinstance(strategy, str):
        for launcher in _LAUNCHERS:
            name = name.replace(launcher, "")
        return name
    if hasattr(strategy, "_start_method"):
        strategy._start_method = "popen"  # which starts a process for each device but the first
    return strategy
