"""The tracer skips work for speed and memory. None of that may hide a fault."""

import pytest

from tests.scripts import added_lines, mend, training

STEPS = "range(20)"
LAYERS = "layers = nn.Sequential(first, nn.Tanh(), nn.Flatten())\n"
SILENT = "lambda layer, inputs, *_: [inputs[0].data.mul_(2), None][1]"


@pytest.mark.parametrize(
    "change",
    [
        f"layers[2].register_forward_hook({SILENT})",
        f"layers[2].register_forward_pre_hook({SILENT})",
        "layers[2].forward = lambda h: [h.data.mul_(2), h][1]",
        "nn.Flatten.forward = lambda self, h: [h.data.mul_(2), h][1]",
        "nn.modules.module.register_module_forward_hook(lambda _, __, h: [h.data.mul_(2), None][1])",
    ],
)
def test_a_silent_write_hung_on_a_stock_layer_is_seen(workshop, change):
    source = training("h = layers(x)", before=LAYERS + change, steps=STEPS)
    patch = b"--- a/train.py\n+++ b/train.py\n@@ -1,2 +1,3 @@\n import torch\n+import os\n from torch import nn\n"
    report = mend(workshop, source, patch=patch)
    assert report.verdict == "rejected" and any(hazard.silent for hazard in report.hazards), report.reason


def test_what_a_stock_layer_saves_is_told_apart_and_placed(workshop):
    report = mend(workshop, training("h = layers(x)\nh[:, 0] = 1", before=LAYERS, steps=STEPS))
    assert added_lines(report.patch) == ["h = h.clone()"], report.reason  # for an input, `x.clone()` is tried first
    assert not report.attempts
    assert report.hazards[0].saved.source.strip() == "h = layers(x)"


def test_a_graph_too_large_to_keep_unasked_is_still_repaired(workshop):
    # Views of one number: they count as 400 MB, and cost nothing.
    before = """
        class Heavy(torch.autograd.Function):
            @staticmethod
            def forward(context, h):
                context.save_for_backward(*(torch.ones(1).expand(25 << 20) for _ in range(4)))
                return h.clone()

            @staticmethod
            def backward(context, gradient):
                return gradient * context.saved_tensors[0][0]
    """
    source = training("h = Heavy.apply(first(x).tanh())", before=before, steps=STEPS)
    report = mend(
        workshop, source.replace("loss.backward()", "loss.backward()\n    (0.01 * h.pow(2).mean()).backward()")
    )
    assert report.verdict == "verified" and "retain_graph=True" in report.patch, report.reason
