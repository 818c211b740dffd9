"""Torch's own layers that write to nothing but their own results. The watcher need not see each operation in them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import torch
from torch import nn
from torch.nn.modules import module as modules
from torch.utils.data import TensorDataset, default_collate
from torch.utils.data._utils.fetch import _MapDatasetFetcher

from .patching import wrap
from .watcher import Watcher

# No loss that compares two tensors or needs float targets is here: observers look at the operations of those.
_LAYERS: tuple[type[nn.Module], ...] = (
    *(nn.Linear, nn.Conv1d, nn.Conv2d, nn.Conv3d, nn.ConvTranspose1d, nn.ConvTranspose2d, nn.ConvTranspose3d),
    *(nn.RNN, nn.GRU, nn.LSTM, nn.RNNCell, nn.GRUCell, nn.LSTMCell, nn.LayerNorm, nn.GroupNorm),
    *(nn.ReLU, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.GELU, nn.SiLU, nn.Sigmoid, nn.Tanh, nn.Softmax, nn.LogSoftmax),
    *(nn.MaxPool1d, nn.MaxPool2d, nn.AvgPool1d, nn.AvgPool2d, nn.AdaptiveAvgPool2d, nn.Flatten, nn.Dropout),
    *(nn.CrossEntropyLoss, nn.NLLLoss, nn.Sequential),
)
_FORWARDS = {kind: kind.forward for kind in _LAYERS}


def install(watcher: Watcher) -> None:
    def call(layer: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
        may_skip = args and not (watcher.is_in_one_go or watcher.observers or _hooks_on_all())
        if may_skip and _is_float_tensor(args[0]) and _is_stock(layer):
            return watcher.in_one_go(nn.Module.__call__, (layer, *args), kwargs)
        return nn.Module.__call__(layer, *args, **kwargs)

    for kind in _LAYERS:
        kind.__call__ = call  # type: ignore[method-assign]

    def fetch(original: Callable[..., Any], fetcher: Any, indices: Any) -> Any:
        """Each sample would cost a dispatch for each of its tensors."""
        is_stock = type(fetcher.dataset) is TensorDataset and fetcher.collate_fn is default_collate
        if is_stock and not (watcher.is_in_one_go or watcher.observers):
            return watcher.in_one_go(original, (fetcher, indices), {})
        return original(fetcher, indices)

    wrap(_MapDatasetFetcher, "fetch", fetch)


def _hooks_on_all() -> bool:
    return bool(modules._global_forward_hooks or modules._global_forward_pre_hooks)


def _is_float_tensor(value: Any) -> bool:
    return type(value) is torch.Tensor and value.is_floating_point()


def _is_stock(layer: nn.Module) -> bool:
    if (kind := type(layer)) not in _FORWARDS or kind.forward is not _FORWARDS[kind]:
        return False
    fields = vars(layer)
    if "forward" in fields or fields.get("inplace") or fields["_forward_hooks"] or fields["_forward_pre_hooks"]:
        return False
    return all(map(_is_stock, fields["_modules"].values()))
