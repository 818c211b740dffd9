"""Seeding every generator, and pinning torch's so that the order of draws stops mattering."""

from __future__ import annotations

import contextlib
import importlib
import itertools
import random
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

import torch

from .patching import wrap


def seed_everything(seed: int) -> None:
    """A seed that the script takes from the clock or the system is replaced too, or no two runs would be alike."""
    torch.backends.cudnn.deterministic = True
    seeds = itertools.count(1000 * seed + 1)

    def seeded(make: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        given = [*args, *kwargs.values(), None][0]
        return make(next(seeds)) if given is None or _is_the_time(given) else make(*args, **kwargs)

    wrap(random, "seed", seeded)
    wrap(torch, "manual_seed", seeded)
    wrap(torch, "seed", lambda _: torch.manual_seed(None).initial_seed())
    with contextlib.suppress(ImportError):
        numpy_random = importlib.import_module("numpy.random")
        wrap(numpy_random, "seed", seeded)
        wrap(numpy_random, "default_rng", seeded)
        wrap(numpy_random.bit_generator, "randbits", lambda *_: next(seeds))  # behind every other unseeded generator
    reseed(seed)


def reseed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)


def _is_the_time(value: object) -> bool:
    now = time.time()
    return isinstance(value, int | float) and any(abs(value - now * unit) < 3600 * unit for unit in (1, 1e3, 1e6, 1e9))


def other_generators() -> int:
    """A digest of the generators that cannot be pinned: Python's and NumPy's."""
    state = repr(random.getstate())
    if numpy_random := sys.modules.get("numpy.random"):
        _, keys, position, *_ = numpy_random.get_state()
        state += f"{keys[:4]}{position}"
    return zlib.crc32(state.encode())


def stop_power_iteration() -> None:
    """Spectral norm refines its estimate at each forward pass, so one more pass would change every gradient."""
    from torch.nn.utils.parametrizations import _SpectralNorm
    from torch.nn.utils.spectral_norm import SpectralNorm

    def once(original: Callable[..., Any], norm: object, module: object, do_power_iteration: bool) -> Any:
        first = not hasattr(norm, "gradmend_iterated")
        vars(norm)["gradmend_iterated"] = True
        return original(norm, module, do_power_iteration and first)

    def when_built(original: Callable[..., Any], norm: object, matrix: object, iterations: int) -> None:
        if iterations > 1:
            original(norm, matrix, iterations)

    wrap(SpectralNorm, "compute_weight", once)
    wrap(_SpectralNorm, "_power_method", when_built)


class PinnedDraws:
    """Reseeds before each draw, and follows which draws each tensor was made from.

    Pinned, a reused sample looks like a new one, and a sample like its neighbour's.
    Counting the draws behind each loss tells them apart again.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._count = 0

    def before(self, generator: torch.Generator | None) -> None:
        (generator or torch.default_generator).manual_seed(self._seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(self._seed)

    def after(self, drew: bool, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
        draws = self.behind(inputs)
        if drew:
            self._count += 1
            draws |= {self._count}
        for output in outputs:
            _holder(output).gradmend_draws = draws

    def behind(self, tensors: list[torch.Tensor]) -> frozenset[int]:
        return frozenset().union(*(getattr(_holder(tensor), "gradmend_draws", ()) for tensor in tensors))


def _holder(tensor: torch.Tensor) -> Any:
    """The storage itself, not its address, which a tensor made out of sight may get next."""
    try:
        return tensor.untyped_storage()
    except (RuntimeError, NotImplementedError):  # sparse and wrapped tensors have none
        return tensor
