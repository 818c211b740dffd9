"""What NetworkX had before its versions 2.4 and 3."""

from __future__ import annotations

import pickle
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .hooks import member


def _matrix(graph: Any, *args: Any, **options: Any) -> Any:
    return member("numpy", "asmatrix")(member("networkx", "to_numpy_array")(graph, *args, **options))


def _from_matrix(matrix: Any, *args: Any, **options: Any) -> Any:
    return member("networkx", "from_numpy_array")(member("numpy", "asarray")(matrix), *args, **options)


def _sparse_matrix(graph: Any, *args: Any, **options: Any) -> Any:
    """Not an array: `*` multiplied it as a matrix."""
    array = member("networkx", "to_scipy_sparse_array")(graph, *args, **options)
    return member("scipy.sparse", f"{array.format}_matrix")(array)


def _components(graph: Any, copy: bool = True) -> Any:
    parts = map(graph.subgraph, member("networkx", "connected_components")(graph))
    return (part.copy() if copy else part for part in parts)


FUNCTIONS: dict[str, Callable[[], Any]] = {
    "to_numpy_matrix": lambda: _matrix,
    "from_numpy_matrix": lambda: _from_matrix,
    "to_scipy_sparse_matrix": lambda: _sparse_matrix,
    "adj_matrix": lambda: _sparse_matrix,
    "from_scipy_sparse_matrix": lambda: member("networkx", "from_scipy_sparse_array"),
    "connected_component_subgraphs": lambda: _components,
    "read_gpickle": lambda: lambda path: pickle.loads(Path(path).read_bytes()),
    "write_gpickle": lambda: lambda graph, path, *_: Path(path).write_bytes(pickle.dumps(graph)),
    "OrderedGraph": lambda: member("networkx", "Graph"),
    "OrderedDiGraph": lambda: member("networkx", "DiGraph"),
    "info": lambda: str,
}
METHODS: dict[str, Callable[..., Any]] = {
    "nodes_iter": lambda graph, *args, **options: iter(graph.nodes(*args, **options)),
    "edges_iter": lambda graph, *args, **options: iter(graph.edges(*args, **options)),
    "neighbors_iter": lambda graph, node: graph.neighbors(node),
    "adjacency_iter": lambda graph: graph.adjacency(),
    "adjacency_list": lambda graph: [list(neighbours) for _, neighbours in graph.adjacency()],
    "selfloop_edges": lambda graph, **options: list(member("networkx", "selfloop_edges")(graph, **options)),
    "number_of_selfloops": lambda graph: member("networkx", "number_of_selfloops")(graph),
}
ATTRIBUTES: dict[str, Callable[[Any], Any]] = {"node": lambda graph: graph.nodes, "edge": lambda graph: graph.adj}
