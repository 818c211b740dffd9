"""Wrong patches that a simpler comparison would pass."""

import pytest

from tests.scripts import judge_edit, training
from tests.worker.engine.test_choices import CRITIC

FAULT = "h = first(x).tanh()\nh *= 2"
MEND = ("h *= 2", "h = h * 2")
AFTER_STEP = "critic_optimizer.step()\n"


def test_a_patch_that_goes_wrong_only_late(workshop):
    report = judge_edit(workshop, training(FAULT), ("h *= 2", "h = (h if step < 50 else h.detach()) * 2"))
    assert report.verdict == "rejected"
    assert (
        "2 of 4 parameter tensors of `optimizer` no longer get a gradient (`first.weight`, `first.bias`)"
        in report.reason
    )


def test_a_patch_that_changes_the_learning_rate(workshop):
    report = judge_edit(workshop, training(FAULT), MEND, ("lr=0.02", "lr=0.01"))
    assert report.verdict == "rejected"
    assert "lr = 0.01 instead of 0.02" in report.reason


def test_a_patch_that_trains_for_less(workshop):
    report = judge_edit(workshop, training(FAULT), MEND, ("range(60)", "range(55)"))
    assert report.verdict == "rejected"
    assert "55 updates where the original makes 60" in report.reason


def test_a_patch_that_drops_a_write_which_feeds_no_gradient(workshop):
    source = training(
        FAULT,
        before="import copy\naverage = copy.deepcopy(second)",
        after="average.weight.data.lerp_(second.weight.data, 0.1)",
    )
    report = judge_edit(workshop, source, MEND, ("lerp_", "lerp"))
    assert report.verdict == "rejected"
    assert "`average.weight`" in report.reason


def test_a_patch_that_mends_only_one_of_two_faults(workshop):
    report = judge_edit(workshop, training(FAULT + "\nh = h.sigmoid()\nh.data -= 0.5"), MEND)
    assert (report.verdict, report.reason_code) == ("rejected", "hazard_remains")


def test_a_recompute_from_a_stale_copy_of_the_network(workshop):
    snapshot = ("for step", "import copy\nold = copy.deepcopy(critic)\nfor step")
    assert (
        judge_edit(workshop, CRITIC, snapshot, (AFTER_STEP, AFTER_STEP + "    score = old(guess)\n")).verdict
        == "rejected"
    )


def test_pinned_draws_do_not_hide_one_batch_used_forever(workshop):
    report = judge_edit(
        workshop, training(FAULT), MEND, ("    x, y = batch()\n", "    x, y = batch() if step < 2 else (x, y)\n")
    )
    assert report.verdict in ("rejected", "unverified")


def test_pinned_draws_do_not_hide_labels_from_another_batch(workshop):
    report = judge_edit(workshop, training(FAULT), MEND, ("x, y = batch()", "x, y = batch()[0], batch()[1]"))
    assert report.verdict in ("rejected", "unverified")


def test_frozen_weights_do_not_hide_a_loss_moved_to_before_its_step(workshop):
    source = CRITIC.replace("0.1 * score.pow(2).mean()", "0.1 * score.pow(2).mean() + adapted")
    source = source.replace(AFTER_STEP, AFTER_STEP + "    adapted = critic(y + guess).pow(2).mean()\n")
    early = "    adapted = critic(y + guess).pow(2).mean()\n"
    report = judge_edit(
        workshop,
        source,
        (f"    {AFTER_STEP}{early}", early),
        ("adapted).backward()\n", f"adapted).backward(inputs=optimizer.param_groups[0]['params'])\n    {AFTER_STEP}"),
    )
    assert report.verdict == "rejected"


def test_a_script_that_seeds_itself_from_the_system_is_not_held_against_the_patch(workshop):
    source = training(FAULT, before="import os\nwith torch.no_grad():\n    first.bias += os.getpid() % 97 / 97")
    assert judge_edit(workshop, source, MEND).verdict == "unverified"


def test_an_original_that_cannot_start_gives_no_reference(workshop):
    report = judge_edit(workshop, training("h = first(x).tanh_typo()"), ("tanh_typo", "tanh"))
    assert (report.verdict, report.reason_code) == ("unverified", "no_reference")


def test_an_edit_that_never_ran_is_named(workshop):
    source = training(FAULT) + "\n\ndef later(h):\n    h += 1\n"
    report = judge_edit(workshop, source, MEND, ("h += 1", "h = h + 1"))
    assert [edit.reached for edit in report.edits] == [True, False]
    assert any("never reached the edits" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(
    "drawing",
    [
        "torch.manual_seed(0); x, y = batch()",
        "torch.manual_seed(step % 10); x, y = batch()",
        "with torch.random.fork_rng(): x, y = batch()",
        "x = torch.randn(32, 4, generator=torch.Generator()); y = x[:, :1] - x[:, 1:2]",
    ],
    ids=["each step", "each epoch", "forked", "new generator"],
)
def test_a_patch_that_draws_the_same_numbers_again_is_not_verified(workshop, drawing):
    source = training("h = first(x).tanh()\nh *= 2")
    report = judge_edit(workshop, source, ("h *= 2", "h = h * 2"), ("x, y = batch()", drawing))
    assert report.verdict == "unverified" and "same random numbers again" in report.reason
