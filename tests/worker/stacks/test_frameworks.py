import textwrap

from tests.scripts import added_lines, judge_edit, mend, script, training

REGRESSION = "h = self.first(x).tanh()\n{}\nreturn (self.second(h) - y).pow(2).mean()"


def lightning(step, trainer="", setup="", optimizers="[self]"):
    return f"""\
import lightning as L
import torch
from torch import nn


class Model(L.LightningModule):
    def __init__(self):
        super().__init__()
        self.first, self.second = nn.Linear(4, 16), nn.Linear(16, 1)
        {setup}

    def training_step(self, batch, index):
        x, y = batch
{textwrap.indent(textwrap.dedent(step).strip(), " " * 8)}

    def configure_optimizers(self):
        return [torch.optim.Adam(each.parameters(), lr=0.02) for each in {optimizers}]


x = torch.randn(24 * 64, 4)
data = torch.utils.data.TensorDataset(x, x[:, :1] - x[:, 1:2])
model = Model()
trainer = L.Trainer(max_epochs=1, barebones=True, {trainer})
trainer.fit(model, torch.utils.data.DataLoader(data, 64))
"""


def test_lightning_on_four_gpus_in_half_precision_is_clean(workshop):
    trainer = 'accelerator="gpu", devices=4, strategy="ddp_spawn", precision="16-mixed", sync_batchnorm=True'
    source = lightning(REGRESSION.format("h = self.norm(h)"), trainer, "self.norm = nn.BatchNorm1d(16)")
    report = mend(workshop, source)
    assert report.verdict == "clean", report.reason
    assert all(word in " ".join(report.substitutions) for word in ("on the CPU", "bfloat16", "rank 0 of 1"))


def test_a_silent_write_inside_lightnings_closure_is_found(workshop):
    step = "h = self.first(x).sin() * self.scale\nloss = (self.second(h) - y).pow(2).mean()\n"
    step += "self.scale.data = self.scale + 0.01\nreturn loss"
    report = mend(workshop, lightning(step, 'accelerator="gpu", devices=[0, 1]', "self.scale = torch.ones(16)"))
    assert report.verdict == "verified", report.reason
    assert [hazard.silent for hazard in report.hazards] == [True]


def test_state_that_lightning_carries_is_detached_before_each_batch(workshop):
    step = "self.h = self.cell(x, self.h)\nreturn (self.second(self.h) - y).pow(2).mean()"
    report = mend(workshop, lightning(step, setup="self.cell, self.h = nn.GRUCell(4, 16), None"))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["if self.h is not None:", "self.h = self.h.detach()"]


def test_manual_optimisation_in_the_wrong_order_is_repaired(workshop):
    step = """
        inner, outer = self.optimizers()
        error = self.second(self.first(x).tanh()) - y
        outer.zero_grad()
        self.manual_backward(error.pow(2).mean(), retain_graph=True)
        outer.step()
        inner.zero_grad()
        self.manual_backward(error.abs().mean())
        inner.step()
    """
    source = lightning(step, "", "self.automatic_optimization = False", "(self.first, self.second)")
    report = mend(workshop, source, choose="cut")  # any choice spares the search for an alternative
    assert report.verdict == "verified", report.reason
    assert "inputs=list(self.first.parameters())" in report.patch and "`outer`" in report.checks[1].detail


def test_fabric_on_two_gpus_is_repaired(workshop):
    before = """
        from lightning.fabric import Fabric
        fabric = Fabric(accelerator="cuda", devices=2)
        fabric.launch()
        first, second, optimizer = *map(fabric.setup_module, (first, second)), fabric.setup_optimizers(optimizer)
    """
    source = training("h = first(x).tanh()\nh *= 2", before=before, steps="range(30)")
    report = mend(workshop, source.replace("loss.backward()", "fabric.backward(loss)"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason


ACCELERATED = script("""
    from accelerate import Accelerator

    accelerator = Accelerator(mixed_precision="fp16", gradient_accumulation_steps=2)
    first, second, optimizer = accelerator.prepare(first, second, optimizer)
    for step in range(50):
        with accelerator.accumulate(first, second):
            x, y = batch()
            h = first(x).tanh()
            h *= 2
            accelerator.backward((second(h) - y).pow(2).mean())
            optimizer.step()
            optimizer.zero_grad()
""")


def test_accelerate_with_accumulation_is_repaired(workshop):
    report = mend(workshop, ACCELERATED)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
    assert judge_edit(workshop, ACCELERATED, ("h *= 2", "h = h.detach() * 2")).verdict == "rejected"


def test_accelerate_under_a_launcher_uses_ddp(workshop):
    launched = "import os\nos.environ.update(RANK='0', WORLD_SIZE='1', LOCAL_RANK='0')\n"
    check = "assert isinstance(first, nn.parallel.DistributedDataParallel)\n"
    report = mend(workshop, launched + ACCELERATED.replace("h *= 2", "") + check)
    assert report.verdict == "clean", report.reason
