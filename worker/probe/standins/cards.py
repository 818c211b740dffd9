"""A script may name any of its author's GPUs. One that the job lacks means the first that it has."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from ..patching import wrap
from .cuda import factories
from .hooks import Note


class Cards:
    def __init__(self, note: Note) -> None:
        self._count, self._note = torch.cuda.device_count(), note

    def keep_visible(self) -> None:
        """Always on: a script that hides the only card would fall back to the CPU without a word."""
        wrap(type(os.environ), "__setitem__", self._set_variable)

    def renumber(self) -> None:
        for owner, name in (*factories(), (torch, "load")):
            wrap(owner, name, self._with_keywords)
        for name in ("to", "cuda"):
            wrap(torch.Tensor, name, partial(self._with_argument, 1))
        wrap(torch, "set_default_device", partial(self._with_argument, 0))
        wrap(torch.cuda, "_get_device_index", lambda find, *args, **kwargs: self._own(find(*args, **kwargs)))
        wrap(torch.nn.DataParallel, "__init__", partial(self._with_argument, 2))
        wrap(torch.nn.parallel.DistributedDataParallel, "__init__", partial(self._with_argument, 2))
        wrap(torch.nn.parallel, "data_parallel", partial(self._with_argument, 2))

    def _set_variable(self, put: Callable[..., None], variables: object, name: str, value: str) -> None:
        first = str(value).partition(",")[0].strip()
        if name != "CUDA_VISIBLE_DEVICES" or not first.isdecimal() or self._own(int(first)) == int(first):
            put(variables, name, value)

    def _with_keywords(self, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        for name in kwargs.keys() & {"device", "map_location", "device_ids", "output_device"}:
            kwargs[name] = self._own(kwargs[name])
        return original(*args, **kwargs)

    def _with_argument(self, at: int, original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        return self._with_keywords(original, *args[:at], *map(self._own, args[at : at + 1]), *args[at + 1 :], **kwargs)

    def _own(self, place: Any) -> Any:
        if isinstance(place, list | tuple | range):
            return list(dict.fromkeys(map(self._own, place)))
        named = torch.device(place) if isinstance(place, str) and place.startswith("cuda:") else place
        index = named.index if isinstance(named, torch.device) and named.type == "cuda" else named
        if type(index) is not int or index < self._count:
            return place
        self._note("card", "The script names a GPU that is not here. It got the first that is.")
        return 0 if index is place else torch.device("cuda", 0)
