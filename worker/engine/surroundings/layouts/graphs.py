"""Citation networks, collections of small graphs, and knowledge graphs."""

from __future__ import annotations

import re

from worker.engine.surroundings.layouts.kit import Layout, listing
from worker.stand_ins import WORDS, Data
from worker.trace import Trace


def _planetoid(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    parts = ("x", "y", "tx", "ty", "allx", "ally", "graph", "test.index")
    return [Data(path=f"{root}{found['set']}.{part}", kind="public") for part in parts]


def _graph_collection(root: str, found: re.Match[str], _: Trace) -> list[Data]:
    """A TU set. Its readers pass over whichever labels are missing. Social networks have none on their nodes."""
    parts = ["A", "graph_indicator", "graph_labels"]
    parts += [] if re.search("IMDB|REDDIT|COLLAB", found["set"]) else ["node_labels"]
    parts += ["node_attributes"] if found["set"] in ("ENZYMES", "PROTEINS", "PROTEINS_full") else []
    parts += ["edge_labels"] if re.match("MUTAG|PTC_|Mutagenicity", found["set"]) else []
    return [Data(path=f"{root}raw/{found['set']}_{part}.txt", kind="public") for part in parts]


def _numbered_triples(root: str, _found: re.Match[str], _: Trace) -> list[Data]:
    """A knowledge graph as OpenKE keeps it. Each file starts with its count of lines."""
    triples = {
        f"{split}2id": ("{id} {id} {label}", count) for split, count in (("train", 512), ("valid", 32), ("test", 32))
    }
    files = {"entity2id": ("{word}\t{index}", WORDS), "relation2id": ("relation{index}\t{index}", 2), **triples}
    return [listing(f"{root}{name}.txt", line, header=str(count), count=count) for name, (line, count) in files.items()]


LAYOUTS: dict[str, Layout] = {
    r"(?P<set>ind\.(cora|citeseer|pubmed))\.[a-z.]+": _planetoid,
    r"train2id\.txt": _numbered_triples,
    r"raw/(?P<set>[\w-]+)_A\.txt": _graph_collection,
}
