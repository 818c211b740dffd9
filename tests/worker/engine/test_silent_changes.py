"""Old code that runs without an error today, and trains otherwise. Only a run shows each of these."""

import pytest

from tests.scripts import added_lines, mend, training

WARM_UP = "if step < 2:\n    optimizer.param_groups[0]['lr'] = 0.001"
SCHEDULE = "plan = torch.optim.lr_scheduler.StepLR(optimizer, 20)"
TRIAL = "trial = torch.optim.Adam(optimizer.param_groups[0]['params'])"
PAIRS = "h = first(x).tanh()\nh = h + 0.01 * (y.abs() * {}).mean()"

# The version, the parts of the script, and the lines of its patch.
CHANGES = {
    "a warm-up by hand": (
        "1.3",
        {"before": SCHEDULE, "after": f"plan.step()\n{WARM_UP}"},
        ["plan.step(epoch=plan.last_epoch + 1)"],
    ),
    "a restart": (
        "1.3",
        {"before": SCHEDULE, "after": f"plan.step()\nif step == 30:\n    {SCHEDULE}"},
        [
            "plan.step(epoch=plan.last_epoch + 1)",
            "for group in plan.optimizer.param_groups:",
            "group['lr'] = group['initial_lr']",
        ],
    ),
    "the rate that is asked for": (
        "1.3",
        {"before": SCHEDULE, "after": "plan.step()\nplan.get_lr()"},
        ["plan.get_last_lr()"],
    ),
    "a state that two optimizers go on with": (
        "1.4",
        {"before": TRIAL, "after": "trial.load_state_dict(optimizer.state_dict())"},
        ["import copy", "trial.load_state_dict(copy.deepcopy(optimizer.state_dict()))"],
    ),
    "distances": (
        "0.3",
        {"forward": PAIRS.format("nn.functional.pairwise_distance(h, -h)")},
        ["h = h + 0.01 * (y.abs() * nn.functional.pairwise_distance(h, -h, keepdim=True)).mean()"],
    ),
    "a layer of distances": (
        "0.3",
        {"before": "apart = nn.PairwiseDistance()", "forward": PAIRS.format("apart(h, -h)")},
        ["apart = nn.PairwiseDistance(keepdim=True)"],
    ),
    "distances between maps": (
        "1.4",
        {
            "before": "apart = nn.PairwiseDistance()",
            "forward": "h = first(x).tanh()\nh = h + 0.01 * apart(h.view(32, 2, 8), y[..., None]).mean()",
        },
        ["h = h + 0.01 * apart(h.view(32, 2, 8).movedim(1, -1), y[..., None].movedim(1, -1)).mean()"],
    ),
    "an element": ("0.3", {"after": "last = x[0, 0]\nlast *= 1 + step"}, ["last = last * (1 + step)"]),
    "a key with a default": (
        "0.3",
        {"after": "{1: 3.0}.get((y > 0).long().view(-1)[0], 1.0)"},
        ["{1: 3.0}.get(int((y > 0).long().view(-1)[0]), 1.0)"],
    ),
    "counted elements": (
        "0.3",
        {"before": "import collections", "after": "collections.Counter(y.view(-1))"},
        ["collections.Counter(map(float, y.view(-1)))"],
    ),
    "a shuffle": (
        "0.3",
        {"before": "import random\norder = torch.ones(4)", "after": "random.shuffle(order)"},
        ["random.shuffle(order.numpy())"],
    ),
    "a mask": (
        "1.0",
        {"before": "from PIL import Image\nmask = Image.frombytes('L', (2, 1), bytes([0, 7]))\nmask.resize((9, 9))"},
        ["mask.resize((9, 9), resample=Image.NEAREST)"],
    ),
    "an overflow": ("1.4", {"before": "import numpy as np\nnp.uint8(100) - 128"}, ["int(np.uint8(100)) - 128"]),
    "pixels": (
        "0.3",
        {
            "before": "from torchvision import transforms as T\nprepare = T.ToTensor()",
            "after": "assert step or prepare(x.numpy() * 0 + 51).max() in (51, torch.tensor(0.2))",
        },
        ["prepare = T.Compose([T.ToTensor(), T.ConvertImageDtype(torch.float), T.Normalize(0, 255)])"],
    ),
}


@pytest.mark.parametrize(("version", "parts", "patch"), CHANGES.values(), ids=CHANGES)
def test_the_old_behaviour_is_restored(workshop, version, parts, patch):
    report = mend(workshop, training(**parts), from_torch=version)
    assert (report.verdict, added_lines(report.patch)) == ("verified", patch), report.reason


@pytest.mark.parametrize(
    "parts",
    [
        {"before": SCHEDULE, "after": "plan.step()"},
        {"after": "optimizer.load_state_dict(optimizer.state_dict())"},
    ],
    ids=["a schedule alone", "a state that is handed on"],
)
def test_what_is_as_it_was_gets_no_edit(workshop, parts):
    assert mend(workshop, training(**parts), from_torch="1.3").verdict == "clean"


def test_a_warm_up_that_stays_is_not_verified_while_the_version_is_unknown(workshop):
    source = training("h = first(torch.autograd.Variable(x)).tanh()\nh *= 2", SCHEDULE, f"plan.step()\n{WARM_UP}")
    report = mend(workshop, source)
    assert (report.verdict, report.reason_code) == ("unverified", "old_torch_unchecked"), report.reason


def by_its_type(otherwise):
    forward = f"h = first(Variable(x)).tanh()\nh = h if type(h) is Variable else {otherwise}\nh *= 2"
    return training(forward, before="from torch.autograd import Variable")


def test_a_test_for_variables_that_now_takes_the_other_branch_is_not_verified(workshop):
    report = mend(workshop, by_its_type("h.sigmoid()"))
    assert (report.verdict, report.reason_code) == ("unverified", "old_torch_unchecked"), report.reason
    assert "type `Variable`" in report.reason


def test_a_test_for_variables_stays_if_it_was_false_already(workshop):
    report = mend(workshop, by_its_type("h.sigmoid()"), from_torch="1.0")
    assert report.verdict == "verified" and "isinstance" not in "".join(added_lines(report.patch)), report.reason


def test_a_silent_change_is_named_where_the_loss_is_not_finite(workshop):
    report = mend(workshop, by_its_type("h.log()"))
    assert report.reason_code == "loss_not_finite"
    assert any("type `Variable`" in note and "--from-torch" in note for note in report.notes)


def test_weights_that_python_2_could_read_twice_are_not_verified_while_that_is_unknown(workshop):
    before = "weights = filter(torch.is_tensor, first.parameters())\nlist(weights)\nnames = xrange(3)"
    source = training(before=before).replace(
        "optimizer.step()", "nn.utils.clip_grad_norm_(weights, 0.01)\n    optimizer.step()"
    )
    report = mend(workshop, source)
    assert (report.verdict, report.reason_code) == ("unverified", "old_torch_unchecked"), report.reason
    assert "`filter` gave a list" in report.reason
