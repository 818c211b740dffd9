"""The leaves that gradients reach, and the learners (optimizers, or single tensors) that update them."""

from __future__ import annotations

import functools
import weakref
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field

import torch

from .sketches import sketch
from .tensors import storage_of

PERTURBATION = 0.05


@dataclass(eq=False)
class Leaf:
    tensor: weakref.ref[torch.Tensor]
    bit: int
    key: str  # the same in every run: it comes from the starting value, not from a place in the source
    name: str = ""
    reached: bool = False
    in_optimizer: bool = False
    gradient_read: bool = False
    began_with_nan: bool = False  # as one that is never set or used may
    loose_at: int | None = None  # where the user made it as a Parameter, if no module has registered it

    @property
    def has_diverged(self) -> bool:
        """A weight that starts with infinities, as a table of forbidden moves does, may keep them."""
        if (tensor := self.tensor()) is None or torch.nn.parameter.is_lazy(tensor) or self.began_with_nan:
            return False
        began_infinite = "inf" in self.key or "nan" in self.key
        return bool(tensor.isnan().any() or (not began_infinite and tensor.isinf().any()))


@dataclass(eq=False)
class Learner:
    name: str
    label: str = ""
    leaves: list[Leaf] = field(default_factory=list)
    optimizer: torch.optim.Optimizer | None = None
    count: int = 0
    stepped_at: int = -1  # autograd's sequence number at the last update

    def follow(self, leaves: list[Leaf]) -> None:
        if leaves != self.leaves:
            self.leaves = leaves
            vars(self).pop("mask", None)

    @functools.cached_property
    def mask(self) -> int:
        return sum({leaf.bit for leaf in self.leaves})

    @property
    def descends(self) -> bool:
        """False for writes that consume no gradient, such as weight clipping or a moving average."""
        return self.optimizer is not None or (self.leaves[0].gradient_read and not self.leaves[0].in_optimizer)


def weights_of(owner: torch.optim.Optimizer | torch.nn.Module) -> list[torch.Tensor]:
    if isinstance(owner, torch.nn.Module):
        return list(owner.parameters())
    return [tensor for group in owner.param_groups for tensor in group["params"]]


def sum_masks(learners: list[Learner]) -> int:
    return functools.reduce(int.__or__, [learner.mask for learner in learners], 0)


class Parameters:
    def __init__(self) -> None:
        self.learners: dict[str, Learner] = {}
        self.by_storage: dict[int, list[Leaf]] = defaultdict(list)
        self.stepped_on: set[str] = set()  # kinds of device; Lightning moves a trained model back to the CPU
        self._by_id: dict[int, Leaf] = {}
        self._digests: Counter[str] = Counter()
        self._perturbed: dict[int, tuple[torch.Tensor, str]] = {}

    @property
    def device(self) -> str:
        """Where the script trains: on the CPU only if no trained weight lies elsewhere."""
        tensors = (leaf.tensor() for learner in self.learners.values() for leaf in learner.leaves)
        places = {tensor.device.type for tensor in tensors if tensor is not None} | self.stepped_on
        return min(places - {"cpu"}, default="cuda" if not places and torch.cuda.is_initialized() else "cpu")

    def find(self, tensor: torch.Tensor) -> Leaf | None:
        leaf = self._by_id.get(id(tensor))
        return leaf if leaf and leaf.tensor() is tensor else None

    def enrol(self, tensor: torch.Tensor) -> Leaf:
        if (leaf := self.find(tensor)) is None:
            digest = self._perturbed[id(tensor)][1] if id(tensor) in self._perturbed else _digest(tensor)
            leaf = Leaf(weakref.ref(tensor), 1 << self._digests.total(), f"{digest}#{self._digests[digest]}")
            leaf.began_with_nan = "nan" in digest and bool(tensor.isnan().any())
            leaf.loose_at = getattr(tensor, "gradmend_loose_at", None)
            self._digests[digest] += 1
            self._by_id[id(tensor)] = leaf
            self.by_storage[storage_of(tensor)].append(leaf)
        return leaf

    def mask_of(self, tensors: Iterable[torch.Tensor]) -> int:
        return sum({leaf.bit for tensor in tensors if (leaf := self.find(tensor))})

    def stored_in(self, storage: int) -> list[tuple[Leaf, torch.Tensor]]:
        """Checks each entry, since memory is reused and `.data =` moves a tensor."""
        if storage not in self.by_storage:
            return []
        pairs = [(leaf, leaf.tensor()) for leaf in self.by_storage[storage]]
        return [(leaf, tensor) for leaf, tensor in pairs if tensor is not None and storage_of(tensor) == storage]

    def moved(self, tensor: torch.Tensor) -> None:
        if (leaf := self.find(tensor)) and leaf not in self.by_storage[storage_of(tensor)]:
            self.by_storage[storage_of(tensor)].append(leaf)

    def is_trained(self, leaf: Leaf) -> bool:
        return leaf.in_optimizer or f"tensor:{leaf.key}" in self.learners

    def untrained(self) -> list[str]:
        """The names of weights that get gradients which nothing consumes."""
        return [leaf.name for leaf in self._by_id.values() if leaf.name and leaf.reached and not self.is_trained(leaf)]

    def learner_by_hand(self, leaf: Leaf) -> Learner:
        name = f"tensor:{leaf.key}"
        return self.learners.setdefault(name, Learner(name, leaves=[leaf]))

    def perturb_once(self, tensor: torch.Tensor, frozen: set[str]) -> None:
        """Move frozen weights off their starting value at first use. A copy taken earlier then shows as stale."""
        if id(tensor) in self._perturbed:
            return
        leaf = self.find(tensor)
        digest = leaf.key.partition("#")[0] if leaf else _digest(tensor)
        self._perturbed[id(tensor)] = (tensor, digest)
        stepped = any(leaf in self.learners[name].leaves for name in frozen if name in self.learners)
        if stepped or any(name.startswith(f"tensor:{digest}#") for name in frozen):
            generator = torch.Generator().manual_seed(zlib.crc32(digest.encode()))
            noise = torch.randn(tensor.shape, generator=generator, device="cpu").to(tensor.device)
            size = float(tensor.data.abs().mean()) or PERTURBATION
            tensor.data.add_(noise, alpha=PERTURBATION * size)


def _digest(tensor: torch.Tensor) -> str:
    if torch.nn.parameter.is_lazy(tensor):
        return "lazy"
    return f"{'x'.join(map(str, tensor.shape))}:{sum(sketch(tensor)):.5e}"
