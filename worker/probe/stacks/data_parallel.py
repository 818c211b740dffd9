"""DistributedDataParallel, SyncBatchNorm and DataParallel with one rank, on whatever device there is."""

from __future__ import annotations

import contextlib
import sys
import weakref
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules.batchnorm import _BatchNorm
from torch.nn.parallel import DistributedDataParallel

from ..patching import after, wrap
from ..updates import AVERAGED
from .notes import Note

_followed: weakref.WeakSet[DistributedDataParallel] = weakref.WeakSet()


def install(note: Note) -> None:
    def passed_through(_: object) -> None:
        note("data-parallel", "DataParallel passed each batch whole to its module.")

    def call_module(
        _: object,
        /,
        module: Any,
        inputs: Any,
        device_ids: object = None,
        output_device: object = None,
        dim: int = 0,
        module_kwargs: dict[str, Any] | None = None,
    ) -> Any:
        passed_through(module)
        return module(*(inputs if isinstance(inputs, tuple) else (inputs,)), **module_kwargs or {})

    wrap(DistributedDataParallel, "__init__", _build)
    wrap(DistributedDataParallel, "forward", _forward)
    wrap(DistributedDataParallel, "_passing_sync_batchnorm_handle", lambda *_: None)  # it refuses the CPU
    wrap(torch.nn.SyncBatchNorm, "forward", _normalise)
    if not torch.cuda.is_available():
        after(torch.nn.DataParallel, "__init__", passed_through)
        for owner in (torch.nn.parallel, sys.modules["torch.nn.parallel.data_parallel"]):
            wrap(owner, "data_parallel", call_module)


def _build(
    original: Callable[..., None],
    wrapper: DistributedDataParallel,
    /,
    module: torch.nn.Module,
    device_ids: object = None,
    output_device: object = None,
    *args: Any,
    **kwargs: Any,
) -> None:
    if all(parameter.device.type == "cpu" for parameter in module.parameters()):
        device_ids = output_device = None
    original(wrapper, module, device_ids, output_device, *args, **kwargs)


def _forward(original: Callable[..., Any], wrapper: DistributedDataParallel, /, *args: Any, **kwargs: Any) -> Any:
    if wrapper not in _followed:
        _followed.add(wrapper)
        _follow_averaging(wrapper)
    return original(wrapper, *args, **kwargs)


def _follow_averaging(wrapper: DistributedDataParallel) -> None:
    """With one rank an average changes nothing, so mark the gradients that went through it. A patch must keep those."""
    with contextlib.suppress(RuntimeError):  # the script has a hook of its own
        torch.distributed._register_comm_hook(wrapper.reducer, None, _average)  # type: ignore[attr-defined]
    for parameter in wrapper.parameters():
        if parameter.requires_grad:
            parameter.register_post_accumulate_grad_hook(_accumulated)


def _accumulated(parameter: torch.Tensor) -> None:
    vars(parameter).pop(AVERAGED, None)


def _average(_: object, bucket: Any) -> torch.futures.Future[torch.Tensor]:
    for parameter in bucket.parameters():
        vars(parameter)[AVERAGED] = True
    done: torch.futures.Future[torch.Tensor] = torch.futures.Future()
    done.set_result(bucket.buffer())
    return done


def _normalise(original: Callable[..., Any], layer: Any, /, input: torch.Tensor) -> Any:
    """Across ranks this layer saves no running statistics, so neither may its stand-in: a write to them is harmless."""
    if not (layer.training and torch.distributed.is_initialized()):
        return original(layer, input)
    statistics = {name: each for name in ("running_mean", "running_var") if (each := getattr(layer, name)) is not None}
    layer._buffers.update({name: each.clone() for name, each in statistics.items()})
    try:
        return _BatchNorm.forward(layer, input)
    finally:
        for name, each in statistics.items():
            each.data.copy_(layer._buffers[name])
        layer._buffers.update(statistics)
