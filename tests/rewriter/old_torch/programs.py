"""Turns a rule's example into a whole program, by giving values to the names that it leaves open."""

from __future__ import annotations

from pathlib import Path

from rewriter.rulekit.examples import USUAL_IMPORTS

RECORDED = Path(__file__).with_name("values.json")

_COMMON = """
def given(*shape):
    return torch.from_numpy(np.random.RandomState(sum(shape)).rand(*shape) - 0.4).float()
"""
_SQUARE = "a = given(3, 3).mm(given(3, 3).t()) + torch.eye(3)\nb = given(3, 2)"
_IMAGE = "x, size = given(1, 1, 2, 3), (3, 4)"
_WEIGHT = "w = torch.ones(1, requires_grad=True)\noptimizer = torch.optim.SGD([w], lr=1.0)"
_TRAINING = f"{_WEIGHT}\ndef train(epoch):\n    w.grad = torch.ones(1)\n    optimizer.step()"
_PLATEAU = "for _ in range(30):\n    plateau.step(1 / (1 + _))\nfor _ in range(12):\n    plateau.step(1)\n"
_RATE = "rate = optimizer.param_groups[0]['lr']"

# By rule: the code before its examples, and the code after them.
SURROUNDINGS: dict[str, tuple[str, str]] = {
    "attention-mask": (
        "x, attend = given(2, 1, 4), nn.MultiheadAttention(4, 1)\nattend.in_proj_weight.data.fill_(0.1)",
        "_ = None",
    ),
    "averaged-counters": ("teacher = nn.BatchNorm1d(2)", "mean, spread = None, teacher.running_var"),
    "backward-gradient-shape": ("w = given(2).requires_grad_()\nscore, one = w.sum(), torch.ones(1)", ""),
    "byte-mask": ("globals().update(x=given(2), mask=torch.ByteTensor([0, 1]))", ""),
    "color-jitter-draw": (
        "from PIL import Image\n"
        "left = right = picture = Image.fromarray((given(2, 2, 3).numpy() * 150 + 80).astype('uint8'))",
        "apart = np.array(left, float) - np.array(right, float)\n"
        # The random source has changed, so each factor is compared alone, from a range of one value.
        "def alone(at, factor):\n"
        "    ranges = [(factor, factor) if each == at else None for each in range(4)]\n"
        "    return np.array(transforms.ColorJitter.get_params(*ranges)(picture))\n"
        "adjusted = np.stack([alone(*each) for each in enumerate((1.2, 0.7, 1.5, 0.1))])",
    ),
    "conv-arguments": (
        "x, gate = given(1, 2, 2, 4), None",
        "if gate:\n    gate.weight.data.fill_(0.5), gate.bias.data.zero_()\n    y = gate(x)",
    ),
    "data-reshape": ("n, code = 2, given(2, 8)", "noise = torch.tensor(noise.shape) if 'noise' in dir() else 0"),
    "expanded-write": (f"{_WEIGHT}\nleaf = given(4, 3).requires_grad_()\njoint = leaf - 0.1", "slope = leaf.grad"),
    "functional-activations": ("x = given(3)", ""),
    "grid-corners": ("x, theta, size = given(1, 1, 3, 3), given(1, 2, 3), torch.Size((1, 1, 2, 2))", ""),
    "legacy-function": ("x = given(3).requires_grad_()", "y.sum().backward()"),
    "loss-reduction": (
        "x, y, criterion = given(2, 3), torch.tensor([2, 0]), torch.add",
        "each = criterion(x, x * 2)",
    ),
    "mask-subtraction": ("present = given(4) > 0", ""),
    "matrix-rank": (_SQUARE, ""),
    "missing-underscore": (
        "layer = nn.Linear(2, 2)\nw = given(3).requires_grad_()\nweights = [w]\n(w * 9).sum().backward()",
        "",
    ),
    "moved-imports": ("x = [1]", ""),
    "numpy-aliases": ("hits, a, b = np.array([1, 0]), np.ones(1), np.ones(1)", ""),
    "old-eigenvalues": (_SQUARE, "w = w.sort(0)[0]\nv = v.abs() if 'v' in dir() else 0"),
    "old-factorisations": (_SQUARE, ""),
    "old-fft": ("x, size = given(2, 3, 2), (2, 4)", ""),
    "old-solve": (_SQUARE, ""),
    "optimizer-wrapper": (_WEIGHT, ""),
    "packed-lengths": ("x, counts, device = given(3, 2, 1), torch.tensor([3, 1]), 'cpu'", "rows = packed.data"),
    "packed-pair": ("scores = given(3, 2, 1)", ""),
    "padding-mode": ("", "layer.weight.data.fill_(1), layer.bias.data.zero_()\ny = layer(given(1, 1, 4))"),
    "plateau-verbose-position": (_WEIGHT, _PLATEAU + _RATE),
    "random-arguments": ("seeds = np.arange(5, 7)", "drawn = np.array(few if 'few' in dir() else [random.random()])"),
    "ranking-loss-shapes": ("near, far, sign = given(2, 1), given(2, 1) * 3, torch.ones(1)", ""),
    "renamed-transforms": (
        "from PIL import Image\nresize = lambda picture: picture",
        "size = np.array(resize(Image.new('L', (8, 16))).size)",
    ),
    "scalar-first": (
        "mean, grad, scale, p, distance = given(2, 2), given(2, 2) * 2, given(2, 2) + 1, given(2, 2), given(2, 2)\n"
        "x, y, beta, rate = given(2, 3), given(2, 3) * 3, 0.9, 0.1",
        "",
    ),
    "scalar-operands": ("left, right, labels = given(2, 3), given(3, 2).t(), torch.tensor([2, 0])", ""),
    "scheduler-base-class": (f"{_WEIGHT}\nplan = torch.optim.lr_scheduler.StepLR(optimizer, 1)", "steps = int(steps)"),
    "scheduler-step-order": (_TRAINING, ""),
    "schedule-from-base": (_TRAINING, ""),
    "scheduler-verbose": (_WEIGHT, _PLATEAU + _RATE),
    "strided-view": ("x = given(2, 3).t().clone()", ""),
    "torch-range": ("y = given(4)", ""),
    "torch-six": ("x = 'name'", ""),
    "uniform-bounds": (
        "norm = nn.BatchNorm1d(9000)",
        "ends = torch.stack([norm.weight.min(), norm.weight.max()]).mul(50).round()",
    ),
    "upsample-functions": (_IMAGE, ""),
}


def program(rule: str, example: str) -> str:
    before, after = SURROUNDINGS.get(rule, ("", ""))
    return f"{USUAL_IMPORTS}{_COMMON}{before}\n{example}{after}\n"
