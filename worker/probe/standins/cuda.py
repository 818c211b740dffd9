"""Without a GPU, whatever the script sends to one stays on the CPU."""

from __future__ import annotations

import ast
import contextlib
import types
from collections.abc import Callable
from typing import Any

import torch
from torch.utils._device import _device_constructors

from ..patching import wrap
from ..sites import Sites
from .hooks import Note, called_by_script
from .inert import Inert

_TYPES = ("Float", "Double", "Half", "BFloat16", "Long", "Int", "Short", "Char", "Byte", "Bool")
_COPIERS = ("new_tensor", "new_zeros", "new_ones", "new_full", "new_empty")
_MEMORY = ("memory_allocated", "max_memory_allocated", "memory_reserved", "max_memory_reserved", "memory_cached")
_ANSWERS: dict[str, Any] = {
    **dict.fromkeys(("set_device", "synchronize", "init", "reset_peak_memory_stats", "reset_max_memory_allocated")),
    **dict.fromkeys(("current_device", "max_memory_cached", *_MEMORY), 0),
    **dict.fromkeys(("device", "device_of", "stream"), contextlib.nullcontext()),
    **dict.fromkeys(("Stream", "current_stream"), Inert()),
    "Event": types.SimpleNamespace(record=Inert(), synchronize=Inert(), elapsed_time=lambda _: 1.0),
    "get_device_name": "CPU",
    "get_device_capability": (8, 0),
    "get_device_properties": types.SimpleNamespace(
        name="CPU", total_memory=16 << 30, major=8, minor=0, multi_processor_count=1
    ),
}
_ON_HOST = "gradmend_on_host"


def install(sites: Sites, note: Note, claimed: int) -> None:
    """`claimed` is how many GPUs the script is told of."""
    note("cuda", "There was no GPU: what the script sends to CUDA ran on the CPU.")

    def answer(owner: object, name: str, value: object) -> None:
        # Libraries are told the truth, or they would call into CUDA themselves.
        wrap(owner, name, lambda real, *args, **kwargs: value if called_by_script(sites) else real(*args, **kwargs))

    for name, value in {**_ANSWERS, **({"is_available": True, "device_count": claimed} if claimed else {})}.items():
        if isinstance(real := getattr(torch.cuda, name, None), type):
            setattr(torch.cuda, name, _class_that_gives(real, value, sites))
        elif real is not None:
            answer(torch.cuda, name, value)
    for kind in _TYPES:
        setattr(torch.cuda, f"{kind}Tensor", getattr(torch, f"{kind}Tensor"))
    _map_moves()
    _map_factories()


def pass_checks_of_the_device(tree: ast.Module, _path: str) -> None:
    """Only assertions are changed. A branch on `is_cuda` may lead to a kernel that no CPU has."""

    def passed(test: ast.expr) -> ast.expr:
        if isinstance(test, ast.BoolOp):
            test.values = list(map(passed, test.values))
        elif isinstance(test, ast.Attribute) and test.attr == "is_cuda":
            return ast.copy_location(ast.BoolOp(ast.Or(), [test, ast.copy_location(ast.Constant(True), test)]), test)
        return test

    for check in [node for node in ast.walk(tree) if isinstance(node, ast.Assert)]:
        check.test = passed(check.test)


def _class_that_gives(real: type, value: object, sites: Sites) -> type:
    def make(_: type, *args: Any, **kwargs: Any) -> Any:
        return value if called_by_script(sites) else real(*args, **kwargs)

    return type(real.__name__, (real,), {"__new__": make})


def _is_gpu(place: object) -> bool:
    if isinstance(place, torch.device):
        return place.type == "cuda"
    return type(place) is int or (isinstance(place, str) and place.startswith("cuda"))


def _on_cpu(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    if _is_gpu(kwargs.get("device")):
        kwargs["device"] = "cpu"
    kwargs.pop("pin_memory", None)
    return original(*args, **kwargs)


def _first_on_cpu(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
    return _on_cpu(original, *(("cpu", *args[1:]) if args and _is_gpu(args[0]) else args), **kwargs)


def factories() -> list[tuple[object, str]]:
    """The functions that make a tensor on a given `device`, each with its owner."""
    names = {each.__name__ for each in _device_constructors()} | {each for each in dir(torch) if each.endswith("_like")}
    found = [(torch, name) for name in {*names, "normal", "as_tensor"} if callable(getattr(torch, name, None))]
    return [*found, *((torch.Tensor, name) for name in _COPIERS)]


def _map_factories() -> None:
    for owner, name in factories():
        wrap(owner, name, _on_cpu)
    wrap(torch, "set_default_device", _first_on_cpu)
    wrap(torch, "set_default_tensor_type", lambda original, kind: original(_cpu_type(kind)))
    wrap(torch, "load", lambda load, f, map_location=None, *rest, **kwargs: load(f, "cpu", *rest, **kwargs))
    real = torch.Generator

    class Generator(real):  # type: ignore[misc,valid-type]
        def __new__(cls, device: object = "cpu") -> Any:
            return real()

    torch.Generator = Generator  # type: ignore[misc]


def _cpu_type(kind: Any) -> Any:
    return kind.replace("torch.cuda.", "torch.") if isinstance(kind, str) else kind


def _map_moves() -> None:
    """A move between devices is a copy. Handing back the same tensor would show writes that no GPU run has."""
    move = torch.Tensor.to

    def is_on_host(tensor: torch.Tensor) -> bool:
        if tensor.layout != torch.strided:
            return False
        storage = tensor.untyped_storage()
        return getattr(storage, _ON_HOST, False) or not storage.resizable()  # the memory of a NumPy array

    def to_gpu(tensor: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        return move(tensor, "cpu", copy=is_on_host(tensor))

    def to_host(tensor: torch.Tensor, *_: object, **__: object) -> torch.Tensor:
        # A tensor in a graph keeps its aliases: it may be on the CPU already, and a copy would hide a fault.
        if tensor.requires_grad or tensor.layout != torch.strided or is_on_host(tensor):
            return tensor
        copy = move(tensor, "cpu", copy=True)
        setattr(copy.untyped_storage(), _ON_HOST, True)
        return copy

    def to(tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        if _is_gpu(args[0] if args else kwargs.get("device")):
            tensor = to_gpu(tensor)
        return _first_on_cpu(move.__get__(tensor), *args, **kwargs)

    def cast(original: Callable[..., Any], tensor: torch.Tensor, /, *args: Any, **kwargs: Any) -> Any:
        return original(tensor, *map(_cpu_type, args), **kwargs)

    for name, method in {"cuda": to_gpu, "cpu": to_host, "to": to, "pin_memory": lambda tensor, *_: tensor}.items():
        setattr(torch.Tensor, name, method)
    wrap(torch.Tensor, "type", cast)
    wrap(torch.nn.Module, "to", lambda to, module, *args, **kwargs: _first_on_cpu(to.__get__(module), *args, **kwargs))
    # A move must not take the weights out from under an optimizer's state or a saved graph.
    for name in ("cuda", "cpu"):
        setattr(torch.nn.Module, name, lambda module, *_, **__: module)
