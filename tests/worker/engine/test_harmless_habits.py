"""Things that scripts do beside their training. None of them changes the repair."""

import pytest

from tests.scripts import added_lines, judge_edit, mend, training

FAULT = "h = first(x).tanh()\nh *= 2"
REBUILT = "optimizer = torch.optim.Adam({}, lr=0.02)"

HABITS = {
    "timer in a tensor": ("import time\nbegan = time.time()", "print(torch.tensor(time.time() - began).item())"),
    "log by the clock": (
        "from timeit import default_timer as now\nlast = now()",
        "if now() - last > 0.002:\n    last = now()\n    print(loss.item())",
    ),
    "wait for the clock": ("import time\nend = time.monotonic() + 0.05\nwhile time.monotonic() < end:\n    pass", ""),
    "seed from the system": (
        "import os\nseed = os.getpid() + int.from_bytes(os.urandom(3))\n"
        "torch.manual_seed(seed)\ndrawn = torch.rand(1)\ntorch.manual_seed(seed)\nassert drawn == torch.rand(1)",
        "",
    ),
    "set of weights": (REBUILT.format("list({*first.parameters(), *second.parameters()})"), ""),
    "unused NaN": (
        "optimizer.add_param_group({'params': nn.Parameter(torch.tensor(torch.nan)), 'best': torch.nan})",
        "",
    ),
    "lazy layer": ("first = nn.LazyLinear(16)\n" + REBUILT.format("[*first.parameters(), *second.parameters()]"), ""),
    "logger with no flush": ("import sys, types\nsys.stdout = types.SimpleNamespace(write=len)", "print(step)"),
    "nested tensor": ("first.ragged = torch.nested.nested_tensor([torch.ones(2), torch.ones(3)])", ""),
    "traced for export": ("", "if step == 30:\n    torch.jit.trace(nn.Sequential(first, second), x)"),
    "asks about its machine": (
        "import locale, os, pwd, socket\nos.getlogin(), pwd.getpwuid(os.getuid()).pw_dir\n"
        "locale.setlocale(locale.LC_ALL, 'xx_XX.UTF-8'), socket.gethostbyname(socket.gethostname())",
        "",
    ),
}


@pytest.mark.parametrize(("before", "after"), HABITS.values(), ids=HABITS)
def test_the_repair_is_the_usual_one(workshop, before, after):
    report = mend(workshop, training(FAULT, before, after))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason


def test_a_fault_that_waits_for_the_clock_is_met(workshop):
    forward = "h = first(x).tanh()\nif time.time() - began > 1:\n    h *= 1.1"
    report = mend(workshop, training(forward, before="import time\nbegan = time.time()"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 1.1"]), report.reason


def test_a_script_that_cannot_be_repeated_is_told_so(workshop):
    source = training(f"x = x * random.SystemRandom().uniform(0.5, 1.5)\n{FAULT}", before="import random")
    report = mend(workshop, source)
    assert report.reason_code == "gradients_undecided" and "Two runs of the original differ" in report.reason


def test_replaced_seeds_do_not_hide_a_patch_that_repeats_one(workshop):
    source = training(
        FAULT,
        before="import os\nseed = int.from_bytes(os.urandom(3))\ntorch.manual_seed(seed)",
        after="torch.manual_seed(seed + step)",
    )
    right = judge_edit(workshop, source, ("h *= 2", "h = h * 2"))
    assert right.verdict == "verified" and any("Fixed ones stood in" in each for each in right.substitutions)
    assert judge_edit(workshop, source, ("h *= 2", "h = h * 2"), ("seed + step", "seed")).verdict != "verified"
