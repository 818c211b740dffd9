"""Wrong patches whose gradients are within the tolerance for as long as a run lasts."""

import pytest

from tests.scripts import judge_edit, training
from tests.worker.engine.test_blind_spots import FAULT, MEND

STEP, CLIP = "    optimizer.step()\n", "    nn.utils.clip_grad_norm_(first.parameters(), 50)\n"
AVERAGE = "    second.average.lerp_(h.detach().mean(0), 0.1)\n"
SOURCE = (
    training(
        FAULT,
        before="""
            schedule = torch.optim.lr_scheduler.StepLR(optimizer, 1000)
            second.register_buffer("average", torch.zeros(16))
        """,
        after="schedule.step()",
        steps="range(40)",
    )
    .replace("pow(2).mean()", "pow(2).mean() + max(0, step - 500) * h.abs().mean()")
    .replace(STEP, AVERAGE + CLIP + STEP)
)


@pytest.mark.parametrize(
    ("edit", "reason"),
    [
        (("h.abs()", "h.detach().abs()"), "Fewer terms"),
        (("    schedule.step()\n", ""), "The schedule of `optimizer`"),
        ((CLIP + STEP, STEP + CLIP), "no longer all clipped"),
        ((AVERAGE, "    second.average = second.average.lerp(h.mean(0), 0.1)\n"), "a graph stays attached"),
        ((AVERAGE, "    second.average = h.detach().mean(0)\n"), "`second.average` takes other values"),
    ],
)
def test_a_change_that_would_show_only_later(workshop, edit, reason):
    report = judge_edit(workshop, SOURCE, MEND, edit)
    assert report.verdict == "unverified"
    assert reason in report.reason


def test_the_same_parts_may_be_rearranged(workshop):
    report = judge_edit(
        workshop,
        SOURCE,
        MEND,
        (AVERAGE + CLIP + STEP, CLIP + STEP + AVERAGE),
        ("loss.backward()", "(loss.clone() / 2).backward(retain_graph=True)\n    (loss / 2).backward()"),
    )
    assert report.verdict == "verified", report.reason
