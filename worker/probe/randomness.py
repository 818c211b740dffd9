"""Seeding every generator, and pinning torch's so that the order of draws stops mattering."""

from __future__ import annotations

import contextlib
import ctypes
import importlib
import itertools
import numbers
import pickle
import random
import sys
import time
import zlib
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

import torch

from .patching import wrap
from .sites import all_frames
from .sketches import sketch
from .tensors import Unwatched, memory_of

SEEDS_NOTED = 6
CALLERS_SEARCHED = 12

_PROBE = f"{__package__}."


class Seeds:
    """Seeds every generator, and notices whether anything was drawn from those seeds.

    A seed that the script takes from the clock or the system is replaced too, or no two runs would be alike.
    """

    def __init__(self, seed: int, replaces_all: bool, note: Callable[[str, str], None]) -> None:
        self.given: list[str] = []
        self._seed, self._replaces_all, self._note = seed, replaces_all, note
        self._replaced: dict[object, int] = {}  # a seed that is set twice must give the same draws
        self._handed_out = 0
        self._instances: defaultdict[str, int] = defaultdict(int)
        self._untouched: dict[Callable[[], object], object] = {}  # by the way to read it, a state that we set
        self._was_drawn_from = False

    @property
    def matter(self) -> bool:
        """If not, the script sets its own before it draws, and a run with another seed would be this one again."""
        changed = any(read() != state for read, state in self._untouched.items())
        return bool(self._was_drawn_from or changed or self._handed_out or torch.cuda.is_initialized())

    def install(self) -> None:
        seeders: list[tuple[object, str, Callable[[], object]]] = [
            (random, "seed", random.getstate),
            (torch, "manual_seed", lambda: torch.get_rng_state().tolist()),
        ]
        with contextlib.suppress(ImportError):
            numpy_random = importlib.import_module("numpy.random")
            seeders.append((numpy_random, "seed", lambda: pickle.dumps(numpy_random.get_state())))
            wrap(numpy_random, "default_rng", partial(self._seeding, None))
            wrap(numpy_random.bit_generator, "randbits", lambda *_: self._next())  # behind other unseeded generators
        reseed(self._seed)
        for owner, name, read in seeders:
            self._untouched[read] = read()
            wrap(owner, name, partial(self._seeding, read))
        wrap(random.Random, "seed", self._seed_an_instance)
        for name in ("manual_seed", "manual_seed_all"):
            wrap(torch.cuda, name, partial(self._seeding, None))
        for owner in (torch, torch.random):
            wrap(owner, "seed", lambda _: torch.manual_seed(None).initial_seed())

    def _seeding(
        self, read: Callable[[], object] | None, make: Callable[..., Any], /, *args: Any, **kwargs: Any
    ) -> Any:
        if read in self._untouched:
            with Unwatched():
                self._was_drawn_from |= read() != self._untouched.pop(read)
        given = [*args, *kwargs.values(), None][0]
        if given is None or _is_the_time(given):
            return make(self._next())
        if not isinstance(given, numbers.Real | str | bytes) or _is_a_call_of_ours():
            return make(*args, **kwargs)
        if not self._replaces_all:
            self.given += [repr(given)[:100]] if len(self.given) < SEEDS_NOTED else []
            return make(*args, **kwargs)
        self._note("seed", "The script's seeds differ from run to run. Fixed ones stood in.")
        if given not in self._replaced:
            self._replaced[given] = self._next()
        return make(self._replaced[given])

    def _seed_an_instance(self, seed: Callable[..., None], generator: object, a: Any = None, version: int = 2) -> None:
        """As Albumentations keeps them. Counted for each module, since only some runs import some modules."""
        if a is None:
            modules = (str(frame.f_globals.get("__name__")) for frame in all_frames())
            maker = next((each for each in modules if each != "random" and not each.startswith(_PROBE)), "")
            self._instances[maker] += 1
            a = None if maker == "tempfile" else f"{self._seed} {maker} {self._instances[maker]}"
        seed(generator, a, version)

    def _next(self) -> int:
        self._handed_out += 1
        return 1000 * self._seed + self._handed_out


def reseed(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if numpy_random := sys.modules.get("numpy.random"):
        numpy_random.seed(seed)


def steady_the_order_of_sets() -> None:
    """Scripts group their weights with sets, and a tensor's hash is its address, which differs from run to run."""
    serials: dict[int, int] = {}
    made = itertools.count(1 << 50)  # no address, nor any key that is an integer

    def make(original: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        weight = original(*args, **kwargs)
        serials[id(weight)] = next(made)
        return weight

    wrap(torch.nn.Parameter, "__new__", make)
    torch.nn.Parameter.__hash__ = lambda weight: serials.get(id(weight), id(weight))  # type: ignore[method-assign]


def _is_a_call_of_ours() -> bool:
    """Or one that torch makes for it, as `manual_seed` does for CUDA."""
    callers = [frame.f_code for frame in itertools.islice(all_frames(), CALLERS_SEARCHED)]
    return (
        reseed.__code__ in callers
        or PinnedDraws.before.__code__ in callers
        or callers.count(Seeds._seeding.__code__) > 1
    )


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


def torch_generator(own: torch.Generator | None = None) -> int:
    """A digest of its state, or of the default generators'."""
    states = [
        each.get_state() for each in ([own] if own else (torch.default_generator, *torch.cuda.default_generators))
    ]
    return zlib.crc32(b"".join(ctypes.string_at(state.data_ptr(), state.numel()) for state in states))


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

    *Twins* are tensors that are equal only because their draws are, such as two dropout passes over one batch.
    What a loss makes of their difference cannot be seen in a pinned run.
    """

    def __init__(self, seed: int) -> None:
        self._seed = seed
        self._count = 0
        self.had_twins = False  # behind one loss
        self.repeats = 0  # draws from a state that the script had set for an earlier update too
        self._left: set[int] = set()  # the states that pinned draws end in
        self._set_now: set[int] = set()
        self._set_before: set[int] = set()
        self._generator: torch.Generator | None = None
        self._by_value: dict[object, dict[frozenset[int], bool]] = defaultdict(dict)  # and whether it has a graph
        self._twins: set[frozenset[int]] = set()  # the draws of both

    def before(self, generator: torch.Generator | None) -> None:
        self._generator = generator
        if (state := torch_generator(generator)) not in self._left:
            self.repeats += state in self._set_before
            self._set_now.add(state)
        (generator or torch.default_generator).manual_seed(self._seed)
        if torch.cuda.is_initialized():
            torch.cuda.manual_seed_all(self._seed)

    def after(self, drew: bool, has_graph: bool, inputs: list[torch.Tensor], outputs: list[torch.Tensor]) -> None:
        draws = _behind(inputs)
        if drew:
            self._left.add(torch_generator(self._generator))
            self._count += 1
            draws |= {self._count}
        for output in outputs:
            memory_of(output).gradmend_draws = draws
            if draws and not self.had_twins and output.is_floating_point():
                self._look_for_twin(output, draws, has_graph)

    def behind_loss(self, roots: list[torch.Tensor]) -> frozenset[int]:
        draws = _behind(roots)
        self.had_twins |= any(twins <= draws for twins in self._twins)
        return draws

    def after_update(self) -> None:
        self._by_value.clear()
        self._set_before |= self._set_now
        self._set_now.clear()

    def _look_for_twin(self, tensor: torch.Tensor, draws: frozenset[int], has_graph: bool) -> None:
        if len(set(values := sketch(tensor))) < 2:  # zeros and single numbers are equal by chance
            return
        equals = self._by_value[tensor.shape, *values]
        for others, other_has_graph in equals.items():
            if (has_graph or other_has_graph) and not (draws <= others or others <= draws):
                self._twins.add(draws | others)
        equals[draws] = has_graph or equals.get(draws, False)


def _behind(tensors: list[torch.Tensor]) -> frozenset[int]:
    return frozenset().union(*(getattr(memory_of(tensor), "gradmend_draws", ()) for tensor in tensors))
