"""However many processes the script asks for, this one is rank 0 of 1. No address is looked up or contacted."""

from __future__ import annotations

import os
import sys
import types
from collections.abc import Callable, Sequence
from typing import Any

import torch

from ..patching import wrap
from .notes import Note, one_rank

dist: Any = torch.distributed
_LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"


def install(note: Note) -> None:
    def spawn(_: object, /, fn: Callable[..., Any], args: Sequence[Any] = (), *_rest: Any, **_more: Any) -> Any:
        one_rank(note)
        fn(0, *args)
        return types.SimpleNamespace(join=lambda *_, **__: True, processes=[], pids=list)

    def join_group(original: Callable[..., None], /, *_: Any, **__: Any) -> None:
        one_rank(note)
        os.environ["GLOO_SOCKET_IFNAME"] = _LOOPBACK  # or gloo resolves this machine's name
        original("gloo", store=dist.HashStore(), rank=0, world_size=1)

    for owner in (torch.multiprocessing, sys.modules["torch.multiprocessing.spawn"]):
        wrap(owner, "spawn", spawn)
        wrap(owner, "start_processes", spawn)
    if not dist.is_available():
        return
    for owner in (dist, dist.distributed_c10d):
        wrap(owner, "init_process_group", join_group)
        wrap(owner, "new_group", lambda original, *_, **__: original([0], backend="gloo"))
        wrap(owner, "barrier", _barrier)
        wrap(owner, "all_gather", _all_gather)
    dist.TCPStore = _Store


class _Store:
    def __new__(cls, *_: object, **__: object) -> Any:
        return dist.HashStore()


def _barrier(original: Callable[..., Any], /, group: Any = None, async_op: bool = False, *_: Any, **__: Any) -> Any:
    return original(group, async_op)  # without `device_ids`


def _all_gather(original: Callable[..., Any], /, tensor_list: list[Any], tensor: Any, *args: Any, **kwargs: Any) -> Any:
    """The script may have made room for as many ranks as it asked for."""
    for slot in tensor_list[1:]:
        slot.detach().copy_(tensor.detach())
    return original(tensor_list[:1], tensor, *args, **kwargs)
