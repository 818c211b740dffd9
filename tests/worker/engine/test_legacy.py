"""Code for old torch, through the whole engine."""

from __future__ import annotations

import difflib
from pathlib import Path

import pytest

from worker.engine import Workshop
from worker.report import ReasonCode, Report
from worker.task_spec import TaskSpec

CASES = Path(__file__).parents[2] / "cases"

# Each test fills in the set-up, and lines that may change `x`, `y` or `loss`.
SCRIPT = """\
import torch
import torch.nn.functional as F
{setup}
net = torch.nn.ModuleList([torch.nn.Linear(4, 1), torch.nn.Linear(4, 1)])
optimizer = torch.optim.SGD(net[:{heads}].parameters(), lr=0.05, momentum=0.5)
for step in range(40):
    x = torch.randn(32, 4)
    cell = (x[:, :1] * 3).long()
    y = x.sum(1, keepdim=True)
    {body}
    loss = F.mse_loss(net[step % {heads}](x), y)
    optimizer.zero_grad()
    loss.backward()
    optimizer.step()
"""
DATED = "from torch.autograd import Variable\nunused = Variable(torch.zeros(1))"
HALVED = "y = y + cell / 2"


def script(body: str = "pass", setup: str = "", heads: int = 1) -> str:
    return SCRIPT.format(setup=setup, heads=heads, body=body.replace("\n", "\n    "))


def mend(workshop: Workshop, folder: Path, code: str, version: str | None = None, patched: str = "") -> Report:
    (folder / "train.py").write_text(code)
    diff = "".join(difflib.unified_diff(code.splitlines(True), patched.splitlines(True), "a/train.py", "b/train.py"))
    return workshop.mend(folder, TaskSpec("train.py", patch=diff.encode() if patched else None, from_torch=version))


def rules(report: Report) -> set[str]:
    return {edit.rule for edit in report.edits}


@pytest.mark.parametrize(
    ("case", "expected"),
    [
        ("byte-mask-attention", {"mask-subtraction", "byte-mask-inversion", "mask-sum"}),
        ("gan-smoothed-labels", {"integer-betas", "iterator-next", "integer-full", "bce-shapes"}),
        ("gradient-reversal", {"legacy-function", "numpy-aliases"}),
        ("silent-grid-cells", {"integer-division", "integer-full"}),
        ("spatial-transformer", {"grid-corners", "scheduler-step-order", "strided-view"}),
        ("vae-summed-loss", {"size-average-attribute", "scalar-index"}),
        ("wgan-generator-first", {"data-reshape", "backward-gradient-shape"}),
    ],
)
def test_a_case_is_carried_all_the_way(workshop: Workshop, case: str, expected: set[str]) -> None:
    report = workshop.mend(CASES / f"legacy-{case}" / "project", TaskSpec("train.py"))
    assert report.verdict == "verified", report.reason
    assert expected <= rules(report)
    assert not rules(report) & {"variable-wrapper", "loss-reduction", "missing-underscore"}  # those still work
    assert any("from requirements.txt" in note for note in report.notes)


@pytest.mark.parametrize(
    ("place", "lengths", "is_edited"),
    [
        ("'cuda' if torch.cuda.is_available() else 'cpu'", "torch.ones(32).long().to(device)", True),
        ("'cuda' if torch.cuda.is_available() else 'cpu'", "[1] * 32", False),
        ("'cpu'", "torch.ones(32).long()", False),
    ],
)
def test_lengths_that_would_be_on_a_gpu_are_moved_back(workshop, tmp_path, place, lengths, is_edited):
    setup = (
        f"device = {place}\ndef pack(x, counts):\n    return torch.nn.utils.rnn.pack_padded_sequence(x, counts).data"
    )
    report = mend(workshop, tmp_path, script(f"x = [pack][0](x[None], {lengths})", setup), "1.4")
    assert (report.verdict, rules(report)) == (("verified", {"packed-lengths"}) if is_edited else ("clean", set()))
    assert not any("pack_padded_sequence" in each for each in report.caveats)


SHUFFLING = "import defaults\norder = next(iter(torch.utils.data.DataLoader(range(32), 32, shuffle=True)))"
CUDA_DEFAULT = (
    "import torch\nif torch.cuda.is_available():\n    torch.set_default_tensor_type('torch.cuda.FloatTensor')"
)


def test_a_loader_that_would_fail_on_a_gpu_still_shuffles_alike(workshop, tmp_path):
    (tmp_path / "defaults.py").write_text(CUDA_DEFAULT)
    code = script("y = y + order[:, None] * 0.01", SHUFFLING)
    report, current = (mend(workshop, tmp_path, code, version) for version in ("1.4", "2.6"))
    assert (report.verdict, rules(report), current.verdict) == ("verified", {"gpu-default-shuffle"}, "clean")
    assert report.losses == current.losses


def test_a_given_patch_is_told_of_an_error_that_only_a_gpu_shows(workshop, tmp_path):
    body = "rows = torch.arange(32).to(device)\ny = y + torch.zeros(32, 1)[rows]\nx = x.numpy().astype(np.float)"
    code = script(f"{body}\nx = torch.tensor(x).float()", "import numpy as np\ndevice = torch.device('cpu')")
    report = mend(workshop, tmp_path, code, "1.4", code.replace("np.float", "float"))
    assert report.verdict == "verified", report.reason
    assert any("indexed by a tensor on a GPU" in each for each in report.caveats)


def test_a_kept_function_from_another_file_keeps_its_count(workshop: Workshop, tmp_path: Path) -> None:
    (tmp_path / "layers.py").write_text(
        "import torch\n\n"
        "class Scale(torch.autograd.Function):\n"
        "    def __init__(self):\n        super(Scale, self).__init__()\n        self.calls = 0\n"
        "    def forward(self, x):\n        self.calls += 1\n        self.save_for_backward(x)\n        return x * x\n"
        "    def backward(self, grad):\n        return 2 * self.saved_tensors[0] * grad\n"
    )
    body = "x = x + 0.01 * scale(net[1](x)) + 0.01 * scale(net[1](-x))\nassert scale.calls == 2 * step + 2"
    report = mend(workshop, tmp_path, script(body, "from layers import Scale\nscale = Scale()"))
    assert (report.verdict, rules(report)) == ("verified", {"legacy-function"}), report.reason
    assert "ctx.save_for_backward(x)" in report.patch and "ctx.calls" not in report.patch


@pytest.mark.parametrize(("diff", "verdict"), [("right/migrate", "verified"), ("wrong/floor-division", "rejected")])
def test_a_patch_is_held_against_the_modernised_original(workshop: Workshop, diff: str, verdict: str) -> None:
    case = CASES / "legacy-silent-grid-cells"
    report = workshop.mend(case / "project", TaskSpec("train.py", patch=(case / f"{diff}.diff").read_bytes()))
    assert report.verdict == verdict


@pytest.mark.parametrize(("setup", "version"), [("", None), (DATED, "2.1")])
def test_current_code_gets_no_silent_edit(workshop: Workshop, tmp_path: Path, setup: str, version: str | None) -> None:
    assert mend(workshop, tmp_path, script(HALVED, setup, heads=2), version).verdict == "clean"


def test_a_change_that_matters_needs_the_version(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script(HALVED, DATED))
    assert (report.verdict, report.reason_code) == ("unverified", ReasonCode.OLD_TORCH_UNCHECKED)
    assert "--from-torch" in report.reason
    assert "torch.div(cell, 2, rounding_mode=" in mend(workshop, tmp_path, script(HALVED, DATED), "1.4").patch


def test_no_patch_is_judged_while_the_version_is_in_doubt(workshop: Workshop, tmp_path: Path) -> None:
    patched = script("y = y + torch.div(cell, 2, rounding_mode='trunc')", DATED)
    assert mend(workshop, tmp_path, script(HALVED, DATED), patched=patched).verdict == "unverified"


def test_a_change_that_does_not_reach_the_loss_is_a_caveat(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("shown = cell / 2", DATED))
    assert report.verdict == "clean"
    assert any("the same either way" in caveat for caveat in report.caveats)


def test_a_crash_shows_which_old_behaviour_was_meant(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("x = x[torch.arange(32) / 1]"))
    assert (report.verdict, rules(report)) == ("verified", {"integer-division"})


def test_one_division_for_integers_and_floats_is_not_guessed(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("y = half(y) + half(cell)", "half = lambda value: value / 2"), "1.4")
    assert (report.verdict, report.reason_code) == ("unverified", ReasonCode.OLD_TORCH_UNCHECKED)


def test_idle_parameters_keep_their_momentum(workshop: Workshop, tmp_path: Path) -> None:
    code = script(heads=2)
    assert "zero_grad(set_to_none=False)" in mend(workshop, tmp_path, code, "1.13").patch
    assert mend(workshop, tmp_path, code, "1.13", patched=code + "print('done')\n").verdict != "verified"


@pytest.mark.parametrize(
    ("setup", "body", "is_restored"),
    [(DATED, "if step < 99: {}", True), (DATED, "if step is None:\n    {}", False), ("", "if step < 99: {}", False)],
    ids=["dated", "never run", "a slip"],
)
def test_dated_code_that_runs_a_removed_call_is_older_than_torch_2(workshop, tmp_path, setup, body, is_restored):
    report = mend(workshop, tmp_path, script(body.format("torch.stft(torch.ones(64), 16)"), setup, heads=2))
    assert (report.verdict == "verified") == is_restored == ("set_to_none=False" in (report.patch or "")), report.reason


def test_an_error_that_the_script_swallows_is_still_repaired(workshop: Workshop, tmp_path: Path) -> None:
    body = "try:\n    y = y * scales[0].next()\nexcept:\n    pass"
    report = mend(workshop, tmp_path, script(body, "scales = [iter([2] * 40)]"), "1.4")
    assert "next(scales[0])" in report.patch


def test_python_2_rounds_its_quotients(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("y = y * (7 / width) / 2.0", "width = min(4, 5)\nprint 'start'"))
    assert "y * (7 // width) / 2.0" in report.patch


def test_an_edit_that_no_run_reaches_is_marked(workshop: Workshop, tmp_path: Path) -> None:
    body = "if step > 99:\n    print(y.sum().data[0], y.data[0])\nprint(y.mean().data[0])"
    report = mend(workshop, tmp_path, script(body), "0.3")
    assert [edit.reached for edit in report.edits] == [False, True]
    assert any(caveat.startswith("Not reached, and not edited") for caveat in report.caveats)


def test_an_idiom_that_failed_in_one_place_is_named_where_no_run_gets_to_it(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("print(y.sum().data[0])", "def log(score):\n    print(score.data[0])"))
    assert report.verdict == "verified" and "+    print(y.sum().item())" in report.patch
    assert any(caveat.startswith("Not reached, and not edited: train.py:4") for caveat in report.caveats)


@pytest.mark.parametrize("catch_up", ["for _ in range(5):\n    scheduler.step()", "skip(scheduler)"])
def test_a_schedule_that_catches_up_keeps_its_old_rates(workshop: Workshop, tmp_path: Path, catch_up: str) -> None:
    start = (
        "def skip(plan):\n    for _ in range(5):\n        plan.step()\n"
        f"scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)\n{catch_up}\n"
        "for step in range(40):\n    scheduler.step()\n"
    )
    # Torch 1.0 trained the first epoch after five skipped ones at the sixth rate.
    check = "assert abs(optimizer.param_groups[0]['lr'] - 0.05 * 0.99 ** (5 + step)) < 1e-9 or step < 30"
    report = mend(workshop, tmp_path, script(check).replace("for step in range(40):\n", start), "1.0")
    assert report.verdict == "verified", report.reason


def test_a_loss_that_always_broadcast_is_left_so(workshop: Workshop, tmp_path: Path) -> None:
    body = "guess = net[0](x)[:, 0]\nF.mse_loss(y, guess)"
    assert mend(workshop, tmp_path, script(body), "0.4").verdict == "clean"


def test_torchscript_compiles_the_functions_that_facts_are_gathered_from(workshop: Workshop, tmp_path: Path) -> None:
    setup = "@torch.jit.script\ndef gap(a, b):\n    return F.mse_loss(torch.cat([a, b]), torch.cat([b, a]))"
    report = mend(workshop, tmp_path, script("gap(x, x)", setup), "1.4")
    assert report.verdict == "clean", report.reason


@pytest.mark.parametrize(("picked", "verdict"), [("Linear", "verified"), ("Conv2d", "failed")])
def test_a_layer_keeps_its_class_if_another_file_picks_by_it(
    workshop: Workshop, tmp_path: Path, picked: str, verdict: str
) -> None:
    start = f"import torch\nstart = lambda m: isinstance(m, torch.nn.{picked}) and m.bias.data.zero_()\n"
    (tmp_path / "starts.py").write_text(start)
    setup = "from starts import start\ngate = torch.nn.Conv1d(1, 1, (1, 2)).apply(start)"
    report = mend(workshop, tmp_path, script("gate(x[None, None])", setup), "1.4")
    assert report.verdict == verdict, report.reason


def test_an_element_that_is_written_as_text_and_read_back_becomes_a_number(workshop: Workshop, tmp_path: Path) -> None:
    setup = "order = torch.randperm(4)\nprint(str(order[0]))\ntext = ' '.join(str(each) for each in order)"
    report = mend(workshop, tmp_path, script("x = x[:, [int(each) for each in text.split()]]", setup))
    assert (report.verdict, [edit.rule for edit in report.edits]) == ("verified", ["scalar-text"])
    assert "str(each.item()) for each in order" in report.patch


def test_a_number_assigned_through_a_byte_mask_gets_a_bool_one(workshop: Workshop, tmp_path: Path) -> None:
    body = "row, hidden = step % 32, (x[0] > 0).type(torch.uint8)\nx[row, hidden] = 0"
    report = mend(workshop, tmp_path, script(body))
    assert (report.verdict, rules(report)) == ("verified", {"byte-mask"})
    assert "x[row, hidden.bool()] = 0" in report.patch


@pytest.mark.parametrize(("period", "verdict"), [(1, "verified"), (10, "unverified")])
def test_a_schedule_of_unknown_age_may_run_early_by_one_update_but_no_more(workshop, tmp_path, period, verdict):
    start = (
        "scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)\n"
        f"for step in range(40):\n    if step % {period} == 0:\n        scheduler.step()\n"
    )
    source = script("print(torch.autograd.Variable(y).sum().data[0])").replace("for step in range(40):\n", start)
    report = mend(workshop, tmp_path, source)
    assert report.verdict == verdict, report.reason
    assert any("Here that is one update" in each for each in report.caveats) == (period == 1)


def test_a_quotient_is_no_suspect_for_integers_that_only_a_new_full_gives(workshop, tmp_path):
    setup = "def half(values):\n    return (values + 1) / 2"
    source = script("half(x), half(torch.full([2], 0)).clamp_(0, 0.5), torch.autograd.Variable(y).sum().data[0]", setup)
    report = mend(workshop, tmp_path, source)
    assert report.verdict == "verified", report.reason


@pytest.mark.parametrize(
    ("use", "verdict"),
    [("math.log(share)", "verified"), ("optimizer.param_groups[0]['lr'] = 0.01 + share * 0.1", "unverified")],
)
def test_a_script_that_cannot_start_with_rounded_quotients_is_not_python_2(workshop, tmp_path, use, verdict):
    source = script("torch.autograd.Variable(y).sum().data[0]", "import math\nwidth = 4\nshare = 1 / width")
    source = "from __future__ import print_function\n" + source.replace(
        "for step in range(40):\n", "for step in range(40):\n    USE\n"
    )
    report = mend(workshop, tmp_path, source.replace("USE", use))
    assert report.verdict == verdict, report.reason


def test_a_file_that_asks_for_true_division_does_not_make_the_others_python_2(workshop, tmp_path):
    (tmp_path / "borrowed.py").write_text("from __future__ import division, print_function\n")
    body = "torch.autograd.Variable(y).sum().data[0]\noptimizer.param_groups[0]['lr'] = 0.01 + share * 0.1"
    report = mend(workshop, tmp_path, script(body, "import borrowed\nwidth = 4\nshare = 1 / width"))
    assert report.verdict == "verified", report.reason


def test_a_reversed_array_is_copied_for_a_tensor(workshop: Workshop, tmp_path: Path) -> None:
    report = mend(workshop, tmp_path, script("y = torch.Tensor(y.double().numpy().repeat(2, 1)[:, ::-1])[:, :1]"))
    assert report.verdict == "verified" and "[:, ::-1].copy())" in report.patch, report.reason


def test_a_number_for_a_recurrent_layers_switch(workshop: Workshop, tmp_path: Path) -> None:
    setup = "cell, both = torch.nn.GRU, 0\nrnn = cell(4, 4, bidirectional=both)"
    report = mend(workshop, tmp_path, script("rnn(x)", setup).replace("cell = (x", "_ = (x"))
    assert report.verdict == "verified" and "bidirectional=bool(both)" in report.patch, report.reason


@pytest.mark.parametrize(("shape", "is_edited"), [("32, 2, 2", True), ("4, 32", False)])
def test_a_loss_pairs_up_shapes_that_only_group_their_axes_otherwise(workshop, tmp_path, shape, is_edited):
    report = mend(workshop, tmp_path, script(f"F.mse_loss(x, x.view({shape}))"))
    assert (report.verdict == "verified", "loss-shapes" in rules(report)) == (is_edited, is_edited)


def test_a_name_that_a_star_import_no_longer_brings(workshop, tmp_path):
    report = mend(workshop, tmp_path, script("y = y / math.sqrt(4)", setup="from torch.nn.init import *"))
    assert (report.verdict, rules(report)) == ("verified", {"star-import"})


def test_views_that_are_detached_in_place_are_cut_from_their_graph(workshop, tmp_path):
    body = "parts = net[0](x).chunk(2)\nfor part in parts:\n    part.detach_()\nassert not parts[1].requires_grad"
    report = mend(workshop, tmp_path, script(body))
    assert (report.verdict, rules(report)) == ("verified", {"detached-view"})


def test_a_mask_a_join_and_a_cell_in_the_forms_of_torch_0_3(workshop, tmp_path):
    setup = "class Cell(torch.nn.RNNCellBase):\n    def __init__(self):\n        super().__init__()"
    body = """flags = torch.zeros(32, 1, 4)
flags[x > 0] = 1
assert flags[:, 0].bool().equal(x > 0) and not list(Cell().parameters())
assert torch.cat(x[:2], dim=-1).equal(x[:2].flatten())"""
    report = mend(workshop, tmp_path, script(body, setup))
    assert (report.verdict, rules(report)) == ("verified", {"mask-shape", "joined-rows", "cell-base-class"})
