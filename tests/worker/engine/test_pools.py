"""Past samples that are kept with their graphs, and drawn at random."""

from tests.scripts import added_lines, judge_edit, mend, script

POOL = script("""
    import random

    critic = nn.Sequential(nn.Linear(1, 8), nn.Tanh(), nn.Linear(8, 1))
    critic_optimizer = torch.optim.Adam(critic.parameters(), lr=0.003)
    history = []


    def exchange(sample):
        if len(history) < 6:
            history.append(sample)
        elif random.random() > 0.5:
            at = random.randrange(6)
            old = history[at]
            history[at] = sample
            return old
        return sample


    for step in range(80):
        x, y = batch()
        optimizer.zero_grad()
        critic_optimizer.zero_grad()
        guess = second(first(x))
        past = exchange(guess)
        (guess - y).pow(2).mean().backward(retain_graph=True)
        ((critic(y + 3) - 1).pow(2).mean() + critic(past).pow(2).mean()).backward()
        optimizer.step()
        critic_optimizer.step()
""")

ENCODED_AHEAD = script("""
    import random

    for epoch in range(20):
        batches = [batch() for _ in range(4)]
        pending = [(first(first(x)[:, :4]), y) for x, y in batches]
        while pending:
            features, y = pending.pop(random.randrange(len(pending)))
            optimizer.zero_grad()
            (second(features) - y).pow(2).mean().backward()
            (1e-4 * first.weight.pow(2).sum()).backward()
            optimizer.step()
""")


def test_what_goes_into_a_pool_is_detached(workshop):
    report = mend(workshop, POOL)
    assert report.verdict == "verified", report.reason
    assert added_lines(report.patch) == ["history.append(sample.detach())", "history[at] = sample.detach()"]


def test_a_pool_of_lists_is_detached_part_by_part(workshop):
    source = POOL.replace("history[at] = sample", "history[at] = [sample[0]]")
    report = mend(workshop, source.replace("past = exchange(guess)", "(past,) = exchange([guess])"))
    assert report.verdict == "verified", report.reason
    assert "history.append([each.detach() for each in sample])" in added_lines(report.patch)


def test_a_patch_that_detaches_the_fresh_samples_too_is_neither_verified_nor_rejected(workshop):
    report = judge_edit(workshop, POOL, ("exchange(guess)", "exchange(guess.detach())"))
    assert (report.verdict, report.reason_code) == ("unverified", "gradients_undecided")


def test_features_that_are_drawn_at_random_and_are_the_only_way_to_their_weights_are_not_cut(workshop):
    report = mend(workshop, ENCODED_AHEAD)
    assert [hazard.kind for hazard in report.hazards] == ["stale-graph"]
    assert "detach" not in report.patch
