"""Keywords that torch renamed."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import bound
from rewriter.rules._edits import renamed_argument, written_as
from rewriter.rules._evidence import RAISED, raised

_JOINING = {"seq": "tensors", "sequence": "tensors", "dimension": "dim"}
_OF_FUNCTIONS = {
    "torch.cat": _JOINING,
    "torch.stack": _JOINING,
    "torch.normal": {"means": "mean"},
    "torch.split": {"split_size": "split_size_or_sections"},
    "torch.chunk": {"tensor": "input"},
    "torch.unbind": {"tensor": "input"},
    "torch.autograd.backward": {"variables": "tensors"},
}
_FIELDS = ("data_tensor", "target_tensor")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    calls = [(call, renamed) for function, renamed in _OF_FUNCTIONS.items() for call in file.calls(function)]
    # The project's own classes have a `cuda` too.
    moves = [call for call, _ in file.method_calls("cuda") if raised(context, file, call, "argument 'device_id'")]
    calls += [(call, {"device_id": "device"}) for call in moves]
    for call, renamed in calls:
        for old in call.keywords:
            if old.arg and (new := renamed.get(old.arg)):
                yield Hit(old, f"`{old.arg}=` was renamed.", f"Use `{new}=`.", renamed_argument(old, new))
    for call in file.calls("torch.utils.data.TensorDataset", "torch.utils.data.dataset.TensorDataset"):
        if call.keywords and len(given := bound(call, _FIELDS) or {}) == len(_FIELDS):
            edit = written_as(call, "{0}({1}, {2})", call.func, *given.values())
            yield Hit(call, "`TensorDataset` no longer names its tensors.", "Pass them by position.", edit)
    nodes = file.attributes(*_FIELDS)
    is_written = any(isinstance(node.ctx, ast.Store) for node in nodes)
    for node in nodes:
        if raised(context, file, node, "'TensorDataset' object has no attribute"):
            edit = written_as(node, f"{{0}}.tensors[{_FIELDS.index(node.attr)}]", node.value)
            yield Hit(node, f"`{node.attr}` was removed.", "Use `tensors`.", None if is_written else edit)


def examples() -> Iterator[Example]:
    yield fixed("noise = torch.normal(means=mu, std=sigma)", "noise = torch.normal(mean=mu, std=sigma)")
    call, error = "net.cuda(device_id=1)", "got an unexpected keyword argument 'device_id'"
    yield fixed(call, "net.cuda(device=1)", facts={RAISED: {call: error}})
    yield fixed(
        "rows = torch.utils.data.TensorDataset(target_tensor=y, data_tensor=x)",
        "rows = torch.utils.data.TensorDataset(x, y)",
    )
    error = "'TensorDataset' object has no attribute 'target_tensor'"
    yield fixed("y = rows.target_tensor", "y = rows.tensors[1]", facts={RAISED: {"rows.target_tensor": error}})
    yield left_alone("parts = x.split(split_size=2)")


RULE = Rule(
    id="torch-keywords",
    summary="`means=`, `seq=`, `device_id=`, `data_tensor=` and the like",
    why="These parameters have other names now, and the same meaning.",
    changed_in="torch 0.4",
    effect="error",
    fix="needs-fact",
    screen=("seq", "dimension", "means", "split_size", "tensor", "variables", "device_id"),
    find=find,
    examples=examples,
)
