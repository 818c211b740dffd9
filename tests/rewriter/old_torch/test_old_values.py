"""What a rule writes gives, on current torch, the values that the old form gave on real old torch."""

from __future__ import annotations

import json
from typing import Any

import pytest

from rewriter.rulekit import SourceFile, fixed
from rewriter.rulekit.applying import apply_rules
from rewriter.rules import all_rules
from tests.rewriter.old_torch.programs import RECORDED, program
from tests.rewriter.old_torch.snapshot import values_of

RECORDS = json.loads(RECORDED.read_text(encoding="utf-8"))
RULES = {rule.id: rule for rule in all_rules()}

# Pillow 13 rounds a blend of two images, where earlier versions cut it off: one level of 255.
SLACK = {("color-jitter-draw", "adjusted"): 1}

NOT_RECORDED = {
    "needs torch 0.4 or earlier": (
        *("concatenated-scalars", "dropout-default", "integer-arange", "multinomial-count", "numpy-of-graph"),
        *("reinforce", "retain-variables", "scalar-index", "scalar-key", "size-average-attribute", "upsample-corners"),
        *("volatile", "volatile-cleared", "variable-type", "batch-norm-rank", "lone-instance-norm"),
        *("torch-keywords", "dotted-module-names", "loss-broadcast", "kept-dimension", "divided-count"),
        *("scalar-action", "scalar-text", "squeezed-scalar", "scalar-alias", "pairwise-distance", "float-pixels"),
        *("cell-base-class", "joined-rows", "mask-shape", "hashed-element", "rewrapped-variable"),
        *("detached-view", "same-count-copy", "dropped-weight", "reversed-array", "loss-shapes", "private-nll-loss"),
    ),
    "needs Python 2": (
        *("python2-division", "python2-lists", "python2-names", "implicit-relative-import"),
        *("python2-text", "python2-protocols", "python2-iterators"),
    ),
    "needs Python 3.6": ("generator-stop", "empty-split"),
    "needs an old NumPy": ("numpy-arguments", "ragged-array", "writeable-flag"),
    "needs an old Pillow": ("resized-labels",),
    "needs an old SciPy": ("scipy-aliases",),
    "came after torch 1.4": ("cuda-amp",),
    "needs a GPU": ("gpu-default-shuffle", "gpu-index"),
    "needs a download": ("pretrained-weights",),
    "its examples compute no number": (
        *("dead-import", "grey-normalize", "dataset-attributes", "distribution-support", "sampler-source"),
        *("model-urls", "save-image-layout", "saved-variables", "torchvision-keywords", "zero-gradients"),
        *("loader-internals", "import-at-use", "json-numbers", "star-import", "causal-hint"),
    ),
    "its value is the version itself": ("version-prefix", "version-suffix"),
}


@pytest.mark.parametrize("record", RECORDS, ids=lambda record: record["rule"])
def test_the_rewritten_form_gives_the_old_values(record: dict[str, Any]) -> None:
    version = record["written_for"] and tuple(record["written_for"])
    file = SourceFile("train.py", program(record["rule"], record["code"]).encode())
    context = fixed(record["code"], "", torch=version, facts=record["facts"]).context(file)
    rewritten, edits = apply_rules(file, context, [RULES[record["rule"]]])
    assert edits
    values = values_of(rewritten.text)
    for name, old in record["values"].items():
        (old_kind, old_numbers), (kind, numbers) = old.split(":"), values[name].split(":")
        assert kind == old_kind, name
        slack = SLACK.get((record["rule"], name), 1e-5)
        wanted = pytest.approx([float(each) for each in old_numbers.split()], rel=1e-4, abs=slack)
        assert [float(each) for each in numbers.split()] == wanted, name


def test_every_rule_that_edits_is_recorded_or_cannot_be() -> None:
    excused = {rule for rules in NOT_RECORDED.values() for rule in rules}
    editing = {rule.id for rule in RULES.values() if rule.fix != "report"}
    assert editing - excused == {record["rule"] for record in RECORDS} - excused
