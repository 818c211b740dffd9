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


KEEPS_THE_BEST = """
    if step == 20:
        best = copy.deepcopy(first.state_dict())
    if step == 50:
        torch.save(best, 'best.pt')
"""


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        (("copy.deepcopy(first.state_dict())", "first.state_dict().copy()"), "unverified"),
        (("torch.save(best, 'best.pt')", "pass"), "unverified"),
        (("torch.save(best,", "torch.save({'optimizer': optimizer.state_dict(), 'model': best},"), "verified"),
    ],
)
def test_a_patch_may_add_to_a_checkpoint_but_not_change_it(workshop, edit, verdict):
    report = judge_edit(workshop, training(FAULT, before="import copy", after=KEEPS_THE_BEST), REPAIR, edit)
    assert report.verdict == verdict, report.reason
    assert verdict == "verified" or "does not save" in report.reason


def test_a_patch_that_gives_a_schedule_another_metric_is_not_verified(workshop):
    source = training(
        FAULT,
        before="schedule = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, patience=900)",
        after="seen, unseen = loss.item(), x.pow(2).mean().item()\nschedule.step(unseen)",
    )
    assert judge_edit(workshop, source, REPAIR).verdict == "verified"
    report = judge_edit(workshop, source, REPAIR, ("step(unseen)", "step(seen)"))
    assert report.verdict == "unverified"
    assert "metric" in report.reason


@pytest.mark.parametrize(("imports", "is_named"), [("import os", True), ("import time", False)])
def test_a_number_that_is_printed_otherwise_is_named_unless_it_may_be_a_time(workshop, imports, is_named):
    source = training(FAULT, before=f"{imports}\nright = 0", after="right += int((y > 0).sum())", steps="range(70)")
    report = judge_edit(workshop, source + "print('done')\nprint('right:', right)\n", REPAIR, ("right +=", "right ="))
    assert any("prints 'right: " in caveat for caveat in report.caveats) == is_named, report.caveats


def test_a_number_may_be_read_out_in_another_form_if_the_same_is_printed(workshop):
    total, mean = "(x * 9).pow(2).sum().item()", "(x * 9).pow(2).mean().item() * x.numel()"
    source = training(FAULT, after=f"print(f'{{loss.item():.4f}} {{{total}:.1f}}')")
    report = judge_edit(workshop, source, REPAIR, (total, mean))
    assert report.verdict == "verified", report.reason
    assert not any("not every value" in caveat for caveat in report.caveats)


def test_an_attribute_that_takes_other_values_is_named_though_the_same_is_printed(workshop):
    before = "class Meter:\n    total = None\nmeter = Meter()"
    source = training(FAULT, before=before, after="meter.total = x.abs().sum(0)\nprint(f'{loss.item():.4f}')")
    report = judge_edit(workshop, source, REPAIR, ("x.abs().sum(0)", "x.abs().mean(0)"))
    assert any("`meter.total` takes other values" in caveat for caveat in report.caveats), report
