"""`torch.compile` gives its usual wrapper, which runs the code as written: compiled code would hide its operations."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import torch

from ..patching import wrap
from .notes import Note

_SWITCH = "TORCHDYNAMO_DISABLE"


def install(note: Note) -> None:
    def run_eagerly(original: Callable[..., Any], /, model: Any = None, **_: Any) -> Any:
        if model is None:  # a decorator with arguments
            return torch.compile
        note("compile", "`torch.compile` was switched off: the code ran as written.")
        if not isinstance(model, torch.nn.Module):
            return model
        # With the switch set, torch would hand back the bare module, which has no `_orig_mod`.
        torch.compiler.set_stance("force_eager")
        os.environ.pop(_SWITCH, None)
        try:
            return original(model, backend="eager")
        finally:
            os.environ[_SWITCH] = "1"

    wrap(torch, "compile", run_eagerly)
