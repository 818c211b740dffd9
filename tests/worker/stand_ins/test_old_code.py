"""Legacy rules that need a fact from the run, and adapters for other libraries."""

import textwrap

import pytest

from tests.scripts import added_lines, judge_edit, mend, script, training
from tests.worker.stand_ins.repos import REPAIR, assert_repaired, classifier, with_own_data


def test_a_sibling_import_and_a_norm_of_the_wrong_rank_are_mended(workshop):
    files = {
        "train.py": with_own_data("from nets import norm", batch="x = norm(x)"),
        "nets/__init__.py": "from layers import norm\n",
        "nets/layers.py": "from torch import nn\nnorm = nn.BatchNorm2d(4)\n",
    }
    report = mend(workshop, files)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["from .layers import norm", "norm = nn.BatchNorm1d(4)", *REPAIR]


def test_an_instance_norm_of_one_pixel_gives_its_bias_again(workshop):
    batch = "assert norm(x[..., None, None]).abs().max() < 1e-3"
    report = mend(workshop, with_own_data("norm = nn.InstanceNorm2d(4, affine=True)", batch=batch))
    assert report.verdict == "verified", report.reason
    assert "norm = UncheckedInstanceNorm2d(4, affine=True)" in added_lines(report.patch)


def test_an_error_that_waits_for_a_late_step_is_mended_or_named(workshop):
    after = """
        if step % 5000 == 4999:
            print(error.data[0])
        if step and not step % period:
            print(undefined)
    """
    before = "from torch.autograd import Variable\nperiod, error = 9000, Variable(torch.tensor(1.0))"
    source = training(before=before, after=after, steps="range(10**6)")
    given = judge_edit(workshop, source, ("period, error", "period, error "))
    assert (given.verdict, given.reason_code) == ("unverified", "script_error")
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["print(error.item())"])
    assert any("Entered early, one stops with NameError" in caveat for caveat in report.caveats)


def test_a_count_that_is_divided_in_place_at_a_late_step_becomes_a_fraction(workshop):
    after = """
        if step % 5000 == 4999:
            right = 0
            right += second(h).gt(0).eq(y > 0).sum()
            right /= len(y)
    """
    source = training(before="from torch.autograd import Variable", after=after, steps="range(10**6)")
    report = mend(workshop, source.replace("x, y = batch()", "x, y = batch()\n    y = Variable(y)"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["right = right / len(y)"])


def test_an_optimizer_that_is_built_again_at_each_step_counts_as_one(workshop):
    rebuilding = "optimizer = torch.optim.Adam([*first.parameters(), *second.parameters()], lr=0.003)"
    assert_repaired(mend(workshop, with_own_data(batch=rebuilding)))
    edits = ("h *= 2", "h = h * 2"), ("optimizer.zero_grad()", f"{rebuilding}; optimizer.zero_grad()")
    assert judge_edit(workshop, with_own_data(), *edits).verdict == "rejected"


def test_a_scripts_own_gym_wrappers_keep_the_old_form_and_no_edit_is_made_for_the_new_one(workshop):
    setup = """
        import gym

        class Doubled(gym.ObservationWrapper):
            def _observation(self, state):
                return np.tile(state, 2)

        env = gym.make("Pendulum-v1")
        np.array(env.reset())
        assert len({(env.action_space.np_random.seed(3), env.action_space.sample().item()) for _ in range(2)}) == 1
        env = Doubled(gym.wrappers.Monitor(env, "videos"))
        state, reward, done, _ = env.step([0.0])
        assert env.reset().shape == state.shape == env.step(np.float32(0))[0].shape == (6,)
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "Gym's interface")


def test_a_task_of_the_old_mujoco_runs_on_the_new(workshop):
    setup = 'import gym\nassert gym.make("InvertedPendulum-v2").reset().shape == (4,)'
    assert_repaired(mend(workshop, with_own_data(setup)), "An adapter gave it InvertedPendulum-v")


def test_an_atari_game_has_its_old_name_and_form(workshop):
    setup = """
        import gym

        env = gym.make("PongDeterministic-v4")
        assert env.reset().shape == env.observation_space.shape and env.spec.tags
        *_, details = env.step(env.unwrapped.np_random.randint(env.action_space.n))
        assert details["ale.lives"] == env.unwrapped.ale.lives() and env.unwrapped.ale.getEpisodeFrameNumber() == 4
        env.step(np.array([[1]]))
    """
    assert_repaired(mend(workshop, with_own_data(setup)), "PongDeterministic-v4")


@pytest.mark.parametrize("game", ["CartPole-v1", "FrozenLake-v1"])
def test_a_tensor_that_a_simulator_refuses_as_an_action_becomes_a_number(workshop, game):
    before = f"import gymnasium\nenv = gymnasium.make({game!r}, disable_env_checker=True)\n"
    body = "h = first(x).tanh()\nenv.reset()\nenv.step(h[:, :2].argmax(1)[0])"
    report = mend(workshop, training(body, before))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["env.step(int(h[:, :2].argmax(1)[0]))"]


def with_a_workers_copy(update):
    start = script("""
        import copy

        shared = nn.Sequential(first, nn.Tanh(), second)
        local = copy.deepcopy(shared)
        for step in range(100):
            x, y = batch()
            local.load_state_dict(shared.state_dict())
    """)
    return start + textwrap.indent(textwrap.dedent(update).lstrip("\n"), "    ")


@pytest.mark.parametrize("cleared", ["optimizer", "local"])
def test_a_gradient_that_two_models_share_is_cleared_in_both_as_it_was(workshop, cleared):
    source = with_a_workers_copy(f"""
        {cleared}.zero_grad()
        (local(x) - y).pow(2).mean().backward()
        for own, common in zip(local.parameters(), shared.parameters()):
            if common.grad is None:
                common._grad = own.grad
        optimizer.step()
    """)
    report = mend(workshop, source)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [f"{cleared}.zero_grad(set_to_none=False)"]


def test_the_optimizer_that_a_worker_hands_its_gradients_to_is_no_rival(workshop):
    source = with_a_workers_copy("""
        local.zero_grad()
        ((local(x) - y).pow(2).mean() + 10 * torch.randn(())).backward()
        nn.utils.clip_grad_norm_(local.parameters(), 40)
        for own, common in zip(local.parameters(), shared.parameters()):
            common.grad = own.grad
        optimizer.step()
    """)
    assert mend(workshop, source).verdict == "clean"
    assert mend(workshop, source.replace("lr=0.02", "lr=0.02, maximize=True")).reason_code == "loss_undecided"


def test_a_gradient_that_is_handed_over_for_one_update_is_left_alone(workshop):
    source = with_a_workers_copy("""
        (local(x) - y).pow(2).mean().backward()
        for own, common in zip(local.parameters(), shared.parameters()):
            common._grad = own.grad
        local.zero_grad()
        optimizer.step()
    """)
    report = mend(workshop, source)
    assert report.verdict == "clean", report.reason


def test_a_schedule_that_steps_first_and_cannot_move_is_mended_in_place(workshop):
    before = """
        plans = [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)]

        def begin():
            for plan in plans:
                plan.step()
    """
    report = mend(workshop, training("begin()\nh = first(x).tanh()", before), from_torch="1.0")
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["plan.step(epoch=plan.last_epoch + (plan._step_count > 1))"]


def test_a_division_of_both_kinds_that_only_feeds_the_log_is_a_caveat(workshop):
    before = """
        def mean(total, count):
            return total / count

        def share(total, count):
            return total / count
    """
    after = "mean(7, 2), mean(loss.item(), 2), share(torch.tensor([7, 9]), 2), share(loss.detach(), 2)"
    source = "#!/usr/bin/env python2\n" + training("h = first(x).tanh()\nh *= 2", before, after)
    report = mend(workshop, source, from_torch="1.0")
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason
    assert sum("divides both" in caveat and "same either way" in caveat for caveat in report.caveats) == 2


def test_one_draw_of_colour_jitter_still_serves_both_images_of_a_pair(workshop):
    setup = """
        from torchvision import transforms
        image = torch.rand(3, 4, 4)
        jitter = transforms.ColorJitter.get_params(0.5, (0.5, 1.5), None, 0.1)
        assert torch.equal(jitter(image), jitter(image)) and not torch.equal(jitter(image), image)
    """
    report = mend(workshop, with_own_data(setup))
    assert report.verdict == "verified", report.reason
    assert "jitter = drawn_color_jitter(0.5, (0.5, 1.5), None, 0.1)" in added_lines(report.patch)


def test_booleans_serve_as_classes(workshop):
    report = mend(workshop, with_own_data(batch="y = y > 0"))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [*REPAIR, "loss = nn.functional.cross_entropy(second(h), y.long())"]


def test_a_python_2_name_is_left_where_it_is_the_projects_own_method(workshop):
    setup = """
        from words import Alphabet
        pairs = [*Alphabet().iteritems()]
        pairs += {}.iteritems()
        if not pairs:
            Alphabet().iteritems()
    """
    words = "class Alphabet:\n    def iteritems(self):\n        return [('a', 0)]\n"
    report = mend(workshop, {"train.py": with_own_data(setup), "words.py": words})
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["pairs += {}.items()", *REPAIR])


def test_three_equal_means_from_another_module_are_cut_to_one_for_grey_images(workshop):
    data = """
        import settings
        from torchvision import datasets, transforms as T

        scaled = T.Compose([T.Resize(4), T.ToTensor(), T.Normalize(settings.middle, std=settings.spread)])
        loader = DataLoader(datasets.MNIST(".", transform=scaled), 4, shuffle=True)
    """
    files = {"train.py": classifier(data, 16, classes=10), "settings.py": "middle = spread = (0.5,) * 3\n"}
    report = mend(workshop, files)
    assert report.verdict == "verified", report.reason
    assert "T.Normalize(settings.middle[:1], std=settings.spread[:1])" in report.patch
    report = mend(workshop, files | {"settings.py": "middle = spread = (0.4, 0.5, 0.6)\n"})
    assert report.verdict == "failed" and "broadcast shape" in report.reason


def test_a_change_within_python_3_is_no_sign_of_python_2(workshop):
    setup = """
        import re
        words = [each.strip() for each in re.split(r"(\\W+)?", "Where is Mary?")]
        share = len(words) / 4
    """
    report = mend(workshop, with_own_data(setup, batch="x = x * share"))
    assert report.verdict == "verified", report.reason
    assert r'(\W+)"' in report.patch and "//" not in report.patch


def test_a_removed_transform_that_a_setting_names_is_translated_at_its_lookup(workshop):
    setup = """
        from torchvision import transforms

        name = open("transform.txt").read()
        assert isinstance(getattr(transforms, name)(8), transforms.Resize)
    """
    report = mend(workshop, {"train.py": with_own_data(setup), "transform.txt": "Scale"})
    assert report.verdict == "verified", report.reason
    assert ".get(name, name))(8)" in report.patch


def test_weight_dropout_outlasts_an_evaluation(workshop):
    before = """
        raw = first.weight
        del first._parameters["weight"]

        def dropped(x, training):
            weight = nn.functional.dropout(raw, 0.1, training)
            setattr(first, "weight", weight)
            return first(x)
    """
    report = mend(workshop, training("h = dropped(x, step % 10 != 9).tanh()", before=before))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["weight = nn.functional.dropout(raw, 0.1, training).clone()"]


def test_the_reason_gives_a_rules_advice_where_it_has_no_edit(workshop):
    report = mend(workshop, with_own_data("from torch.utils.serialization import load_lua\nload_lua('vgg.t7')"))
    assert report.verdict != "verified" and "Convert the file once" in report.reason, report.reason


def test_layers_of_the_projects_own_take_the_hints_of_torchs_stacks(workshop):
    setup = """
        class Reader(nn.Module):
            def __init__(self):
                super().__init__()
                self.self_attn = nn.MultiheadAttention(4, 1)

            def forward(self, src, src_mask=None, src_key_padding_mask=None):
                return src

        class Writer(Reader):
            def forward(
                self, tgt, memory, tgt_mask=None, memory_mask=None,
                tgt_key_padding_mask=None, memory_key_padding_mask=None,  # unused
            ):
                return tgt

        encoder, decoder = nn.TransformerEncoder(Reader(), 1), nn.TransformerDecoder(Writer(), 1)
    """
    report = mend(workshop, with_own_data(setup, batch="x = decoder(x, encoder(x))"))
    assert report.verdict == "verified", report.reason
    assert "src_key_padding_mask=None, is_causal=False):" in report.patch
    assert "mask=None, tgt_is_causal=False, memory_is_causal=False,  # unused" in report.patch
