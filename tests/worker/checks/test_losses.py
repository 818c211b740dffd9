from types import SimpleNamespace

import numpy as np

from worker.checks.losses import (
    Objective,
    _goes_downhill,
    descends,
    described_fall,
    ends_below,
    falls,
    leads_downhill,
    stays_below,
)


def test_noise_rarely_passes_for_a_falling_loss():
    rng = np.random.default_rng(0)
    series = [rng.standard_t(3, rng.integers(12, 500)) + 5 for _ in range(2000)]
    assert sum(falls(list(values)) for values in series) <= 10


def test_noise_rarely_passes_against_a_control():
    rng = np.random.default_rng(1)
    pairs = [rng.normal(5, 1, (2, rng.integers(12, 500))) for _ in range(2000)]
    assert sum(stays_below(list(a), list(b)) for a, b in pairs) <= 10


def test_a_noisy_fall_passes_and_a_rise_does_not():
    values = np.exp(-np.arange(100) / 40) + np.random.default_rng(2).normal(0, 0.2, 100)
    assert falls(list(values))
    assert not falls(list(values[::-1]))


def test_the_control_shows_a_gain_that_the_batches_noise_hides():
    batches = np.random.default_rng(3).normal(5, 1, 100)
    trained = list(batches - np.linspace(0, 0.1, 100))
    assert not falls(trained)
    assert stays_below(trained, list(batches))


def test_flat_short_and_broken_series_do_not_pass():
    assert not falls([1.0] * 100)
    assert not falls([1 - 1e-9 * step for step in range(100)])
    assert not falls([5.0, 4.0, 3.0, 2.0])
    assert not falls([*range(100, 0, -1), float("nan")])
    assert not stays_below([1.0] * 100, [1.0] * 100)


def test_steps_on_noise_do_not_lead_downhill_and_steps_on_a_faint_signal_do():
    def slopes(rng, signal):
        gradients = rng.normal(signal, 1, (150, 10))
        ways = -np.cumsum(gradients, axis=0)
        return [g @ w / np.linalg.norm(g) / np.linalg.norm(w) for g, w in zip(gradients[1:], ways, strict=False)]

    rng = np.random.default_rng(4)
    assert sum(leads_downhill(slopes(rng, 0)) for _ in range(500)) <= 5
    assert leads_downhill(slopes(rng, 0.3))


def test_an_optimizer_that_is_set_to_climb_does_not_pass_by_its_slopes():
    def passes(**settings):
        slopes = np.random.default_rng(5).normal(-0.3, 0.1, 100)
        updates = [SimpleNamespace(learner="policy", slope=slope, settings=settings) for slope in slopes]
        return _goes_downhill(Objective(frozenset({"policy"}), frozenset()), SimpleNamespace(updates=updates))

    assert passes(lr=0.1, maximize=0.0)
    assert not passes(lr=0.1, maximize=1.0)
    assert not passes(lr=-0.1)


def test_noise_does_not_pass_for_a_fall_on_one_batch():
    generator = np.random.default_rng(0)
    draws = [(5 + generator.normal(size=22), 5 + generator.normal(size=5)) for _ in range(2000)]
    assert sum(descends(values) or ends_below(values, untrained) for values, untrained in draws) <= 6
    assert ends_below([5, 9, 3, 8] * 3 + [4.9] * 3, [5] * 5)
    assert descends(np.linspace(0.69315, 0.69314, 15))


def test_a_loss_that_falls_at_once_and_then_creeps_up_is_described_by_its_fall():
    values = [5.0] * 10 + [1.0] * 90 + [2.0] * 300
    assert falls(values) and described_fall(values) == "falls from 5 to 2"
