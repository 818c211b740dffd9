"""One forward pass that serves two updates of the same weights."""

from tests.scripts import added_lines, mend

TRANSLATOR = """\
import torch
from torch import nn

class Model:
    def __init__(self):
        self.style, self.paint = nn.Linear(4, 2), nn.Sequential(nn.Linear(6, 16), nn.Tanh(), nn.Linear(16, 4))
        self.of_style, self.of_paint = (torch.optim.Adam(net.parameters(), 0.01) for net in (self.style, self.paint))

    def forward(self):
        self.noise = torch.randn(16, 2)
        styles = torch.cat([self.style(self.x), self.noise])
        self.copy, self.variant = self.paint(torch.cat([self.x.repeat(2, 1), styles], 1)).split(16)
        self.found = self.style(self.variant)

    def look(self, x):
        self.x = x
        self.forward()

    def learn(self):
        self.of_style.zero_grad()
        self.of_paint.zero_grad()
        (self.copy - self.x).pow(2).mean().backward(retain_graph=True)
        self.of_style.step()
        self.of_paint.step()
        self.of_paint.zero_grad()
        (0.1 * (self.found - self.noise).pow(2).mean()).backward()
        self.of_paint.step()

model = Model()
for step in range(40):
    model.look(torch.randn(16, 4))
    model.learn()
"""


def test_the_recomputed_part_may_hold_weights_that_the_second_update_leaves_alone(workshop):
    report = mend(workshop, TRANSLATOR)
    assert report.verdict == "verified", report.reason
    assert "self.forward()" in added_lines(report.patch)


def test_a_pass_that_draws_twice_is_recomputed_with_the_same_noise(workshop):
    samples = "self.style(self.x) + torch.randn(16, 2), self.style(self.x) + self.noise"
    report = mend(workshop, TRANSLATOR.replace("self.style(self.x), self.noise", samples))
    assert report.verdict == "verified", report.reason
    assert {"torch.set_rng_state(self.rng_state[0])", "self.forward()"} <= set(added_lines(report.patch))
