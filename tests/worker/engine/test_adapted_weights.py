"""Weights that an inner optimizer adapts to a task, and that are put back before the outer backward pass."""

import textwrap

import pytest

from tests.generated import projects
from tests.scripts import judge_edit, mend, script

START = """
    import copy

    net = nn.Sequential(first, nn.Tanh(), second)
    inner = torch.optim.SGD(net.parameters(), lr=0.05)


    def adapt():
        x, y = batch()
        inner.zero_grad()
        nn.functional.mse_loss(net(x), y).backward()
        inner.step()

"""
QUERY = "nn.functional.mse_loss(net(x), y)"


def over_tasks(start, add, total):
    return script(f"""{START}
    for step in range(60):
        kept = copy.deepcopy(net.state_dict())
        losses = {start}
        for task in range(2):
            adapt()
            x, y = batch()
            {add}
            net.load_state_dict(kept)
        optimizer.zero_grad()
        {total}.backward()
        optimizer.step()
    """)


def weights_after(source):
    scope = {}
    exec(f"import torch\ntorch.manual_seed(0)\n{source}".replace("range(60)", "range(3)"), scope)
    return scope["first"].weight.detach()


@pytest.mark.parametrize(
    "source",
    [over_tasks("0", f"losses += {QUERY}", "losses"), over_tasks("[]", f"losses.append({QUERY})", "sum(losses)")],
    ids=["sum", "list"],
)
def test_each_task_gives_the_gradient_at_its_own_weights(workshop, source):
    report = mend(workshop, source)
    assert (report.verdict, [edit.rule for edit in report.edits]) == ("verified", ["settle-term"]), report.reason
    assert not [note for note in report.notes if "also trains" in note]
    right = "import torch\nwith torch.autograd.graph.saved_tensors_hooks(lambda t: t.clone(), lambda t: t):\n"
    right += textwrap.indent(source, "    ")
    repaired = projects.patched({"train.py": source}, report.patch_bytes())["train.py"]
    assert weights_after(repaired).allclose(weights_after(right), atol=1e-5)


def test_the_loss_is_never_computed_again_from_the_weights_before_adaptation(workshop):
    source = script(f"""{START}
    for step in range(60):
        kept = copy.deepcopy(net.state_dict())
        adapt()
        x, y = batch()
        loss = {QUERY}
        net.load_state_dict(kept)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
    """)
    report = mend(workshop, source)
    assert (report.verdict, report.alternatives) == ("verified", []), report.reason
    swapped = (f"loss = {QUERY}\n    net.load_state_dict(kept)", f"net.load_state_dict(kept)\n    loss = {QUERY}")
    assert judge_edit(workshop, source, swapped).verdict == "rejected"


def test_a_loss_that_is_made_after_they_are_put_back_gets_advice(workshop):
    predict = "def predict(x):\n    out = net(x)\n    net.load_state_dict(kept)\n    return out\n\n\n"
    report = mend(workshop, predict + over_tasks("0", "losses += (predict(x) - y).pow(2).mean()", "losses"))
    assert report.reason_code == "no_repair" and "functional_call" in report.reason
