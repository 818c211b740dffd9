"""PyTorch Geometric's datasets of labelled nodes, where their files are missing: the true features and classes."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any, NamedTuple

import torch

from ..patching import wrap
from ..tensors import Unwatched
from . import public_graphs, synthetic
from .hooks import ImportHooks, Note, is_there, member

NODES = 600
GRAPHS_IN_A_SPLIT = 4


class _Kind(NamedTuple):
    features: int
    classes: int
    splits: int = 0  # columns of each mask; with none, the script makes its own


# By class, or by class and name.
_KINDS = {
    "Amazon computers": _Kind(767, 10),
    "Amazon photo": _Kind(745, 8),
    "Coauthor cs": _Kind(6805, 15),
    "Coauthor physics": _Kind(8415, 5),
    "CoraFull": _Kind(8710, 70),
    "CitationFull cora": _Kind(8710, 70),
    "CitationFull cora_ml": _Kind(2879, 7),
    "CitationFull citeseer": _Kind(602, 6),
    "CitationFull dblp": _Kind(1639, 4),
    "CitationFull pubmed": _Kind(500, 3),
    "WebKB": _Kind(1703, 5, 10),
    "WikipediaNetwork chameleon": _Kind(2325, 5, 10),
    "WikipediaNetwork squirrel": _Kind(2089, 5, 10),
    "Actor": _Kind(932, 5, 10),
    "WikiCS": _Kind(300, 10, 20),
    "Flickr": _Kind(500, 7, 1),
    "Reddit": _Kind(602, 41, 1),
    "PPI": _Kind(50, 121),
}


def install(hooks: ImportHooks, note: Note) -> None:
    def download(real: Callable[..., None], dataset: Any) -> None:
        if not _kind_to_make_up(dataset):
            real(dataset)

    def process(real: Callable[..., None], dataset: Any) -> None:
        if (kind := _kind_to_make_up(dataset)) is None or all(map(is_there, dataset.processed_paths)):
            real(dataset)
            return
        name = type(dataset).__name__
        note(f"dataset:{name}", f"{name} is not in the project. A synthetic graph went through its transforms.")
        os.makedirs(dataset.processed_dir, exist_ok=True)
        for at, path in enumerate(dataset.processed_paths):
            with Unwatched():
                graphs = _proteins(kind, at) if name == "PPI" else [_graph(kind, has_one_test=name == "WikiCS")]
            dataset.save([*map(dataset.pre_transform or (lambda graph: graph), graphs)], path)

    def replace(module: Any) -> None:
        wrap(module.Dataset, "_download", download)
        wrap(module.Dataset, "_process", process)

    hooks.when_imported("torch_geometric.data.dataset", replace)


def _kind_to_make_up(dataset: Any) -> _Kind | None:
    name = type(dataset).__name__
    kind = _KINDS.get(name) or _KINDS.get(f"{name} {str(vars(dataset).get('name')).lower()}")
    if kind is None or not type(dataset).__module__.startswith("torch_geometric."):
        return None
    return None if all(map(is_there, dataset.raw_paths)) else kind


def _graph(kind: _Kind, has_one_test: bool = False) -> Any:
    at = torch.arange(NODES, device="cpu")
    labels = at % kind.classes
    edges = torch.tensor(public_graphs.edges(NODES, kind.classes), device="cpu").T
    graph = member("torch_geometric.data", "Data")(
        x=_features(labels, kind.features),
        edge_index=member("torch_geometric.utils", "to_undirected")(edges),
        y=labels,
    )
    parts = (at[:, None] // kind.classes + torch.arange(kind.splits, device="cpu")) % 5
    masks = {"train_mask": parts < 3, "val_mask": parts == 3, "test_mask": parts == 4} if kind.splits else {}
    for name, mask in masks.items():
        graph[name] = mask[:, 0] if kind.splits == 1 or (has_one_test and name == "test_mask") else mask
    return graph


def _proteins(kind: _Kind, split: int) -> list[Any]:
    """Several graphs, and each node has many labels."""
    groups = 8
    graphs = [_graph(kind._replace(classes=groups)) for _ in range(GRAPHS_IN_A_SPLIT)]
    for at, graph in enumerate(graphs):
        graph.x = _features(graph.y, kind.features, seed=1 + split * GRAPHS_IN_A_SPLIT + at)
        graph.y = ((graph.y[:, None] + torch.arange(kind.classes, device="cpu")) % groups < 3).float()
    return graphs


def _features(labels: torch.Tensor, width: int, seed: int = 0) -> torch.Tensor:
    """Bags of words: a node has about half of its class's, and a few others."""
    of_the_class = synthetic.uniform(width, int(labels.max()) + 1, width)[labels] < 0.2
    return (synthetic.uniform(seed, len(labels), width) < 0.02 + 0.5 * of_the_class).float()
