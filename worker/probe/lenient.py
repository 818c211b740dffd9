"""Writes that torch refuses at once. Each is noted, then done as its author meant, so that the reference runs on."""

from __future__ import annotations

import dis
import inspect
from collections.abc import Callable
from typing import Any

import torch
from torch.nn.modules._functions import BackwardHookFunction
from torch.overrides import TorchFunctionMode
from torch.utils.hooks import BackwardHook

from .parameters import Parameters
from .patching import wrap
from .sites import Sites, all_frames
from .tensors import Unwatched, same_values, storage_of, tensors_in
from .writes import Writes

WRITES_COMPARED = 6

_autograd: Any = torch._C._autograd
_SPLITS = {"chunk", "split", "split_with_sizes", "unbind"}  # iteration calls unbind
_ON_LEAF = "leaf Variable that requires grad is being used in an in-place operation"
_WITH_OUT = "functions with out=... arguments don't support automatic differentiation"
_ON_VIEW = ("is a view and is being modified inplace", "another view of its base has been modified inplace")


def is_refusal(error: BaseException) -> bool:
    return isinstance(error, RuntimeError) and any(text in str(error) for text in (_ON_LEAF, _WITH_OUT, *_ON_VIEW))


class Lenient(TorchFunctionMode):
    def __init__(self, sites: Sites, parameters: Parameters, writes: Writes, clock: Callable[[], int]) -> None:
        super().__init__()
        self.refusals: dict[int, dict[str, Any]] = {}
        self._sites, self._parameters, self._writes, self._clock = sites, parameters, writes, clock
        self._split_at: dict[int, int] = {}
        self._written_at: dict[int, int] = {}
        self._function_outputs: dict[int, tuple[torch.Tensor, int]] = {}
        self._last_writes: dict[tuple[int, ...], tuple[int, list[torch.Tensor]]] = {}  # how many; before and after
        self.backward_ran = False

    def install(self) -> None:
        self._writes.listener = self._on_write
        apply = inspect.getattr_static(torch.autograd.Function, "apply")

        def apply_and_copy(cls: type, *args: Any, **kwargs: Any) -> Any:
            result = apply.__get__(None, cls)(*args, **kwargs)
            return result if cls is BackwardHookFunction else self._with_own_memory(result)

        def hook_and_copy(hook: Callable[..., Any], /, *args: Any) -> Any:
            """Torch looks for its own nodes on what that Function returns, so the copy comes afterwards."""
            return self._with_own_memory(hook(*args))

        for name in ("setup_input_hook", "setup_output_hook"):
            wrap(BackwardHook, name, hook_and_copy)
        torch.autograd.Function.apply = classmethod(apply_and_copy)

    def __torch_function__(self, func: Any, types: Any, args: Any = (), kwargs: dict[str, Any] | None = None) -> Any:
        kwargs = kwargs or {}
        try:
            result = func(*args, **kwargs)
            return (
                self._as_single_views(args[0], result) if getattr(func, "__name__", "") in _SPLITS and args else result
            )
        except RuntimeError as error:
            if not is_refusal(error):
                raise
            message = str(error)
        tensors = tensors_in((*args, *kwargs.values()))
        if _ON_LEAF in message:
            return self._write_to_leaf(func, args, kwargs, tensors)
        if _WITH_OUT in message:
            return self._copy_into_out(func, args, kwargs)
        self._make_plain_views(tensors, writes_here=_ON_VIEW[1] not in message)
        return self.__torch_function__(func, types, args, kwargs)

    def _as_single_views(self, whole: torch.Tensor, pieces: Any) -> Any:
        """Views that torch guards like the real pieces, but can go on with once the guard is lifted."""
        if not (whole.requires_grad and torch.is_grad_enabled()) or whole.is_sparse:
            return pieces
        self._split_at[storage_of(whole)] = self._sites.here()
        views = tuple(whole.as_strided(piece.shape, piece.stride(), piece.storage_offset()) for piece in pieces)
        for view in views:
            _autograd._set_creation_meta(view, _autograd.CreationMeta.MULTI_OUTPUT_NODE)
        return views

    def _copy_into_out(self, func: Any, args: Any, kwargs: dict[str, Any]) -> Any:
        self._note(self._sites.here(), "out", None)
        result = func(*args, **{name: value for name, value in kwargs.items() if name != "out"})
        for out, value in zip(tensors_in([kwargs["out"]]), tensors_in([result]), strict=True):
            if out.shape != value.shape and not out.requires_grad:
                out.resize_(value.shape)
            self.__torch_function__(torch.Tensor.copy_, (), (out, value))
        return kwargs["out"]

    def _make_plain_views(self, tensors: list[torch.Tensor], writes_here: bool) -> None:
        special = [
            t for t in tensors if t._is_view() and _autograd._get_creation_meta(t) != _autograd.CreationMeta.DEFAULT
        ]
        if not special:
            raise RuntimeError(f"A tensor {_ON_VIEW[0]}")
        for tensor in special:
            _autograd._set_creation_meta(tensor, _autograd.CreationMeta.DEFAULT)
        storage = storage_of(special[0])
        written = self._sites.here() if writes_here else self._written_at.get(storage, self._sites.here())
        self._note(written, "split", self._split_at.get(storage))

    def _write_to_leaf(self, func: Any, args: Any, kwargs: dict[str, Any], tensors: list[torch.Tensor]) -> Any:
        target, site = tensors[0], self._sites.here()
        base = target._base if target._base is not None else target
        if not base.is_leaf and target.grad_fn is not None:  # asking brings the view up to date
            self._note(site, "view", None)
            return func(*args, **kwargs)
        if site not in self.refusals:
            self._note(site, self._meaning(func, args, kwargs, tensors, base), None)
        if self.refusals[site]["target"] == "weight" and _is_in_forward() and self._adds_up(site, func, args, kwargs):
            self.refusals[site]["target"] = "unclear"
        if self.refusals[site]["target"] != "leaf":
            with torch.no_grad():
                return func(*args, **kwargs)
        if args and args[0] is target and self._result_is_used():
            return func(target.clone(), *args[1:], **kwargs)
        if self._is_weight(base):
            self.refusals[site]["target"] = "unclear"
            return self._write_to_leaf(func, args, kwargs, tensors)
        base.requires_grad_(False)
        if target is not base:  # the view still has a node of its own
            args = (base.as_strided(target.shape, target.stride(), target.storage_offset()), *args[1:])
        return func(*args, **kwargs)

    def _meaning(self, func: Any, args: Any, kwargs: Any, tensors: list[torch.Tensor], base: torch.Tensor) -> str:
        """`weight` if the write is meant to last, `leaf` if it is a step in a computation, else `unclear`."""
        in_forward = _is_in_forward()
        carries_gradient = any(tensor.requires_grad for tensor in tensors[1:])
        if not self._is_weight(base):
            return "leaf" if in_forward or carries_gradient else "weight"
        if not in_forward and (self.backward_ran or not carries_gradient):
            return "weight"  # an update, or initialisation
        if _is_idempotent(func, args, kwargs):  # a mask, a clamp, a copy
            only_itself = all(not tensor.requires_grad for tensor in tensors[1:])
            return "weight" if only_itself or not in_forward else "unclear"
        return "leaf" if carries_gradient else "unclear"

    def _adds_up(self, site: int, func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
        """Whether the last write here shows through this one, as when each draws a new mask."""
        target = args[0] if args else None
        if not isinstance(target, torch.Tensor):
            return False
        key = (site, storage_of(target), int(target.storage_offset()))
        count, trials = self._last_writes.get(key, (0, []))
        if count >= WRITES_COMPARED or any(each.shape != target.shape for each in trials):
            self._last_writes[key] = (WRITES_COMPARED, [])
            return False
        with Unwatched():
            before = target.detach().clone()
        *pair, after = (_tried(each, func, args, kwargs) for each in (*trials, before))
        self._last_writes[key] = (count + 1, [before, after])
        with Unwatched():
            return bool(pair) and not same_values(*pair)

    def _is_weight(self, tensor: torch.Tensor) -> bool:
        leaf = self._parameters.find(tensor)
        return isinstance(tensor, torch.nn.Parameter) or bool(leaf and (leaf.in_optimizer or leaf.reached))

    def _result_is_used(self) -> bool:
        """True for `x += y` and `y = x.relu_()`; false for `x[i] = y` and a bare `x.add_(y)`."""
        frame = self._sites.frames()[-1]
        steps = dis.get_instructions(frame.f_code)
        current = [step for step in steps if step.offset <= frame.f_lasti][-1]
        rest = (step for step in dis.get_instructions(frame.f_code) if step.offset > current.offset)
        following = next(step for step in rest if not step.opname.startswith("CALL"))
        writes_back = following.opname == "SWAP"  # x[i] += y, or self.x += y
        return current.opname != "STORE_SUBSCR" and following.opname != "POP_TOP" and not writes_back

    def _with_own_memory(self, result: Any) -> Any:
        return tuple(map(self._own_memory, result)) if type(result) is tuple else self._own_memory(result)

    def _own_memory(self, output: Any) -> Any:
        if not (isinstance(output, torch.Tensor) and output.requires_grad and output._is_view()):
            return output
        copy = output.clone()
        self._function_outputs[storage_of(copy)] = (copy.detach(), self._sites.here())
        if len(self._function_outputs) > 256:
            del self._function_outputs[next(iter(self._function_outputs))]
        return copy

    def _on_write(self, storage: int) -> None:
        if storage in self._split_at:
            self._written_at[storage] = self._sites.here()
        if storage in self._function_outputs and torch.is_grad_enabled():
            self._note(self._sites.here(), "function", self._function_outputs[storage][1])

    def _note(self, written: int, target: str, origin: int | None) -> None:
        refusal = {"written": written, "target": target, "origin": origin, "first_at": self._clock()}
        self.refusals.setdefault(written, {**refusal, "module": self._writes.inplace_module()})


def _is_idempotent(func: Any, args: Any, kwargs: dict[str, Any]) -> bool:
    if not args or not isinstance(args[0], torch.Tensor):
        return False
    with Unwatched(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        trial = args[0].detach().clone()
        func(trial, *args[1:], **kwargs)
        once = trial.clone()
        func(trial, *args[1:], **kwargs)
        return same_values(once, trial)


def _tried(start: torch.Tensor, func: Any, args: Any, kwargs: dict[str, Any]) -> torch.Tensor:
    with Unwatched(), torch.no_grad(), torch.random.fork_rng(devices=[]):
        func(trial := start.clone(), *args[1:], **kwargs)
    return trial


def _is_in_forward() -> bool:
    return any(frame.f_code.co_name == "_call_impl" for frame in all_frames())
