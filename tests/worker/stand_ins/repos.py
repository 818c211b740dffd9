"""Small projects shaped like research repos. Each has the same in-place fault, so the right patch is known."""

import textwrap

from tests.scripts import added_lines

REPAIR = ["h = h * 2"]


def classifier(data, features, classes=2, setup="", batch="", epoch_end=""):
    """`data` sets `loader`. `batch` runs on each `x, y`, and `epoch_end` after each epoch."""
    return f"""\
import argparse, glob, os
import numpy as np
import torch
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

{textwrap.dedent(data).strip()}
first, second = nn.Linear({features}, 16), nn.Linear(16, {classes})
{textwrap.dedent(setup).strip()}
optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.003)
for epoch in range(3):
    for x, y in loader:
{textwrap.indent(textwrap.dedent(batch).strip(), " " * 8)}
        h = first(x.flatten(1)).tanh()
        h *= 2
        loss = nn.functional.cross_entropy(second(h), y)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
{textwrap.indent(textwrap.dedent(epoch_end).strip(), " " * 4)}
"""


def with_own_data(setup="", **parts):
    data = "x = torch.randn(640, 4)\nloader = DataLoader(TensorDataset(x, (x[:, 0] > 0).long()), 32, shuffle=True)"
    return classifier(data, 4, setup=setup, **parts)


def assert_repaired(report, *stand_ins):
    """The patch holds the repair and nothing of the stand-ins, and the report names them."""
    assert report.verdict == "verified", (report.reason, report.output)
    assert added_lines(report.patch) == REPAIR
    for text in stand_ins:
        assert any(text in each for each in report.substitutions), (text, report.substitutions)
