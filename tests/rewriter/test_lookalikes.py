"""Code that a rule could mistake for an old idiom, and mistakes that an edit would hide."""

import pytest

from rewriter.rulekit import SourceFile, left_alone
from rewriter.rulekit.applying import apply_rules
from rewriter.rules import all_rules

RANKS = (
    "margin_ranking_loss : All input tensors should have same dimension but got sizes: "
    "input1: torch.Size({}), input2: torch.Size({}), target: torch.Size({})"
)
RANKING = "F.margin_ranking_loss(a, b, sign)"
NO_FLOAT = "result type Float can't be cast to the desired output type Long"


def rules_applied(code, torch=None, raised=None):
    example = left_alone(code, torch=torch, facts={"raised": raised} if raised else None)
    file = SourceFile("train.py", example.complete(example.before))
    return [each.rule.id for each in apply_rules(file, example.context(file), all_rules())[1]]


@pytest.mark.parametrize(
    "code",
    [
        "up = nn.ConvTranspose2d(8, 4, 4, 2, 1, 0, 1, False)",
        "class Layer(Masked, nn.Conv2d):\n    def forward(self, x):\n        return self._conv_forward(x, w)",
        "class Layer(nn.Module):\n    def forward(self, x):\n        return self._conv_forward(x, w)",
        "packed.data.squeeze_(1)",
        "bundle.add_module('pkg.models', source)",
        "row = np.fromstring(line, **options)",
        "table.sort(cmp=by_age)",
        "if np.__version__ < '1.22':\n    cut = np.percentile(x, 9, interpolation='lower')",
    ],
)
def test_correct_code_is_not_edited(code):
    assert not rules_applied(code)


@pytest.mark.parametrize(
    "code",
    [
        "net.add_module('fc_1', nn.ReLU())\nnet.add_module('fc.1', nn.ReLU())",
        "net.add_module('fc.%d' % n, nn.ReLU())\nis_frozen = name.startswith('fc.0.')",
        "rows, sizes = nn.utils.rnn.pack_padded_sequence(x, counts, **options)",
    ],
)
def test_an_edit_that_could_change_the_model_is_not_made(code):
    assert not rules_applied(code)


@pytest.mark.parametrize(
    ("call", "error", "newer", "older"),
    [
        ("nn.GRU(4, 8, 2, True, True, True)", "dropout should be a number", None, (0, 3)),
        ("net.train('eval')", "training mode is expected to be boolean", None, (1, 4)),
        ("DataLoader(rows, drop_last='False')", "drop_last should be a boolean", None, (0, 3)),
        ("torch.cat(x)", "argument 'tensors' must be tuple of Tensors, not Tensor", (2, 1), (0, 3)),
        (RANKING, RANKS.format([8, 1], [8, 1], [8]), (2, 1), (1, 4)),
        (RANKING, RANKS.format([8, 1], [8], [1]), (0, 3), (1, 4)),
    ],
)
def test_a_likely_mistake_is_kept_only_for_a_torch_that_ran_it_so(call, error, newer, older):
    assert not rules_applied(f"y = {call}", newer, {call: error})
    assert rules_applied(f"y = {call}", older, {call: error})


def test_a_dotted_name_is_mended_where_a_run_shows_that_torch_refuses_it():
    call = "block.add_module('norm.1', norm)"
    assert rules_applied(call, raised={call: "KeyError: 'module name can\\'t contain \".\"'"})


@pytest.mark.parametrize("body", [" mean.mul_(0.9)", "\n    mean.mul_(0.9); count += 1"])
def test_an_average_that_shares_its_line_is_not_guarded(body):
    assert not rules_applied(f"for mean in net.state_dict().values():{body}", raised={"mean.mul_(0.9)": NO_FLOAT})


def test_a_dataset_that_may_be_the_files_own_keeps_its_names():
    code = "y = a.dataset.train_labels\nb.dataset.train_labels = noisy"
    raised = {"a.dataset.train_labels": "'CIFAR10' object has no attribute 'train_labels'"}
    assert rules_applied(code, raised=raised) == ["dataset-attributes"]
