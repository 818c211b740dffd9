"""Losses that show no trend in the usual run."""

from tests.scripts import mend, script, training

FAULT = "h = first(x).tanh()\nh *= 2"


def rate_after(step, rate):
    return f"optimizer.param_groups[0]['lr'] = {rate} if step > {step} else 0.0"


def test_a_loss_that_falls_only_after_a_long_warm_up_gets_a_longer_run(workshop):
    source = training(
        FAULT, before="optimizer.param_groups[0]['lr'] = 0.0", after=rate_after(1500, 0.02), steps="range(9999)"
    )
    assert mend(workshop, source).verdict == "verified"


def test_a_longer_run_does_not_excuse_a_loss_that_never_falls(workshop):
    report = mend(workshop, training(FAULT, before="optimizer.param_groups[0]['lr'] = 0.0", steps="range(9999)"))
    assert (report.verdict, report.reason_code) == ("unverified", "loss_undecided")


def game(player):
    """The player's targets are new noise in each round, so it has nothing to learn from one batch for the next."""
    return script(f"""
        player = nn.Linear(4, 1)
        nn.init.zeros_(player.weight), nn.init.zeros_(player.bias)
        rival = torch.optim.Adam(player.parameters(), {player})
        for step in range(100):
            x, y = batch()
            optimizer.zero_grad()
            (second(first(x).tanh()) - y).pow(2).mean().backward()
            optimizer.step()
            rival.zero_grad()
            (player(x) - torch.randn(32, 1)).pow(2).mean().backward()
            rival.step()
    """)


def test_a_player_that_starts_at_its_best_passes_on_one_batch(workshop):
    report = mend(workshop, game("lr=0.002"))
    assert report.verdict == "clean"
    assert "on one repeated batch" in next(each.detail for each in report.checks if each.name == "losses")


def test_a_player_that_climbs_does_not_pass_on_one_batch(workshop):
    assert mend(workshop, game("lr=0.002, maximize=True")).reason_code == "loss_undecided"


def test_a_script_that_ends_too_soon_is_told_to_train_for_longer(workshop):
    reason = mend(workshop, training(FAULT, steps="range(5)")).reason
    assert "trains for longer" in reason and "GRADMEND_RUN_UPDATES" not in reason
