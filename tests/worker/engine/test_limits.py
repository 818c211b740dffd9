"""A fault behind a limit that no short run passes."""

import textwrap

import pytest

from rewriter.sources import Sources
from tests.scripts import added_lines, judge_edit, mend, training
from worker.engine.surroundings.limits import never_passed

CLIPPED = """
h = first(x).tanh()
norm = h.detach().norm()
if norm > 500:
    h *= 500 / norm
"""
SCRIPT = training(CLIPPED, steps="range(100_000)")


@pytest.mark.parametrize(
    ("branch", "repair"),
    [
        (CLIPPED, "h = h * (500 / norm)"),
        ("h = first(x).exp()\nif (h < floor).any():\n    h.clamp_(min=floor)", "h = h.clamp(min=floor)"),
    ],
)
def test_a_write_behind_a_limit_is_repaired(workshop, branch, repair):
    report = mend(workshop, training(branch, before="floor = 1e-30", steps="range(100_000)"))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [repair]
    assert any("was drawn in" in each for each in report.substitutions)


def test_a_harmless_write_behind_a_limit_is_clean(workshop):
    report = mend(workshop, SCRIPT.replace(".tanh()", " + 1"))
    assert report.verdict == "clean", report.reason
    assert not report.substitutions


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        ("h = h * (500 / norm)", "verified"),
        ("h = h.detach() * (500 / norm)", "rejected"),
        ("unused = h * (500 / norm)", "rejected"),
        ("h = h * (LIMIT / norm)", "unverified"),  # right, but beyond the stand-in's reach
    ],
)
def test_a_given_patch_is_judged_past_the_limit(workshop, edit, verdict):
    report = judge_edit(workshop, "LIMIT = 500\n" + SCRIPT, ("h *= 500 / norm", edit))
    assert report.verdict == verdict, report.reason


@pytest.mark.parametrize(
    ("code", "limit"),
    [
        ("if top < h.abs().max():\n    h[h > top] = top", "top"),
        ("if train and h.data.std() >= args.most:\n    h.data.div_(2)", "args.most"),
        ("if count > 9:\n    count -= 1", None),
        ("if len(queue) > 9:\n    queue[0] = item", None),
        ("if loss.item() < best:\n    patience += 1", None),
        ("if h.norm() > 9:\n    h = h / 2", None),
    ],
)
def test_only_a_measure_of_what_is_written_has_a_limit(tmp_path, code, limit):
    (tmp_path / "train.py").write_text(textwrap.dedent(code))
    found = never_passed(Sources(tmp_path), {"train.py": {1}})
    assert [each[2] for each in found] == ([limit] if limit else [])
