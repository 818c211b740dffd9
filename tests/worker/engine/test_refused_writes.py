"""What a write that torch refuses is taken to mean."""

import textwrap

import pytest

from tests.scripts import added_lines, judge_edit, mend, training


@pytest.mark.parametrize(("mask", "verdict"), [("kept", "verified"), ("torch.rand(16, 4) > 0.05", "unverified")])
def test_a_mask_on_a_weight_is_made_to_last_only_if_it_stays_the_same(workshop, mask, verdict):
    before = f"""
        kept = torch.rand(16, 4) > 0.05

        class Masked(nn.Module):
            def forward(self, x):
                weight = first.weight
                weight *= {mask}
                return x @ weight.t()
    """
    assert mend(workshop, training("h = Masked()(x).tanh()", before=before)).verdict == verdict


def test_a_view_from_before_the_graph_is_no_leaf(workshop):
    source = training("""
        h = torch.zeros(32, 16)
        left, right = h[:, :8], h[:, 8:]
        left += first(x)[:, :8]
        right += left.tanh()
    """)
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["right[...] += left.tanh()"])
    joined = ("right += left.tanh()", "h = torch.cat([left, left.tanh()], 1)")
    assert judge_edit(workshop, source, joined).verdict == "verified"


@pytest.mark.parametrize(
    "edits",
    [
        [("w -= 0.1 * w.grad", "w = (w - 0.1 * w.grad).detach().requires_grad_()")],
        [("w -= 0.1 * w.grad", "optimizer.step()"), ("for step", "optimizer = torch.optim.SGD([w], 0.1)\nfor step")],
    ],
)
def test_an_update_in_another_form_is_not_rejected(workshop, edits):
    source = textwrap.dedent("""
        import torch

        w = torch.zeros(4, 1, requires_grad=True)
        for step in range(30):
            x = torch.randn(32, 4)
            (x @ w - x[:, :1]).pow(2).mean().backward()
            w -= 0.1 * w.grad
            w.grad = None
    """)
    report = judge_edit(workshop, source, *edits)
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")


@pytest.mark.parametrize("hooked", ["first", "act"])
def test_a_write_next_to_a_full_backward_hook_is_mended(workshop, hooked):
    before = f"act = nn.ReLU(inplace=True)\n{hooked}.register_full_backward_hook(lambda *_: None)"
    report = mend(workshop, training("h = act(first(x))", before=before))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["act = nn.ReLU(inplace=False)"])
