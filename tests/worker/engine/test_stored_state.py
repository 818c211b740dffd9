"""Graphs that are kept in buffers, and in the layers of a list."""

import textwrap

import pytest

from tests.scripts import added_lines, alternatives, judge_edit, mend, script, training


def rollouts(reading):
    return script(f"""
        head = nn.Linear(16, 3)
        optimizer.add_param_group({{"params": head.parameters()}})
        policy = lambda seen: torch.distributions.Categorical(logits=head(first(seen).tanh()))
        seen, taken, chances = torch.zeros(8, 32, 4), torch.zeros(8, 32, dtype=torch.long), torch.zeros(8, 32)
        for _ in range(30):
            for t in range(8):
                x, _ = batch()
                choice = policy(x)
                action = choice.sample()
                seen[t], taken[t] = x, action
                chances[t] = choice.log_prob(action)
            gain = (taken == seen[..., :3].argmax(-1)).float()
            gain -= gain.mean()
            for _ in range(4):
                ratio = (policy(seen).log_prob(taken) - {reading}).exp()
                loss = -torch.min(ratio * gain, ratio.clamp(0.8, 1.2) * gain).mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    """)


@pytest.mark.parametrize("reading", ["chances", "chances.reshape(-1)[torch.arange(256)].view(8, 32)"])
def test_old_chances_are_detached_as_they_go_into_their_buffer(workshop, reading):
    report = mend(workshop, rollouts(reading))
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["chances[t] = choice.log_prob(action).detach()"]


def test_detaching_that_buffer_only_after_the_step_is_rejected(workshop):
    step = "        optimizer.step()\n"
    assert (
        judge_edit(workshop, rollouts("chances"), (step, f"{step}        chances = chances.detach()\n")).verdict
        == "rejected"
    )


def leaky(batches="(batch() for _ in range(60))", extra=""):
    return script(f"""
        class Leaky(nn.Module):
            def __init__(self):
                super().__init__()
                self.level = 0.0

            def forward(self, x):
                self.level = 0.5 * self.level + x
                return self.level.tanh()

            {extra}

        model = nn.Sequential(first, *(Leaky() for _ in range(2)), second)
        for layer in model[1:3]:
            layer.train()
        inputs, targets = (torch.cat(each) for each in zip(*(batch() for _ in range(60))))
        for x, y in {batches}:
            loss = sum((model(x) - y).pow(2).mean() for _ in range(2))
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    """)


def for_each_layer(line):
    return ["for module in model.modules():", "if isinstance(module, Leaky):", line]


def test_the_states_of_layers_in_a_list_are_detached_in_a_loop(workshop):
    report = mend(workshop, leaky())
    assert (report.verdict, added_lines(report.patch)) == (
        "verified",
        for_each_layer("module.level = module.level.detach()"),
    )


def test_a_state_is_not_carried_unasked_into_a_batch_that_the_script_draws_itself(workshop):
    report = mend(workshop, leaky("((inputs[rows], targets[rows]) for rows in torch.randperm(1920).split(32))"))
    patches = alternatives(report)
    assert patches["rewind"] == for_each_layer("module.level = 0.0")


def test_a_reset_that_only_an_unused_function_calls_is_named(workshop):
    source = leaky(extra="def forget(self): self.level = 0.0") + "def forget_all():\n    model[1].forget()\n"
    assert "`forget` would clear it, and is never called" in mend(workshop, source).reason


def test_prototypes_that_are_averaged_after_their_updates_are_constants(workshop):
    source = script("""
        def one_round(centre):
            seen = []
            for _ in range(6):
                x, y = batch()
                h = first(x).tanh()
                loss = (second(h) - y).pow(2).mean()
                if centre is not None:
                    loss = loss + 0.1 * (h - centre).pow(2).mean()
                seen.append(h[0, :])
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
            return torch.stack(seen).mean(0)

        centre = None
        for _ in range(10):
            centre = one_round(centre)
    """)
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["seen.append(h.detach()[0, :])"]), report.reason


def test_a_cache_of_what_learned_weights_gave_is_bypassed(workshop):
    before = """
        phases, cache = nn.Parameter(torch.rand(16)), {}
        optimizer.add_param_group({"params": [phases]})

        def turned(count):
            if count in cache:
                return cache[count]
            angles = torch.ones(count, 1) * phases
            cache[count] = angles
            return angles
    """
    report = mend(workshop, training("h = first(x).tanh() * turned(32).cos()", before=before))
    assert report.verdict == "verified", report.reason
    assert "-        return cache[count]" in report.patch


def test_stored_values_that_weigh_a_ratio_are_constants_too(workshop):
    source = rollouts("chances")
    for old, new in (
        ("choice.log_prob(action)", "choice.log_prob(action).detach()\n        values[t] = second(first(x))[:, 0]"),
        ("for _ in range(30):", "values = torch.zeros(8, 32)\nfor _ in range(60):"),
        ("gain -= gain.mean()", "reward, gain = gain, gain - values"),
        ("range(4)", "range(1)"),
        ("* gain).mean()", "* gain).mean() + (second(first(seen))[..., 0] - reward).pow(2).mean()"),
    ):
        source = source.replace(old, new)
    report = mend(workshop, source)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["values[t] = second(first(x))[:, 0].detach()"]


CENTRED = training("h = first(x).tanh()\ncentre = 0.5 * centre + 0.5 * h.mean(0)\nh = h - centre", before="centre = 0")


def test_a_statistic_that_is_read_just_after_it_moves_is_the_authors_to_decide(workshop):
    report = mend(workshop, CENTRED)
    patches = alternatives(report)
    assert patches["constant"] == ["centre = (0.5 * centre + 0.5 * h.mean(0)).detach()"]
    assert patches["cut"] == ["centre = centre.detach()"]


@pytest.mark.parametrize(("choose", "verdict"), [("constant", "verified"), ("cut", "rejected")])
def test_a_given_patch_for_that_statistic_answers_to_the_choice(workshop, choose, verdict):
    assert judge_edit(workshop, CENTRED, ("h.mean(0)", "h.detach().mean(0)"), choose=choose).verdict == verdict


def test_no_constant_is_offered_where_one_of_two_buffers_has_to_learn(workshop):
    source = script("""
        now, later = torch.zeros(2, 32, 1), torch.zeros(2, 32, 1)
        for _ in range(60):
            x, y = batch()
            now[0] = second(first(x).tanh())
            later[0] = second(first(-x).tanh())
            loss = (now - 0.5 * later - y)[0].pow(2).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
    """)
    report = mend(workshop, source)
    assert report.reason_code == "choice_needed" and "If one is a target" in report.reason
    assert "constant" not in [each.choose for each in report.alternatives]


def test_a_cell_state_whose_gates_share_a_layer_is_a_recurrence(workshop):
    forward = """
        keep, new = (first(x) + back(h)).repeat(1, 2).chunk(2, 1)
        c = keep.sigmoid() * c + new.tanh()
        h = (keep + c).tanh()
    """
    report = mend(workshop, training(forward, before="back, h, c = nn.Linear(16, 16), torch.zeros(32, 16), 0"))
    assert (report.verdict, sorted(added_lines(report.patch))) == ("verified", ["c = c.detach()", "h = h.detach()"])


def test_a_dictionary_of_states_is_detached_as_a_whole(workshop):
    forward = "h = first(x).tanh()\nfor key in levels:\n    h = levels[key] = 0.1 * levels[key] + h"
    report = mend(workshop, training(forward, before="levels = dict.fromkeys('ab', 0)"))
    assert added_lines(report.patch) == ["levels.update({key: part.detach() for key, part in levels.items()})"]


def test_a_buffer_beside_the_training_whose_graph_grows_is_named(workshop):
    source = training("h = first(x).tanh()\nlog[step % 4] = h.mean()", before="log = torch.zeros(4)")
    assert any("`log` grows" in each for each in mend(workshop, source).caveats)


def test_an_advantage_in_an_actors_loss_is_not_left_to_train_the_critic_unasked(workshop):
    source = script("""
        critic = nn.Linear(4, 1)
        critic_optimizer = torch.optim.Adam(critic.parameters(), lr=0.02)
        for _ in range(100):
            x, y = batch()
            policy = torch.distributions.Normal(second(first(x).tanh()), 0.5)
            action = policy.sample()
            advantage = 3 - (action - y).abs() - critic(x)
            optimizer.zero_grad(), critic_optimizer.zero_grad()
            (-policy.log_prob(action) * advantage).mean().backward()
            advantage.pow(2).mean().backward()
            optimizer.step(), critic_optimizer.step()
    """)
    report = mend(workshop, source)
    patches = alternatives(report)
    assert "retain" in patches
    assert patches["cut"] == ["(-policy.log_prob(action) * advantage.detach()).mean().backward()"]


def test_a_cache_that_is_filled_once_loses_its_test(workshop):
    before = """
        gate, cached = nn.Parameter(torch.zeros(16)), None
        optimizer.add_param_group({"params": [gate]})
    """
    forward = "if cached is None:\n    share = gate.sigmoid()\n    cached = share / share.mean()\nh = first(x) * cached"
    patch = mend(workshop, training(forward, before=before)).patch
    assert "-    if cached is None:" in patch
    assert added_lines(patch) == ["share = gate.sigmoid()", "cached = share / share.mean()"]
    optional = f"{textwrap.dedent(before)}if len(str(gate)) == 1:\n    cached = torch.ones(16)"
    assert "-    if cached is None:" not in mend(workshop, training(forward, before=optional)).patch


def test_a_constant_mask_of_infinities_is_not_taken_for_state_that_moves(workshop):
    before = "first.register_buffer('mask', torch.full((64, 64), -torch.inf).triu(1))"
    report = mend(workshop, training("h = first(x).tanh()\nh *= 2", before=before))
    assert report.verdict == "verified", report.reason


def test_memory_that_was_never_written_is_not_compared(workshop):
    before = """
        import ctypes, os
        first.register_buffer("spare", torch.Tensor(256))
        ctypes.memmove(first.spare.data_ptr(), bytes([os.getpid() % 16 + 60]) * 1024, 1024)  # other leftovers
        first.register_buffer("scale", torch.empty(3).fill_(2))
    """
    source = training("h = first(x).tanh()\nh *= 2", before=before)
    assert mend(workshop, source).verdict == "verified"
    assert judge_edit(workshop, source, ("h *= 2", "h = h * 2"), ("fill_(2)", "fill_(3)")).verdict == "unverified"
