"""An edit is tried with the script's other options, and in its later phases."""

import pytest

from rewriter.rulekit import SourceFile
from rewriter.switches import near
from tests.scripts import added_lines, judge_edit, mend, script, training
from worker.engine import Workshop
from worker.limits import Limits
from worker.sandbox import Sandbox


def with_option(declaration):
    head = "import argparse\nparser = argparse.ArgumentParser()\n"
    return f"{head}parser.add_argument({declaration})\nargs = parser.parse_args()\n"


TUNED = with_option("'--tune', action='store_true'") + script("""
    encoder = nn.Linear(4, 16)
    centre = encoder(torch.ones(1, 4)).tanh()
    if args.tune:
        optimizer.add_param_group({"params": encoder.parameters()})
    for step in range(60):
        x, y = batch()
        if args.tune:
            centre = encoder(torch.ones(1, 4)).tanh()
        loss = (second(first(x).tanh() - centre) - y).pow(2).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
""")


def test_a_patch_that_breaks_another_option_is_not_verified(workshop):
    report = judge_edit(workshop, TUNED, ("- centre", "- centre.detach()"))
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")
    assert "not with `--tune`" in report.reason
    assert judge_edit(workshop, TUNED, (".tanh()\nif args", ".tanh().detach()\nif args")).verdict == "verified"


def test_a_cached_tensor_is_detached_where_it_is_made_if_other_code_makes_it_anew(workshop):
    report = mend(workshop, TUNED)
    assert report.verdict == "verified"
    assert added_lines(report.patch) == ["centre = encoder(torch.ones(1, 4)).tanh().detach()"]


def test_an_edit_that_starves_an_optional_weight_gives_way_to_another(workshop):
    source = with_option("'--gain', type=float, default=0.0") + script("""
        critic, gain = nn.Sequential(nn.Linear(1, 8), nn.Linear(8, 1)), torch.ones(1, requires_grad=True)
        critic_optimizer, gain_optimizer = torch.optim.SGD(critic.parameters(), 0.05), torch.optim.SGD([gain], 0.01)
        for step in range(60):
            x, y = batch()
            guess = second(first(x))
            loss = (guess - y).pow(2).mean() + 0.1 * critic(guess).pow(2).mean()
            if args.gain:
                loss = loss + args.gain * gain.pow(2).sum()
            critic_optimizer.zero_grad()
            (critic(y) - 1).pow(2).mean().backward()
            critic_optimizer.step()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            if args.gain:
                gain_optimizer.step()
    """)
    report = mend(workshop, source)
    assert (report.verdict, [edit.rule for edit in report.edits]) == ("verified", ["recompute"])


def test_a_hazard_under_another_option_is_named(workshop):
    forward = "h = first(x).tanh()\nif args.act == 'scale':\n    h *= 2\nelif args.act == 'shift':\n    h += 1"
    report = mend(workshop, with_option("'--act', default='scale'") + training(forward))
    assert report.verdict == "verified"
    assert any("A hazard remains with `--act shift`" in caveat for caveat in report.caveats)


@pytest.mark.parametrize("cell", ["GRU", "LSTM"])
def test_a_state_is_detached_in_the_form_of_either_cell(workshop, cell):
    before = "rnn, state = getattr(nn, args.cell)(4, 16), None\noptimizer.add_param_group({'params': rnn.parameters()})"
    source = with_option(f"'--cell', default='{cell}'") + training("h, state = rnn(x, state)", before=before)
    report = mend(workshop, source)
    assert report.verdict == "verified"
    assert "torch.is_tensor(state)" in report.patch


def test_a_state_that_a_late_step_clears_is_detached_only_while_it_is_there(workshop):
    before = "rnn, state = nn.GRU(4, 16), None\noptimizer.add_param_group({'params': rnn.parameters()})"
    forward = "h, state = rnn(x, state)\nif step % 5000 == 4999:\n    state = None"
    source = training(forward, before=before, steps="range(10_000)")
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == (
        "verified",
        ["if state is not None:", "state = state.detach()"],
    )
    given = judge_edit(workshop, source, ("optimizer.step()\n", "optimizer.step()\n    state = state.detach()\n"))
    assert given.verdict != "verified"
    assert "NoneType" in given.reason


@pytest.mark.parametrize(
    ("declaration", "code", "tried"),
    [
        ("'-n', '--n-steps', type=int, default=1", "for _ in range(args.n_steps): h = f(h)", [("--n-steps", "2")]),
        ("'--w', dest='weight', default=0.1", "h = h * 2 if args.weight else h", [("--w", "0")]),
        (
            "'--kind', default='a', choices=['a', 'b', 'c']",
            "if args.kind == 'a': h = 1",
            [("--kind", "b"), ("--kind", "c")],
        ),
        ("'--quiet', action='store_false'", "if args.quiet: print('done')", []),
        ("'path', default='a'", "if args.path == 'b': h = 1", []),
    ],
)
def test_only_options_with_a_stake_in_the_edit_are_tried(declaration, code, tried):
    file = SourceFile("train.py", f"{with_option(declaration)}{code}\n".encode())
    assert near([file], {"train.py": {1, 2, 3, 4, 5}}, {"h"}) == tried


def test_no_other_option_is_run_without_a_sandbox():
    with Workshop(Sandbox(Limits(lanes=1), sandboxed=False)) as bare:
        report = judge_edit(bare, TUNED, ("- centre", "- centre.detach()"))
    assert report.verdict == "verified"  # the patch that a sandbox shows to break `--tune`
    assert any("not tried with `--tune`" in caveat for caveat in report.caveats)


def test_a_graph_is_not_retained_where_it_would_leak_under_accumulation(workshop):
    source = with_option("'--every', type=int, default=1") + script("""
        critic = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
        critic_optimizer = torch.optim.SGD(critic.parameters(), 0.05)
        for step in range(60):
            x, y = batch()
            guess = second(first(x).tanh())
            critic_optimizer.zero_grad()
            ((critic(y) - 1).pow(2).mean() + critic(guess).pow(2).mean()).backward()
            critic_optimizer.step()
            if step % args.every == 0:
                optimizer.zero_grad()
            ((guess - y).pow(2).mean() + 0.1 * (critic(guess) - 1).pow(2).mean()).backward()
            if (step + 1) % args.every == 0:
                optimizer.step()
    """)
    report = mend(workshop, source)
    assert report.verdict == "verified"
    assert "critic(guess.detach())" in report.patch
    retained = judge_edit(workshop, source, ("backward()\n    critic_o", "backward(retain_graph=True)\n    critic_o"))
    assert "also trains" in retained.reason
