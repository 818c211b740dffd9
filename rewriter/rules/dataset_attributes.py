"""`dataset.train_data` and `dataset.train_labels`."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.examples import AssumedFacts
from rewriter.rules._evidence import RAISED, is_guarded, seen

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

FACT = "vision-dataset"  # what lacked the attribute is one of torchvision's CIFAR or MNIST, or derives from one

_NAMES = {"train_data": "data", "test_data": "data", "train_labels": "targets", "test_labels": "targets"}
_ERROR = re.compile(r"'\w*(CIFAR|MNIST)\w*' object has no (attribute|setter)", re.IGNORECASE)
_CIFAR = ("torchvision.datasets.CIFAR10", "torchvision.datasets.CIFAR100")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    nodes = [node for node in file.attributes(*_NAMES) if not _has_fallback(file, node)]
    # All of one dataset's are renamed together: a write to the old name would raise nothing, and do nothing.
    failed = {_dataset(file, node) for node in nodes if _has_failed(file, context, node)}
    # Other loaders' datasets are read alike, in branches that this run did not take.
    # A name that the file sets may belong to a dataset of its own.
    written = {node.attr for node in nodes if isinstance(node.ctx, ast.Store)}
    failed |= {_dataset(file, node) for node in nodes if not written and _is_alike(file, context, node, failed)}
    failed |= {_dataset(file, node) for node in nodes if node.attr not in written and _is_cifar(file, node.value)}
    for node in nodes:
        is_old_cifar = _is_cifar(file, node.value) and context.old_torch.at_most(1, 0)
        if _dataset(file, node) in failed or is_old_cifar:
            new = _NAMES[node.attr]
            yield Hit(node, f"`{node.attr}` was renamed.", f"Use `{new}`.", partial(_rename, node, new))


def _dataset(file: SourceFile, node: ast.Attribute) -> tuple[str, ast.AST | None]:
    return file.code(node.value), _class_of(file, node)


def _class_of(file: SourceFile, node: ast.AST) -> ast.ClassDef | None:
    return next((each for each in file.ancestors(node) if isinstance(each, ast.ClassDef)), None)


def _has_fallback(file: SourceFile, node: ast.Attribute) -> bool:
    is_tried = is_guarded(file, node, "AttributeError") and isinstance(node.ctx, ast.Load)
    test = rf"hasattr\({re.escape(file.code(node.value))}, *['\"]({'|'.join({*_NAMES, *_NAMES.values()})})['\"]"
    return is_tried or bool(re.search(test, file.text))


def _is_alike(file: SourceFile, context: Context, node: ast.Attribute, failed: set[tuple[str, ast.AST | None]]) -> bool:
    """`loader.dataset.train_labels`, where the same failed for another loader."""
    is_of_loader = file.code(node.value).endswith(".dataset") and any(name.endswith(".dataset") for name, _ in failed)
    return is_of_loader and not context.reached(file.span(node))


def _has_failed(file: SourceFile, context: Context, node: ast.Attribute) -> bool:
    error, owner = str(context.fact(RAISED, file, node)), _class_of(file, node)
    bases = [file.resolve(base) or "" for base in owner.bases] if owner and file.code(node.value) == "self" else []
    is_subclass = any(base.startswith("torchvision.datasets.") for base in bases)
    is_torchvisions = is_subclass or seen(context, FACT, file, node) or _ERROR.search(error)
    return f"'{node.attr}'" in error and bool(is_torchvisions)


def _is_cifar(file: SourceFile, node: ast.expr) -> bool:
    value = file.names.value(node)
    return isinstance(value, ast.Call) and file.resolve(value.func) in _CIFAR


def _rename(node: ast.Attribute, new: str, editor: Editor) -> None:
    editor.rename(node, new)


def examples() -> Iterator[Example]:
    head = "from torchvision import datasets\nphotos = datasets.CIFAR10('.')\n"
    yield fixed(head + "photos.train_labels = noisy", head + "photos.targets = noisy", torch=(0, 4))
    yield left_alone(head + "photos.test_data = photos.data[:99]")
    yield fixed(
        "part.train_data = part.train_data[:99]\npart.train_labels = few",
        "part.data = part.data[:99]\npart.targets = few",
        facts={RAISED: {"part.train_data": "'CIFAR10' object has no attribute 'train_data'"}},
    )
    code = "if hasattr(a.dataset, 'imgs'):\n    y = b.dataset.{0}\nelse:\n    y = a.dataset.{0}"
    error = "'Indexed' object has no attribute 'train_labels'"
    facts: AssumedFacts = {RAISED: {"a.dataset.train_labels": error}, FACT: {"a.dataset.train_labels": True}}
    yield fixed(code.format("train_labels"), code.format("targets"), facts=facts)
    yield left_alone(
        "rows = args.train_data",
        facts={RAISED: {"args.train_data": "'Namespace' object has no attribute 'train_data'"}},
    )


RULE = Rule(
    id="dataset-attributes",
    summary="`train_data`, `train_labels`, `test_data` and `test_labels` of CIFAR and MNIST",
    why="They are now `data` and `targets`. CIFAR has lost the old names, and ignores what is written to them. MNIST "
    "still reads them, and refuses a write.",
    changed_in="torchvision 0.2.2",
    effect="error",
    fix="needs-fact",
    screen=tuple(_NAMES),
    find=find,
    examples=examples,
)
