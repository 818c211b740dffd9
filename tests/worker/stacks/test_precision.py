"""What a GPU brings with it, as far as a CPU can show it: half precision, a scaled loss, and noise in the kernels."""

from tests.scripts import added_lines, judge_edit, mend, script, training


def mixed(dtype):
    # The first steps overflow float16, so the scaler skips them.
    return script(f"""
        scaler = torch.amp.GradScaler("cpu", init_scale=2.0**20)
        for step in range(40):
            x, y = batch()
            with torch.autocast("cpu", torch.{dtype}):
                h = first(x).tanh()
                h += x.repeat(1, 4)
                loss = (second(h.sin()) - y).pow(2).mean()
            optimizer.zero_grad()
            scaler.scale(loss).backward()
            scaler.step(optimizer)
            scaler.update()
    """)


def test_a_scaled_loss_is_repaired_and_reported_at_its_true_size(workshop):
    report = mend(workshop, mixed("float16"))
    assert report.verdict == "verified", report.reason
    assert max(report.losses[0].values) < 100


def test_a_right_patch_that_moves_a_cast_is_verified_in_full_precision(workshop):
    """`h += x` stays in bfloat16, and `h + x` is float32."""
    report = judge_edit(workshop, mixed("bfloat16"), ("h += x", "h = h + x"))
    assert report.verdict == "verified", report.reason
    assert "autocast off" in report.checks[-1].detail


def test_an_error_as_small_as_the_rounding_is_not_excused(workshop):
    report = judge_edit(workshop, mixed("bfloat16"), ("h += x", "h = h + 0.02 * (h - h.detach()) + x"))
    assert report.verdict == "rejected", report.reason


def noisy(size):
    before = f"""
        import random
        first.weight.register_hook(lambda gradient: gradient * (1 + {size} * random.SystemRandom().uniform(-1, 1)))
    """
    return training("h = first(x).tanh()\nh *= 2", before=before, steps="range(40)")


def test_noise_of_the_size_of_a_kernels_does_not_build_up(workshop):
    report = mend(workshop, noisy(1e-5))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
    assert 0 < report.agreement[0].error < 1e-4


def test_larger_noise_never_gets_a_right_patch_rejected(workshop):
    assert judge_edit(workshop, noisy(0.3), ("h *= 2", "h = h * 2")).verdict == "unverified"
