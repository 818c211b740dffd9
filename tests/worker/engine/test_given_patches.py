"""Parts of a given patch that the first updates say nothing about."""

import textwrap

import pytest

from tests.scripts import judge_edit, training

FAULT = "h = first(x).tanh()\nh *= 2"
REPAIR = ("h *= 2", "h = h * 2")


@pytest.mark.parametrize(("edit", "verdict"), [("h = h + 1", "verified"), ("h.data += 1", "rejected")])
def test_an_edit_that_only_the_longer_plain_run_reaches_is_compared_too(workshop, edit, verdict):
    source = training(FAULT, steps="range(210)") + textwrap.dedent("""
        tuning = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.001)
        for step in range(8):
            x, y = batch()
            h = first(x).tanh()
            h += 1
            tuning.zero_grad()
            (second(h) - y).pow(2).mean().backward()
            tuning.step()
    """)
    assert judge_edit(workshop, source, REPAIR, ("h += 1", edit)).verdict == verdict


def test_a_patch_that_undoes_early_stopping_is_not_verified(workshop):
    source = training(FAULT, before="waited = 0", after="waited += 1\nif waited == 40:\n    break")
    report = judge_edit(workshop, source, REPAIR, ("waited += 1", "waited = 1"))
    assert report.verdict in ("unverified", "rejected")
    assert "40" in report.reason


def test_an_edit_outside_the_graph_is_named(workshop):
    source = training(FAULT, before="import copy", after="best = copy.deepcopy(first.state_dict())")
    report = judge_edit(workshop, source, REPAIR, ("copy.deepcopy(first.state_dict())", "first.state_dict()"))
    assert any("train.py:22 build no graph" in caveat for caveat in report.caveats), report.caveats
    assert not any("build no graph" in caveat for caveat in judge_edit(workshop, source, REPAIR).caveats)


@pytest.mark.parametrize(
    ("new", "is_lost"), [("print(y.sum().item(), loss.item())", False), ("print(y.sum().item())", True)]
)
def test_only_a_value_that_is_no_longer_read_out_gets_a_caveat(workshop, new, is_lost):
    report = judge_edit(workshop, training(FAULT, after="print(loss.item())"), REPAIR, ("print(loss.item())", new))
    assert report.verdict == "verified"
    assert any("not every value" in caveat for caveat in report.caveats) == is_lost


def test_a_patch_that_changes_what_an_evaluation_gives_is_not_verified(workshop):
    evaluation = """
        print(loss.item())
        if step % 20 == 0:
            print(nn.functional.mse_loss(x, x * 9, reduction='sum').item())
    """
    report = judge_edit(workshop, training(FAULT, after=evaluation), REPAIR, ("'sum'", "'mean'"))
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")
    assert "reads out" in report.reason
