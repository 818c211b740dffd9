"""How to run the script once. The probe receives these fields as its options."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from rewriter.spans import Span, Stack


@dataclass(frozen=True)
class Cut:
    """Stop the gradient on its way into tensors made at `producer`, or skip the batch that would take it there."""

    producer: Stack
    consumers: tuple[Stack, ...]
    learners: tuple[str, ...]
    when: Literal["always", "stale", "skip"]
    only_in: Stack = ()  # one backward call, instead of all


@dataclass(frozen=True)
class Rewind:
    """After the backward pass at `needed`, set a variable of the frame at `depth` back to its first value."""

    depth: int
    expression: str
    needed: Stack
    consumers: tuple[Stack, ...]
    empty: bool = False  # it is a list, which began empty
    producers: tuple[Stack, ...] = ()


@dataclass(frozen=True)
class Spare:
    """The backward call at `needed` leaves the gradients of these optimizers as they were."""

    needed: Stack
    learners: tuple[str, ...]


@dataclass(frozen=True)
class Adjustment:
    """How a reference differs from the script as written. With nothing set, a patch that matches is exact."""

    freeze: tuple[str, ...] = ()  # learners whose updates are undone, in the patched run too
    cuts: tuple[Cut, ...] = ()
    rewinds: tuple[Rewind, ...] = ()
    spares: tuple[Spare, ...] = ()
    drops: tuple[Stack, ...] = ()  # backward calls that are left out
    write_backs: tuple[Span, ...] = ()  # assignments that copy into their target instead
    unshared: tuple[Span, ...] = ()  # augmented assignments that make a new tensor instead

    def __add__(self, other: Adjustment) -> Adjustment:
        return Adjustment(**{name: tuple(dict.fromkeys(mine + vars(other)[name])) for name, mine in vars(self).items()})

    def __bool__(self) -> bool:
        return any(vars(self).values())


@dataclass(frozen=True)
class RunPlan:
    updates: int  # stop after this many updates of the busiest learner
    seed: int = 0
    patience: float | None = None  # seconds after which fewer updates will do; None runs to `updates` exactly
    enough: int = 60  # how few
    seconds: float = field(default=math.inf, compare=False)  # a limit below the usual one, against hangs
    traced: bool = True
    lenient: bool = False  # carry out writes that torch refuses
    old_code: bool = False  # gather the facts that legacy rules need
    pinned: bool = False  # reseed before each random draw
    keeps_graphs: bool = False  # spend memory on graphs that a backward pass has used
    full_precision: bool = False  # switch autocast off
    steady_kernels: bool = False  # on a GPU, use the kernels of a traced run, even if this is none
    without_gpu: bool = False  # what the script sends to one stays on the CPU
    slopes: bool = False  # note how each gradient lies to the way that the weights have come
    one_batch: bool = False  # every round gets the same batch and the same random draws
    one_item: bool = False  # and the loop round each backward pass gets the same item
    freeze: tuple[str, ...] = ()
    perturb: bool = False  # move frozen weights once, at first use
    cuts: tuple[Cut, ...] = ()
    rewinds: tuple[Rewind, ...] = ()
    spares: tuple[Spare, ...] = ()
    drops: tuple[Stack, ...] = ()
    write_backs: tuple[Span, ...] = ()
    unshared: tuple[Span, ...] = ()
    record: str | None = None  # the name of a tape for other runs to follow
    follow: str | None = None

    @property
    def adjustment(self) -> Adjustment:
        return Adjustment(**{name: vars(self)[name] for name in vars(Adjustment())})

    def adjusted(self, adjustment: Adjustment) -> RunPlan:
        return replace(self, perturb=bool(adjustment.freeze), **vars(adjustment))
