"""What only a real GPU has: other kernels, its own generator, backward in a thread, and float16."""

import pytest

from tests.scripts import added_lines, judge_edit, mend, script, training

pytestmark = pytest.mark.gpu

ON_CUDA = "first.cuda(), second.cuda()"
MOVE = "x, y = x.cuda(), y.cuda()"
FAULT = "h = first(x).tanh()\nh *= 2"

IMAGES = script("""
    import torchvision

    torch.backends.cudnn.benchmark = True
    body = nn.Sequential(nn.Conv2d(3, 64, 3), nn.BatchNorm2d(64), nn.ReLU(), nn.Conv2d(64, 64, 3), nn.Sigmoid()).cuda()
    head = nn.Linear(64, 10).cuda()
    optimizer = torch.optim.Adam([*body.parameters(), *head.parameters()], lr=0.01)
    data = torchvision.datasets.CIFAR10("data", download=True, transform=torchvision.transforms.ToTensor())
    for epoch in range(100):
        for x, y in torch.utils.data.DataLoader(data, 64, shuffle=True, num_workers=4, pin_memory=True):
            h = body(x.cuda(non_blocking=True))
            h -= 0.5
            h = nn.functional.adaptive_avg_pool2d(h, 45)  # its backward adds in any order, and torch has no other
            loss = nn.functional.cross_entropy(head(h.mean((2, 3))), y.cuda())
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
""")

RECURRENT = script("""
    rnn, head = nn.LSTM(4, 16, 2, dropout=0.1).cuda(), nn.Linear(16, 1).cuda()
    optimizer = torch.optim.Adam([*rnn.parameters(), *head.parameters()], lr=0.02)
    state = None
    for step in range(100):
        x, y = batch()
        rnn.flatten_parameters()
        h, state = rnn(x.cuda().view(4, 8, 4), state)
        loss = (head(h).view(-1, 1) - y.cuda()).pow(2).mean()
        optimizer.zero_grad()
        loss.backward(retain_graph=True)
        optimizer.step()
""")

SCALED = script(f"""
    {ON_CUDA}
    scaler = torch.amp.GradScaler(init_scale=2.0**20)  # so high that the first steps overflow
    for step in range(100):
        x, y = batch()
        {MOVE}
        with torch.autocast("cuda"):
            h = first(x).tanh()
            h *= 2
            loss = (second(h) - y).pow(2).mean()
        optimizer.zero_grad()
        scaler.scale(loss).backward()
        scaler.step(optimizer)
        scaler.update()
""")

PENALISED = script(f"""
    {ON_CUDA}
    for step in range(100):
        x, y = batch()
        {MOVE}
        out = second(first(x.requires_grad_()).tanh())
        (slope,) = torch.autograd.grad(out.sum(), x, create_graph=True)
        size = slope.norm(dim=1)
        size -= 1
        loss = (out - y).pow(2).mean() + 0.1 * size.pow(2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
""")


def on_cuda(forward, before=""):
    return training(f"{MOVE}\n{forward}", before=f"{ON_CUDA}\n{before}")


def repaired(workshop, source):
    report = mend(workshop, source)
    assert (report.verdict, report.environment.device) == ("verified", "cuda"), report.reason
    assert report.environment.sandbox == "bubblewrap"
    return report


def test_running_out_of_memory_is_a_verdict(workshop):
    report = mend(workshop, on_cuda("h = torch.empty(1 << 40, device='cuda')"))
    assert report.reason_code == "out_of_memory"


@pytest.mark.parametrize("precision", ["False", "True"])
def test_a_script_on_cuda_is_repaired_in_the_sandbox(workshop, precision):
    source = on_cuda(f"with torch.autocast('cuda', enabled={precision}):\n    h = first(x).float().tanh()\nh *= 2")
    assert added_lines(repaired(workshop, source).patch) == ["h = h * 2"]


@pytest.mark.parametrize(
    ("source", "line", "wrong"),
    [
        (IMAGES, "h = h - 0.5", ("h -= 0.5", "h.data -= 0.5")),
        (SCALED, "h = h * 2", ("h *= 2", "h = h.detach() * 2")),
        (PENALISED, "size = size - 1", ("size -= 1", "size = size.detach() - 1")),
    ],
    ids=["noisy kernels", "float16", "double backward"],
)
def test_right_is_told_from_wrong(workshop, source, line, wrong):
    assert added_lines(repaired(workshop, source).patch) == [line]
    assert judge_edit(workshop, source, wrong).verdict == "rejected"


def test_a_noisy_kernel_gives_way_to_its_repeatable_twin(workshop):
    source = IMAGES.replace("adaptive_avg_pool2d(h, 45)", "interpolate(h, 45, mode='bilinear')")
    assert "(identical)" in repaired(workshop, source).checks[-1].detail


def test_a_fast_model_is_not_taken_for_slow_while_cuda_starts(workshop):
    report = repaired(workshop, IMAGES)
    assert not [each for each in report.substitutions if "batch" in each.lower()]


def test_the_state_of_a_cudnn_lstm_is_cut(workshop):
    assert "detach()" in repaired(workshop, RECURRENT).patch


def test_dropout_draws_one_mask_in_place_and_out_of_place(workshop):
    source = on_cuda("h = nn.functional.dropout(first(x).tanh(), 0.1, inplace=True)")
    assert judge_edit(workshop, source, (", inplace=True", "")).verdict == "verified"
    assert judge_edit(workshop, source, ("0.1, inplace=True", "0.12")).verdict == "rejected"


def test_draws_on_the_gpu_may_change_places(workshop):
    draws = "a = torch.randn_like(x)\n    b = torch.rand_like(y)"
    source = on_cuda(f"{draws.replace('    ', '')}\nx, y = x + 0.1 * a, y + 0.1 * b\n{FAULT}")
    swapped = "b = torch.rand_like(y)\n    a = torch.randn_like(x)"
    report = judge_edit(workshop, source, (draws, swapped), ("h *= 2", "h = h * 2"))
    assert report.verdict == "verified", report.reason


@pytest.mark.parametrize(
    "before",
    [
        "import time\ntorch.cuda.manual_seed_all(int(time.time() * 1000))",
        "torch.set_default_tensor_type('torch.cuda.FloatTensor')",
        "torch.set_float32_matmul_precision('high')",
        "first = nn.DataParallel(first)",
        "torch.distributed.init_process_group('nccl')\nfirst = nn.parallel.DistributedDataParallel(first, [0])",
        "optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.02, fused=True)",
        "import torch.utils.checkpoint as c\nfirst = lambda x, f=first: c.checkpoint(f, x, use_reentrant=False)",
        "first = torch.jit.script(nn.Sequential(first, nn.Dropout(0.01)))",
        "torch.cuda.set_device(3)",
    ],
    ids=["clock", "default", "tf32", "parallel", "nccl", "fused", "checkpoint", "scripted", "fourth card"],
)
def test_a_usual_way_to_set_up_the_gpu_works(workshop, before):
    source = on_cuda(f"x = x + 0.1 * torch.randn_like(x)\n{FAULT}", before)
    assert added_lines(repaired(workshop, source).patch) == ["h = h * 2"]


def test_a_script_cannot_hide_the_jobs_gpu_by_naming_others(workshop):
    repaired(workshop, "import os\nos.environ['CUDA_VISIBLE_DEVICES'] = '2,3'\n" + on_cuda(FAULT))


def test_a_card_that_the_author_had_is_the_jobs_own(workshop):
    source = on_cuda(FAULT, "first = nn.DataParallel(first, device_ids=[1, 2])")
    source = source.replace("x.cuda()", "x.to(torch.device('cuda:1'))").replace("first.cuda()", "first.cuda(1)")
    assert added_lines(repaired(workshop, source).patch) == ["h = h * 2"]


def test_an_index_out_of_range_is_the_scripts_error_and_spoils_no_later_run(workshop):
    report = mend(workshop, on_cuda("h = first(x)[torch.full((32,), 99, device='cuda')]"))
    assert (report.verdict, report.reason_code) == ("failed", "script_error")
    assert "index 99 is out of bounds" in report.reason
    assert (report.environment.device, report.substitutions) == ("cuda", [])
    repaired(workshop, on_cuda(FAULT))


def test_lightning_trains_on_the_gpu(workshop):
    source = script("""
        import lightning

        class Model(lightning.LightningModule):
            def __init__(self):
                super().__init__()
                self.first, self.second = first, second

            def training_step(self, pair, _):
                h = self.first(pair[0]).tanh()
                h *= 2
                return (self.second(h) - pair[1]).pow(2).mean()

            def configure_optimizers(self):
                return optimizer

        loader = torch.utils.data.DataLoader([batch() for _ in range(20)], batch_size=None)
        lightning.Trainer(accelerator="gpu", devices=2, precision="16-mixed", max_epochs=5).fit(Model(), loader)
    """)
    assert added_lines(repaired(workshop, source).patch) == ["h = h * 2"]


@pytest.mark.parametrize(
    ("before", "line", "rule"),
    [
        (
            "torch.set_default_tensor_type('torch.cuda.FloatTensor')\n"
            "loader = torch.utils.data.DataLoader(range(32), 32, shuffle=True)",
            "assert next(iter(loader)).tolist() != list(range(32))",
            "gpu-default-shuffle",
        ),
        ("", "rows = torch.arange(32).cuda()\ny = y + torch.zeros(32, 1)[rows].cuda()", "gpu-index"),
    ],
)
def test_an_edit_for_an_error_that_only_a_gpu_shows_runs_on_one(workshop, before, line, rule):
    source = on_cuda(f"{line}\nh = first(x).tanh()", before)
    assert mend(workshop, source, from_torch="2.6").reason_code == "script_error"
    report = mend(workshop, source, from_torch="1.4")
    assert (report.verdict, {edit.rule for edit in report.edits}) == ("verified", {rule}), report.reason
