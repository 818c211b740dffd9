"""The dispatch mode that sees every operation: where graph nodes are made, and every write before it happens."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch.utils._python_dispatch import TorchDispatchMode

from .sites import Sites
from .tensors import Unwatched, next_sequence_number, tensors_in


class Kind(NamedTuple):
    name: str
    writes: tuple[tuple[int, str], ...]  # position and name of each argument that it writes to
    draws: bool


class Operation(NamedTuple):
    kind: Kind
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    node: int | None  # the sequence number of the graph node made for it

    @property
    def inputs(self) -> list[torch.Tensor]:
        return tensors_in((*self.args, *self.kwargs.values()))

    @property
    def targets(self) -> list[torch.Tensor]:
        """Those that it writes to."""
        args = self.args
        return tensors_in(args[at] if at < len(args) else self.kwargs.get(name) for at, name in self.kind.writes)


Done = Callable[[Any], None]
Observer = Callable[[Operation], Done | None]  # may return something to call with the result


def _kind_of(operator: Any) -> Kind:
    arguments = enumerate(operator._schema.arguments)
    writes = tuple((at, each.name) for at, each in arguments if each.alias_info and each.alias_info.is_write)
    name = operator._schema.name.rpartition("::")[2]
    return Kind(name, () if name == "detach_" else writes, torch.Tag.nondeterministic_seeded in operator.tags)


class Watcher(TorchDispatchMode):
    is_tracer = True

    def __init__(self, sites: Sites, on_write: Callable[[torch.Tensor, str], Done | None]) -> None:
        super().__init__()  # type: ignore[no-untyped-call]
        self.node_sites: dict[int, int] = {}
        self.observers: list[Observer] = []
        self.by_name: dict[str, list[Observer]] = {}
        self._sites, self._on_write = sites, on_write
        self._seen = next_sequence_number()
        self.is_in_one_go = False
        self._kinds: dict[int, Kind] = {}

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # nothing is compiled here, and the guard costs more than the operation

    def observe(self, names: tuple[str, ...], observer: Observer) -> None:
        for name in names:
            self.by_name.setdefault(name, []).append(observer)

    def is_result(self, tensor: torch.Tensor) -> bool:
        """Autograd makes the node and saves inputs before an operation is dispatched, and saves results after."""
        if self.is_in_one_go:  # nothing is dispatched, but a result already has the newest node
            return (node := tensor.grad_fn) is not None and node._sequence_nr() == next_sequence_number() - 1
        return bool(next_sequence_number() == self._seen)

    def in_one_go(self, function: Callable[..., Any], args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """Call library code that needs no watching. All the nodes that it makes are made at one site."""
        first, self.is_in_one_go = next_sequence_number(), True
        try:
            with Unwatched():
                return function(*args, **kwargs)
        finally:
            self.is_in_one_go = False
            if (number := next_sequence_number()) > self._seen:
                site = self._place_nodes(number)
                if first < number:  # a write to a view may have reserved these
                    self.node_sites.update(dict.fromkeys(range(first, min(first + 2, number)), site))

    def _place_nodes(self, until: int) -> int:
        site = self._sites.here()
        for made in range(self._seen, until):
            self.node_sites.setdefault(made, site)
        self._seen = until
        return site

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        if (kind := self._kinds.get(id(func))) is None:  # operators live for ever, and hash slowly
            kind = self._kinds[id(func)] = _kind_of(func)
        node = None
        if (number := next_sequence_number()) > self._seen:
            site, node = self._place_nodes(number), number - 1
            if self.node_sites[node] != site and _makes_node(args):  # a write to a view reserved one too many
                self.node_sites[node] = site
        special = self.by_name.get(kind.name, ())
        if not (kind.writes or special or self.observers):
            return func._op(*args, **kwargs)

        operation = Operation(kind, args, kwargs, node)
        pending = [observer(operation) for observer in (*self.observers, *special)]
        for target in operation.targets:
            pending.append(self._on_write(target, kind.name))
            if node is not None and target._is_view():  # CopySlices follows, and perhaps the view's own node
                self.node_sites[number] = self.node_sites[number + 1] = self._sites.here()
        result = func._op(*args, **kwargs)
        for done in pending:
            if done:
                done(result)
        return result


def drop_profiler_marks() -> None:
    """Each batch, step and `zero_grad` sets one. They compute nothing, and cost two dispatches each."""
    mark: Any = torch.autograd.profiler.record_function
    mark.__enter__, mark.__exit__ = lambda self: self, lambda *_: None


def skip_rule_lookup() -> None:
    """Before each operation torch looks for a rule that someone has registered for the mode. Nobody knows this one."""
    registry: Any = torch._library.simple_registry
    find = registry.find_torch_dispatch_rule
    registry.find_torch_dispatch_rule = lambda operator, mode: None if mode is Watcher else find(operator, mode)


def _makes_node(args: tuple[Any, ...]) -> bool:
    return torch.is_grad_enabled() and any(tensor.requires_grad for tensor in tensors_in(args))
