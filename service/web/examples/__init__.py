"""A faulty script for each main kind of fault. They are text files, since they are no part of the program."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Example:
    name: str
    filename: str
    title: str
    culprit: str
    summary: str

    def source(self) -> bytes:
        return Path(__file__).with_name(f"{self.name}.txt").read_bytes()


EXAMPLES = (
    Example("in-place", "resnet.py", "In-place write", "out += x", "A residual block overwrites what ReLU saved."),
    Example("step-order", "gan.py", "Step order", "opt_critic.step()", "A GAN steps its critic one pass too early."),
    Example("stale-graph", "forecast.py", "Stale graph", "gru(window, hidden)", "A hidden state keeps its old graph."),
    Example("old-api", "classifier.py", "Old API", "loss.data[0]", "A classifier from the days of torch 0.3."),
)
