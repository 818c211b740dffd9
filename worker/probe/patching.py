"""Wrapping torch's functions. A run is a fork that never returns, so nothing needs restoring."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from torch.jit import _builtins


def wrap(owner: object, name: str, around: Callable[..., Any]) -> None:
    """Replace `owner.name` by a function that calls `around(original, *args, **kwargs)`."""
    original = getattr(owner, name)

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    # TorchScript cannot compile a wrapper, so it gets the original.
    vars(wrapper).setdefault("__prepare_scriptable__", lambda: original)
    if operator := _builtins._find_builtin(original):
        _builtins._register_builtin(wrapper, operator)
    setattr(owner, name, wrapper)


def after(owner: object, name: str, listener: Callable[[Any], object]) -> None:
    """Call `listener(self)` whenever the method returns."""

    def around(original: Callable[..., Any], instance: object, /, *args: Any, **kwargs: Any) -> Any:
        result = original(instance, *args, **kwargs)
        listener(instance)
        return result

    wrap(owner, name, around)
