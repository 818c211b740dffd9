"""Layers that count on the true size of an image, in a run whose images were shrunk."""

import pytest

from tests.scripts import added_lines, mend
from tests.worker.stand_ins.repos import assert_repaired, classifier

IMAGES = """
    import time
    images = torch.randn(80, 4, 1, 1).expand(-1, -1, 64, 64)
    loader = DataLoader(TensorDataset(images, (images[:, 0, 0, 0] > 0).long()), 2, shuffle=True)
"""
SLOW_AT_THE_TRUE_SIZE = "time.sleep(1.5 * (x.shape[-1] > 32))\n"


@pytest.mark.parametrize(
    ("batch", "features", "note"),
    [
        ("x = nn.AvgPool2d(64, stride=1)(x)", 4, "A pooling window of 64 was cut"),
        ("x = nn.MaxPool2d(64)(x)", 4, "A pooling window of 64 was cut"),
        ("x = nn.functional.max_pool2d(x, 16)", 64, "A linear layer with 64 inputs was cut"),
    ],
)
def test_a_layer_for_the_whole_image_shrinks_with_it(workshop, batch, features, note):
    assert_repaired(mend(workshop, classifier(IMAGES, features, batch=SLOW_AT_THE_TRUE_SIZE + batch)), note)


@pytest.mark.parametrize(
    ("critic", "note"),
    [
        ("nn.Conv2d(4, 1, 8)", "A kernel of 8 was cut"),
        ("nn.Flatten(), nn.Linear(256, 1)", "A linear layer with 256 inputs was cut"),
    ],
)
def test_a_step_of_a_layer_that_was_cut_still_comes_too_early(workshop, critic, note):
    source = f"""\
import time
import torch
from torch import nn

images = torch.randn(160, 4, 1, 1).expand(-1, -1, 64, 64)
painter, critic = nn.Conv2d(4, 4, 1), nn.Sequential(nn.AvgPool2d(8), {critic})
paint, criticise = torch.optim.Adam(painter.parameters(), 0.02), torch.optim.Adam(critic.parameters(), 1e-3)
for x in torch.utils.data.DataLoader(images, 2, shuffle=True):
    time.sleep(1.5 * (x.shape[-1] > 32))
    fake = painter(x)
    score = critic(fake).sigmoid().mean()
    criticise.zero_grad()
    (score - critic(x + 1).sigmoid().mean()).backward(retain_graph=True)
    criticise.step()
    paint.zero_grad()
    ((fake - x).square().mean() - 0.01 * score).backward()
    paint.step()
"""
    report = mend(workshop, source)
    assert report.verdict == "verified", report.reason
    assert any(note in each for each in report.substitutions)
    assert any("critic" in line for line in added_lines(report.patch))


def test_a_linear_layer_that_is_too_wide_at_any_size_is_not_cut(workshop):
    source = classifier(
        IMAGES.replace("80", "8"),
        4,
        setup="unfit = nn.Linear(9, 1)",
        batch=SLOW_AT_THE_TRUE_SIZE + "x = x.mean((2, 3))",
        epoch_end="unfit(x)",
    )
    report = mend(workshop, source)
    assert report.verdict not in ("verified", "clean")
    assert "cannot be multiplied" in report.reason


def test_images_with_their_channels_last_are_shrunk(workshop):
    data = IMAGES.replace("(80, 4, 1, 1).expand(-1, -1, 64, 64)", "(80, 1, 1, 3).expand(-1, 64, 64, -1)")
    batch = "time.sleep(1.5 * (x.shape[1:] != (32, 32, 3)))\nx = x.mean((1, 2))"
    assert_repaired(mend(workshop, classifier(data, 3, batch=batch)), "shrunk to 1/2")


def test_a_small_patch_is_halved_if_it_is_far_too_slow(workshop):
    data = """
        import time
        patch_size = 40
        images = torch.randn(40, 2, 4, 1, 1).expand(-1, -1, -1, patch_size, patch_size)
        loader = [(x, (x[:, 0, 0, 0] > 0).long()) for x in images]
    """
    batch = "time.sleep(3.2 * (x.shape[-1] > 32))\nx = x.mean((2, 3))"
    assert_repaired(mend(workshop, classifier(data, 4, batch=batch)), "`patch_size` was lowered from 40 to 20")
