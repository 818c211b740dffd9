"""Faults in branches that wait for a later step than any run reaches."""

import pytest

from tests.scripts import added_lines, judge_edit, mend, script, training
from tests.worker.stand_ins.repos import classifier

FOR_EVER = "range(10**6)"
FAULT = "h *= 2"
REPAIR = ["h = h * 2"]


def with_late_branch(branch):
    return training(f"h = first(x).tanh()\n{branch}", before="warm_up = 50_000", steps=FOR_EVER)


LATE_GAN = script("""
    critic = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    critic_optimizer = torch.optim.Adam(critic.parameters(), lr=0.01)
    judged = nn.functional.softplus
    for epoch in range(1000):
        for _ in range(30):
            x, y = batch()
            fake = second(first(x).tanh())
            loss = (fake - y).pow(2).mean()
            if epoch >= 500:
                score = critic(fake)
                critic_loss = judged(critic(fake.detach())).mean() + judged(-critic(y + 1)).mean()
                critic_optimizer.zero_grad()
                critic_loss.backward()
                critic_optimizer.step()
                loss = loss + 0.1 * judged(-score).mean()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
""")


@pytest.mark.parametrize(
    "branch",
    [
        f"if step >= warm_up:\n    {FAULT}",
        f"if warm_up > step + 1:\n    h = h + 0\nelse:\n    {FAULT}",
        f"is_warm = step > warm_up\nif is_warm and len(x):\n    {FAULT}",
        f"if step % 9000 == 8999:\n    {FAULT}",
    ],
)
def test_a_late_fault_is_repaired(workshop, branch):
    report = mend(workshop, with_late_branch(branch))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason
    assert any("as it would be at a later step" in each for each in report.substitutions)
    assert any("entered early" in each for each in report.caveats)


def test_a_late_fault_is_found_among_many_comparisons_that_hold_no_count(workshop):
    idle = "".join(f"if depth > {bound}:\n    h = h + {bound}\n" for bound in range(2, 7))
    report = mend(workshop, with_late_branch(f"depth = 1\n{idle}if step >= warm_up:\n    {FAULT}"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason


def test_a_phase_after_continue_is_entered(workshop):
    after = "if step < 50_000:\n    continue\ng = first(x).tanh()\ng *= 2\ng.mean().backward()"
    report = mend(workshop, training(after=after, steps=FOR_EVER))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["g = g * 2"]), report.reason


def test_an_adversarial_phase_is_repaired_and_its_detach_rejected(workshop):
    report = mend(workshop, LATE_GAN)
    assert (report.verdict, report.hazards[0].kind) == ("verified", "step-order"), report.reason
    assert judge_edit(workshop, LATE_GAN, ("judged(-score)", "judged(-score.detach())")).verdict == "rejected"


@pytest.mark.parametrize(
    ("edit", "verdict"),
    [
        ((FAULT, "h = h * 2"), "verified"),
        ((FAULT, "h = h * 3"), "rejected"),
        ((FAULT, f"{FAULT}  # as it was"), "rejected"),
        ((f"    if step >= warm_up:\n        {FAULT}\n", ""), "rejected"),
        ((f"warm_up:\n        {FAULT}", "10**9:\n        h = h * 2"), "unverified"),
    ],
)
def test_a_given_patch_is_judged_in_the_late_branch(workshop, edit, verdict):
    assert judge_edit(workshop, with_late_branch(f"if step >= warm_up:\n    {FAULT}"), edit).verdict == verdict


def test_a_given_edit_in_a_healthy_late_branch_is_compared(workshop):
    source = with_late_branch("if step >= warm_up:\n    h = h.relu()")
    assert judge_edit(workshop, source, ("h.relu()", "h.relu().detach()")).verdict == "rejected"


def test_a_late_error_of_an_old_api_is_mended(workshop):
    report = mend(workshop, training(after="if step > 50_000:\n    shown = str(loss.data[0])", steps=FOR_EVER))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["shown = str(loss.item())"]), report.reason


def test_a_late_error_that_haste_cannot_cause_is_not_verified(workshop):
    after = "if step % 9000 == 8999:\n    torch.never_there(x)"
    report = mend(workshop, training(f"h = first(x).tanh()\n{FAULT}", after=after, steps=FOR_EVER))
    assert (report.verdict, report.reason_code) == ("unverified", "script_error")
    assert "never_there" in report.reason
    assert added_lines(report.candidate) == REPAIR


def test_a_late_error_that_haste_may_cause_is_a_caveat(workshop):
    after = "seen.append(step)\nif step > 50_000:\n    seen.pop(-50_000)"
    report = mend(workshop, training(before="seen = []", after=after, steps=FOR_EVER))
    assert report.verdict == "clean", report.reason
    assert any("Entered early, one stops with IndexError" in caveat for caveat in report.caveats)


@pytest.mark.parametrize(
    "branch",
    [
        "for depth in range(3):\n    if depth > 7:\n        h.mul_(2)",
        "width = x.shape[1]\nif width > 7:\n    h.mul_(2)",
        "if step >= warm_up:\n    h.mul_(2)\n    break",
        "if step >= warm_up:\n    h = h.relu()",
    ],
)
def test_a_branch_that_never_comes_or_holds_no_fault_changes_nothing(workshop, branch):
    report = mend(workshop, with_late_branch(branch))
    assert (report.verdict, report.substitutions) == ("clean", []), report.reason


LEFT_OVER = script("""
    batch_size = 24
    effective_batch_size = 128
    taken = 0
    for step in range(400):
        x, y = (each[:batch_size] for each in batch())
        losses = (second(first(x).tanh()) - y).pow(2) / effective_batch_size
        needed, rest = losses[: effective_batch_size - taken], losses[effective_batch_size - taken :]
        needed.sum().backward(retain_graph=len(rest) > 0)
        taken += len(needed)
        if taken == effective_batch_size:
            optimizer.step()
            optimizer.zero_grad()
            taken = len(rest)
        if len(rest) > 0:
            rest.sum().backward()
""")
CAPPED = {"gradmend.toml": "[budget]\nbatch-size = 4"}


def test_a_fault_that_one_cap_on_two_batch_sizes_hides_is_found(workshop):
    report = mend(workshop, {"train.py": LEFT_OVER, **CAPPED})
    assert report.hazards and report.verdict != "clean"


@pytest.mark.parametrize("test", ["len(rest) > 0", "taken == surplus > 0"])
def test_a_hidden_backward_pass_that_cannot_be_tried_leaves_the_verdict_open(workshop, test):
    source = LEFT_OVER.replace("taken = 0", "taken = 0\nassert effective_batch_size != 9")
    source = source.replace("if len(rest) > 0", f"surplus = len(rest)\n    if {test}")
    report = mend(workshop, {"train.py": source, **CAPPED})
    assert report.verdict == "unverified" and "24 and 128 were lowered alike" in report.reason


def test_losses_that_wait_in_a_queue_past_an_update_are_found_under_one_cap(workshop):
    source = script("""
        batch_size = 20
        virtual_batch_size = 50
        queue = []
        for step in range(400):
            x, y = (each[:batch_size] for each in batch())
            queue += (second(first(x).tanh()) - y).pow(2).unbind()
            while len(queue) >= virtual_batch_size:
                torch.stack([queue.pop(0) for _ in range(virtual_batch_size)]).mean().backward(retain_graph=True)
                optimizer.step()
                optimizer.zero_grad()
    """)
    report = mend(workshop, {"train.py": source, **CAPPED})
    assert report.hazards and report.verdict != "clean"


def in_phases(fault=FAULT, first="for step in range(10**6):\n    update(plain)"):
    return script(f"""
def plain(h):
    return h

def update(change):
    x, y = batch()
    optimizer.zero_grad()
    (second(change(first(x).tanh())) - y).pow(2).mean().backward()
    optimizer.step()

def fine_tune():
    for step in range(10**6):
        x, y = batch()
        h = first(x).tanh()
        {fault}
        optimizer.zero_grad()
        (second(h) - y).pow(2).mean().backward()
        optimizer.step()

{first}
fine_tune()
""")


@pytest.mark.parametrize(
    "first",
    [
        "for epoch in range(1000):\n    for step in range(1000):\n        update(plain)",
        "done = 0\nwhile done < 10**6:\n    update(plain)\n    done += 1\nfor step in range(10**6):\n    update(plain)",
    ],
)
def test_a_fault_in_a_later_phase_is_repaired(workshop, first):
    report = mend(workshop, in_phases(first=first))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason
    assert any("to reach a later phase" in each for each in report.substitutions)


def test_a_phase_between_is_cut_short_though_the_last_calls_its_function(workshop):
    source = script(f"""
def train_the_critic():
    for step in range(10**6):
        optimizer.zero_grad()
        second(first(batch()[0])).pow(2).mean().backward()
        optimizer.step()

for step in range(10**6):
    x, y = batch()
    optimizer.zero_grad()
    (second(first(x)) - y).pow(2).mean().backward()
    optimizer.step()
train_the_critic()
for round in range(100):
    x, y = batch()
    h = first(x).tanh()
    {FAULT}
    optimizer.zero_grad()
    (second(h) - y).pow(2).mean().backward()
    optimizer.step()
    if round % 50 == 49:
        train_the_critic()
""")
    assert added_lines(mend(workshop, source).patch) == REPAIR


def test_an_old_idiom_in_a_later_phase_is_mended(workshop):
    report = mend(workshop, in_phases("h.masked_select(torch.ones(1).type(torch.ByteTensor))"))
    assert report.verdict == "verified" and ".bool()" in report.patch, report.reason


def test_a_healthy_later_phase_changes_nothing(workshop):
    report = mend(workshop, in_phases("h = h * 2"))
    assert (report.verdict, report.substitutions) == ("clean", []), report.reason


def test_a_script_whose_later_phase_cannot_be_entered_is_not_called_clean(workshop):
    report = mend(workshop, in_phases(first="for step in range(10**6):\n    update(plain)\nassert step > 10**5"))
    assert report.verdict == "unverified" and "A later phase of training" in report.reason


@pytest.mark.parametrize(("edit", "verdict"), [("h = h * 2", "verified"), ("h = h.detach() * 2", "rejected")])
def test_a_given_edit_in_a_later_phase_is_judged_there(workshop, edit, verdict):
    report = judge_edit(workshop, in_phases(), (FAULT, edit))
    assert report.verdict == verdict, report.reason


def trained_twice(again, fault=FAULT):
    return script(f"""
def train(is_fine_tuning, learns=True):
    for step in range(10**6):
        x, y = batch()
        h = first(x).tanh()
        if is_fine_tuning:
            {fault}
        if not learns:
            return
        optimizer.zero_grad()
        (second(h) - y).pow(2).mean().backward()
        optimizer.step()

train(False)
{again}
""")


@pytest.mark.parametrize("again", ["train(True)", "train(False)\nfor round in range(9):\n    best = train(True)"])
def test_a_fault_in_a_phase_that_calls_the_same_function_again_is_repaired(workshop, again):
    report = mend(workshop, trained_twice(again))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason


def test_a_wrong_edit_for_such_a_phase_is_rejected(workshop):
    assert judge_edit(workshop, trained_twice("train(True)"), (FAULT, "h = h.detach() * 2")).verdict == "rejected"


def test_a_call_that_only_evaluates_is_no_phase(workshop):
    report = mend(workshop, trained_twice("train(True, learns=False)\n1 / 0"))
    assert (report.verdict, report.substitutions) == ("clean", []), report.reason


WITH_A_LAST_TEST = (
    training(f"h = first(x).tanh()\n{FAULT}", steps=FOR_EVER)
    + """\
torch.save(first, "best.pt")
print(torch.load("best.pt")(x).mean())
"""
)


def test_an_old_call_after_the_training_is_mended(workshop):
    report = mend(workshop, WITH_A_LAST_TEST)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == [*REPAIR, 'print(torch.load("best.pt", weights_only=False)(x).mean())']


def test_a_patch_that_leaves_an_old_call_after_the_training_is_unverified(workshop):
    report = judge_edit(workshop, WITH_A_LAST_TEST, (FAULT, REPAIR[0]))
    assert report.verdict == "unverified" and "Weights only" in report.reason, report.reason


def test_an_error_that_ending_early_may_cause_is_ignored(workshop):
    assert mend(workshop, training(steps=FOR_EVER) + "assert int(step) > 1000\n").verdict == "clean"


def test_a_generator_that_a_cut_loop_left_serves_the_last_test_anew(workshop):
    steps = "def steps(count):\n    while count:\n        yield (count := count - 1)\n"
    source = training(before=steps, steps="steps(10**6)") + "1 / sum(steps(5))\n"
    report = mend(workshop, source + "torch.save(first, 'best.pt')\ntorch.load('best.pt')\n")
    assert added_lines(report.patch) == ["torch.load('best.pt', weights_only=False)"], report.reason


def test_a_long_evaluation_does_not_hide_what_follows_it(workshop):
    source = training(steps=FOR_EVER) + "import time\nfor sample in range(10**4):\n    time.sleep(0.1)\n"
    report = mend(workshop, source + "torch.save(first, 'best.pt')\ntorch.load('best.pt')\n")
    assert added_lines(report.patch) == ["torch.load('best.pt', weights_only=False)"], report.reason


@pytest.mark.parametrize("test", ["step == warm_up", "step + 1 in (80_000, 90_000)"])
def test_weights_that_thaw_at_one_late_step(workshop, test):
    forward = f"if {test}:\n    first.requires_grad_(True)\nh = first(x).tanh()\n{FAULT}"
    source = training(forward, before="warm_up = 50_000\nfirst.requires_grad_(False)", steps=FOR_EVER)
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason


def test_a_fault_in_a_second_training_with_its_own_optimizer(workshop):
    again = training(f"h = first(x).tanh()\n{FAULT}").partition("from torch import nn\n")[2]
    report = mend(workshop, training() + again)
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason
    assert judge_edit(workshop, training() + again, (FAULT, "h = h.detach() * 2")).verdict == "rejected"


@pytest.mark.parametrize("epochs", ["epoch", "(epoch // 2)"])
def test_a_fault_behind_a_rate_that_grows_with_the_epochs_is_repaired(workshop, epochs):
    source = script(f"""
        def thinned(h, rate):
            if rate > 0.0:
                h.div_(1 - rate)
            return h

        inputs = torch.randn(16_000, 4)
        loader = torch.utils.data.DataLoader(inputs, 32, shuffle=True)
        for epoch in range(600):
            for x in loader:
                loss = (second(thinned(first(x).tanh(), 0.2 * {epochs} / 600)) - x[:, :1]).pow(2).mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
    """)
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h.div(1 - rate)"]), report.reason


def test_a_late_fault_is_found_though_made_up_data_lets_the_script_end_first(workshop):
    data = 'x, y = np.load("x.npy"), np.load("labels.npy")\nloader = DataLoader(list(zip(x, y)), 4, shuffle=True)'
    source = classifier(data, 16, setup="step = 0", batch="step += 1")
    report = mend(workshop, source.replace(FAULT, f"if step % 9000 == 0:\n            {FAULT}"))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason


def test_a_periodic_branch_also_runs_without_a_rarer_one_that_would_undo_it(workshop):
    after = """
        if (step + 1) % 9000 == 0:
            first.eval()
        if (step + 1) % save_every == 0:
            first.train()
    """
    forward = f"h = first(x).tanh()\nif not first.training:\n    {FAULT}"
    report = mend(workshop, training(forward, "save_every = 18_000", after, FOR_EVER))
    assert (report.verdict, added_lines(report.patch)) == ("verified", REPAIR), report.reason


@pytest.mark.parametrize(("neighbours", "verdict"), [(11, "verified"), (99, "unverified")])
def test_a_late_branch_that_trains_has_to_run_and_may_need_a_larger_batch(workshop, neighbours, verdict):
    after = f"""
        if step > 50_000:
            near = first(x[x[:, 0].topk({neighbours}).indices]).tanh()
            near *= 2
            (0.01 * near.mean()).backward()
    """
    forward = f"time.sleep(batch_size == 32)\nh = first(x).tanh()\n{FAULT}"
    source = training(forward, before="import time\nbatch_size = 32", after=after, steps=FOR_EVER)
    report = mend(workshop, source.replace("randn(32,", "randn(batch_size,"))
    assert any("from 32 to 8" in each or "from 32 to 16" in each for each in report.substitutions)
    assert report.verdict == verdict, report.reason
    assert "near = near * 2" in report.patch or "Entered early, it stops with RuntimeError" in report.reason
