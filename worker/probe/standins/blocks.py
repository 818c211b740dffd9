"""Wide linear layers are built as blocks along the diagonal. Their weights cost time whatever the batch size."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from ..patching import wrap
from .hooks import Note
from .thinning import groups_for

FEWEST_IN_A_BLOCK = 64  # features
WIDE = 1 << 19  # weights of one layer; those of BERT's attention have just more
WORTH_SPLITTING = 8 * WIDE
_BLOCKS = "gradmend_blocks"


class Blocks:
    def __init__(self, is_on: bool, cuts: Callable[[int, int], bool], note: Note) -> None:
        self._is_on, self._cuts, self._note = is_on, cuts, note
        self._saved = 0
        self._signature = inspect.signature(nn.Linear.__init__)

    @property
    def would_help(self) -> bool:
        return not self._is_on and self._saved >= WORTH_SPLITTING

    def install(self) -> None:
        wrap(nn.Linear, "__init__", self._build)
        if self._is_on:
            wrap(nn.Linear, "forward", self._forward)

    def _build(self, build: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        call = self._signature.bind(*args, **kwargs)
        layer, inputs, outputs = (call.arguments[name] for name in ("self", "in_features", "out_features"))
        # A subclass may use its weight in a way of its own.
        is_wide = type(layer) is nn.Linear and type(inputs) is type(outputs) is int and inputs * outputs >= WIDE
        blocks = groups_for(inputs, outputs, FEWEST_IN_A_BLOCK) if is_wide else 1
        self._saved += inputs * outputs if blocks > 1 else 0
        if is_split := self._is_on and blocks > 1:
            self._note("blocks", "Wide linear layers were split into blocks of features, to make a step cheaper.")
            call.arguments["in_features"] = inputs // blocks
        build(*call.args, **call.kwargs)
        if is_split:
            vars(layer).update({"in_features": inputs, _BLOCKS: blocks})

    def _forward(self, forward: Callable[..., Any], layer: nn.Linear, /, input: torch.Tensor) -> Any:
        """Backward needs views of the input and the weight, so a write to either is the fault that it would be."""
        if (blocks := vars(layer).get(_BLOCKS, 1)) == 1 or (weight := layer.weight).size(1) == layer.in_features:
            return forward(layer, input)  # a tied weight is whole
        width = input.size(-1)
        if width % blocks == 0 and self._cuts(layer.in_features, width):
            weight = weight[:, : width // blocks]
        elif width != layer.in_features:
            return input @ weight.repeat(1, blocks).T  # for the error that the script would get
        rows = input.reshape(-1, width).unflatten(1, (blocks, -1)).transpose(0, 1)
        result = torch.bmm(rows, weight.unflatten(0, (blocks, -1)).transpose(1, 2)).transpose(0, 1)
        result = result.reshape(*input.shape[:-1], weight.size(0))
        return result.clone() if layer.bias is None else result + layer.bias.to(result.dtype)
