"""The `losses` check: does training lower each loss, by a test that noise does not pass?"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Protocol

import numpy as np

from worker.report import Check
from worker.trace import Trace

Z_NEEDED = 3.0  # one-sided: noise passes each test about once in 700 tries
SMALLEST_FALL = 1e-3  # of the loss's size
FEWEST_VALUES = 12
OPENING_VALUES = 10
UNREPEATED_ROUNDS = 2
MOST_UPDATES_FOR_A_VALUE = 6
UPDATES_TO_SEE_NOISE = 7
SMALL_STEPS = 0.03  # of the usual ones
OWN_STEPS = 1e6  # a share so large that no rate is lowered; none is ever raised
NOISE_MARGIN = 20  # times the untrained loss's whole range


class Rerun(Protocol):
    def __call__(
        self, frozen: tuple[str, ...], one_batch: bool = False, updates: int | None = None, step_share: float = 1
    ) -> Trace:
        """The same script, with these learners' updates undone."""

    def longer(self, frozen: tuple[str, ...]) -> Trace:
        """Several times as long, where time allows."""

    def with_a_larger_batch(self) -> Rerun | None:
        """If a stand-in has lowered the batch to very few samples, and time allows."""

    def with_one_item(self) -> Rerun | None:
        """`one_batch` then also holds for batches that no loader gives. If time allows."""


@dataclass(frozen=True)
class Objective:
    """The backward calls that feed the same learners. Their sum is what those learners descend."""

    learners: frozenset[str]
    places: frozenset[object]  # stacks, which mean the same in every run of one source

    def values(self, trace: Trace) -> list[float]:
        """One sum for each time round the loop."""
        losses = [(site, value) for site, value in trace.losses if trace.stack(site) in self.places]
        if not losses:
            return []
        sums: list[float] = []
        busiest = Counter(site for site, _ in losses).most_common(1)[0][0]
        pending = 0.0
        for site, value in losses:
            pending += value
            if site == busiest:
                sums.append(pending)
                pending = 0.0
        return sums[1:] if len(self.places) > 1 else sums  # the first may lack a part


def check(traced: Trace, plain: Trace, rerun: Rerun) -> Check:
    everyone = tuple(name for name, learner in traced.learners.items() if learner.descends)
    objectives = _objectives(traced)
    judged = [each for each in objectives if len(each.values(plain)) >= FEWEST_VALUES]
    if not judged:
        return Check(name="losses", status="undecided", detail=f"{plain.clock} updates are too few to show a trend.")
    findings = []
    for objective in judged:
        name = "The loss"
        if len(objectives) > 1:
            name += " of " + " and ".join(dict.fromkeys(traced.label(each) for each in sorted(objective.learners)))
        others = tuple(each for each in everyone if each not in objective.learners)
        values, setting = objective.values(plain), ""
        # Made-up data may hold nothing for this loss to learn. Then what can be shown is that it is being descended.
        is_flat = not falls(values) and bool(others or not _rises(values))  # only games may rise
        if plain.has_made_up_data and is_flat and (fall := _on_one_batch(objective, others, everyone, rerun)):
            frozen = ", with the other players frozen" if others else ""
            findings.append(f"{name} {fall}{frozen}.")
            continue
        if not (others or falls(values)) and (fall := _closer_to_the_script(objective, everyone, plain, rerun)):
            findings.append(f"{name} {fall}.")
            continue
        if not falls(values) and others:  # in a game, a player may lose ground and still learn
            values, setting = objective.values(rerun(others)), ", with the other players frozen"
        finding = _how_it_falls(objective, values, partial(rerun, others), partial(rerun, everyone))
        if not finding and others and not plain.has_made_up_data and not _rises(values):
            # Against frozen rivals a player may be at its best within a few steps, and the rest is its own draws.
            finding = _on_one_batch(objective, others, everyone, rerun, in_smaller_steps=False)
        if not finding and plain.has_made_up_data and not _rises(values):
            finding = _on_one_item(objective, others, everyone, rerun)
        if not finding and rerun.longer(others).ending.well:
            values = objective.values(rerun.longer(others))
            finding = _how_it_falls(objective, values, partial(rerun.longer, others), partial(rerun.longer, everyone))
        if not finding:
            change = f" (from {_start(values):.4g} to {_end(values):.4g})" if values else ""
            return Check(name="losses", status="undecided", detail=f"{name} does not fall by more than noise{change}.")
        findings.append(f"{name} {finding}{setting}.")
    return Check(name="losses", status="passed", detail=" ".join(findings))


def _how_it_falls(
    objective: Objective, values: list[float], trained: Callable[[], Trace], frozen: Callable[[], Trace]
) -> str | None:
    """The runs are made only if the tests before them fail."""
    if falls(values):
        return described_fall(values)
    if stays_below(values, untrained := objective.values(frozen())):
        return f"ends at {_end(values):.4g}, against {_end(untrained):.4g} without updates"
    if _goes_downhill(objective, trained()):
        return (
            "has no trend, as with a policy gradient, but on batch after batch "
            "it slopes down along the way that the weights have come"
        )
    return None


def rivals(traced: Trace, plain: Trace | None) -> list[tuple[str, ...]]:
    """Whom `check` may want frozen: the other players, for each loss that `plain` does not show falling."""
    everyone = tuple(name for name, learner in traced.learners.items() if learner.descends)
    doubtful = [each for each in _objectives(traced) if not (plain and falls(each.values(plain)))]
    return [others for each in doubtful if (others := tuple(name for name in everyone if name not in each.learners))]


def updates_for_a_value(traced: Trace, frozen: tuple[str, ...]) -> int:
    """By the run's clock, for the rarest loss that is not frozen. One learner may step twice in a round."""
    objectives = _objectives(traced)
    counts = [len(each.values(traced)) for each in [x for x in objectives if x.learners - set(frozen)] or objectives]
    return min(max(round(traced.clock / max(min(counts, default=0), 1)), 1), MOST_UPDATES_FOR_A_VALUE)


def caveats(traced: Trace, plain: Trace) -> list[str]:
    rare = (each for each in _objectives(traced) if len(each.values(plain)) < FEWEST_VALUES)
    labels = dict.fromkeys(traced.label(learner) for each in rare for learner in sorted(each.learners))
    return [f"{label} made too few updates to show whether its loss falls." for label in labels]


def _on_one_batch(
    objective: Objective,
    others: tuple[str, ...],
    everyone: tuple[str, ...],
    rerun: Rerun,
    in_smaller_steps: bool = True,
) -> str | None:
    """How the loss falls. The first rounds are left out: their draws were not yet repeated."""
    values = objective.values(rerun(others, one_batch=True))[UNREPEATED_ROUNDS:]
    if descends(values):
        return _described_descent(values)
    still = objective.values(rerun(everyone, one_batch=True, updates=UPDATES_TO_SEE_NOISE))[UNREPEATED_ROUNDS:]
    if ends_below(values, still):
        return f"{_fall(still[-1], values[-1])} on one repeated batch"
    if not still or len(values) < FEWEST_VALUES or np.ptp(still) > np.ptp(values) / NOISE_MARGIN:
        return None  # the batch could not be repeated
    if not in_smaller_steps:
        return None
    # Steps that suit a real batch can overshoot on a few samples.
    values = objective.values(rerun(others, one_batch=True, step_share=SMALL_STEPS))[UNREPEATED_ROUNDS:]
    return f"{_described_descent(values)}, in smaller steps" if descends(values) else None


def _on_one_item(objective: Objective, others: tuple[str, ...], everyone: tuple[str, ...], rerun: Rerun) -> str | None:
    """Only where the usual way failed to repeat the batch, and this one is seen to."""

    def noise(runs: Rerun) -> float:
        still = objective.values(runs(everyone, one_batch=True, updates=UPDATES_TO_SEE_NOISE))[UNREPEATED_ROUNDS:]
        return float(np.ptp(still)) if len(still) > 1 else math.nan

    if not (by_loops := rerun.with_one_item()) or not (usual := noise(rerun)) > 0:
        return None
    return _on_one_batch(objective, others, everyone, by_loops) if noise(by_loops) < usual / NOISE_MARGIN else None


def _closer_to_the_script(objective: Objective, everyone: tuple[str, ...], plain: Trace, rerun: Rerun) -> str | None:
    """What made the run lighter may be what keeps its loss from falling."""
    if "rate" in plain.stand_ins and not _rises(objective.values(plain)):
        values = objective.values(rerun((), step_share=OWN_STEPS))
        if falls(values):
            return f"{described_fall(values)}, at the script's own learning rates"
    fall = _with_a_larger_batch(objective, everyone, plain, rerun)
    return fall and f"{fall}, with a batch that is lowered less"


def _with_a_larger_batch(objective: Objective, everyone: tuple[str, ...], plain: Trace, rerun: Rerun) -> str | None:
    """On two samples, a norm over the batch makes the loss chaotic."""
    if (larger := rerun.with_a_larger_batch()) is None:
        return None
    values = objective.values(larger(()))
    if falls(values):
        return described_fall(values)
    return _on_one_batch(objective, (), everyone, larger) if plain.has_made_up_data and not _rises(values) else None


def described_fall(values: Sequence[float]) -> str:
    """From the stretch that `falls` found it below: the first quarter may hold the fall and a low point too."""
    is_gradual = _is_below(values[-_window(values) :], values[: _window(values)])
    start = _start(values) if is_gradual else float(np.mean(values[:OPENING_VALUES]))
    return _fall(start, _end(values))


def _fall(start: float, end: float) -> str:
    digits = next((count for count in range(4, 9) if f"{start:.{count}g}" != f"{end:.{count}g}"), 9)
    return f"falls from {start:.{digits}g} to {end:.{digits}g}"


def _described_descent(values: Sequence[float]) -> str:
    fall = _fall(values[0], values[-1]) if values[-1] < values[0] else described_fall(values)
    return f"{fall} on one repeated batch"


def _objectives(traced: Trace) -> list[Objective]:
    places: dict[str, set[object]] = {}
    for site in {site for site, _ in traced.losses}:
        for learner in traced.owners(site):
            places.setdefault(learner, set()).add(traced.stack(site))
    if not places:  # the script makes new leaves at each step
        places = {name: {traced.stack(site) for site, _ in traced.losses} for name in traced.learners}
    groups: dict[frozenset[object], set[str]] = {}
    counts = Counter(update.learner for update in traced.updates)
    for learner in traced.learners:
        # A tensor that lives for one batch, as an adversarial perturbation does, is not being trained.
        if learner in places and (counts[learner] > traced.clock / FEWEST_VALUES or _is_an_optimizer(learner)):
            groups.setdefault(frozenset(places[learner]), set()).add(learner)
    # A worker's copy hands its gradients to an optimizer that no loss reaches, and then takes over the weights.
    handed = {name for name in traced.learners if _is_an_optimizer(name) and name not in places}
    return [
        Objective(frozenset(learners if any(map(_is_an_optimizer, learners)) else learners | handed), where)
        for where, learners in groups.items()
    ]


def _is_an_optimizer(learner: str) -> bool:
    return learner.startswith("optimizer")


def falls(values: Sequence[float]) -> bool:
    """Rank tests of the last quarter: against the first, and against the very start, for a loss that falls at once."""
    if len(values) < FEWEST_VALUES or not np.isfinite(values).all():
        return False
    late = values[-_window(values) :]
    return any(_is_below(late, values[:size]) for size in {len(late), min(len(late), OPENING_VALUES)})


def _rises(values: Sequence[float]) -> bool:
    return falls([-value for value in values])


def _is_below(late: Sequence[float], early: Sequence[float]) -> bool:
    """Mann-Whitney."""
    ordered, pairs = np.sort(late), len(early) * len(late)
    lower = (np.searchsorted(ordered, early, "left") + np.searchsorted(ordered, early, "right")).sum() / 2
    z = (lower - pairs / 2) / math.sqrt(pairs * (len(early) + len(late) + 1) / 12)
    return bool(z > Z_NEEDED and np.mean(early) - np.mean(late) > SMALLEST_FALL * abs(np.mean(early)))


def stays_below(values: Sequence[float], untrained: Sequence[float]) -> bool:
    """A sign test against a run on the same batches with no updates, which cancels the noise of the batches."""
    count = min(len(values), len(untrained))
    start = min(count // 4, count - FEWEST_VALUES)
    if count < FEWEST_VALUES or not np.isfinite(values).all():
        return False
    gains = np.array(untrained[start:count]) - np.array(values[start:count])
    z = ((gains > 0).sum() - len(gains) / 2) / math.sqrt(len(gains) / 4)
    return bool(z > Z_NEEDED and gains.mean() > SMALLEST_FALL * np.abs(untrained[start:count]).mean())


def descends(values: Sequence[float]) -> bool:
    """A sign test of the steps of a loss that has no noise of its own; or the usual test, where it overshoots."""
    if len(values) < FEWEST_VALUES or not np.isfinite(values).all():
        return False
    steps = np.diff(values)
    z = ((steps < 0).sum() - len(steps) / 2) / math.sqrt(len(steps) / 4)
    return bool(z > Z_NEEDED and values[-1] < values[0]) or falls(values)


def ends_below(values: Sequence[float], untrained: Sequence[float]) -> bool:
    """Where the untrained loss is seen to have no noise, a fall needs no statistics."""
    if len(values) < FEWEST_VALUES or len(untrained) < 4 or not np.isfinite([*values, *untrained]).all():
        return False
    margin = max(NOISE_MARGIN * float(np.ptp(untrained)), SMALLEST_FALL * abs(untrained[-1]))
    return max(values[-3:]) < min(untrained) - margin


def leads_downhill(slopes: Sequence[float]) -> bool:
    """A t-test that new batches' gradients point against the weights' way. Steps taken on noise give a mean of 0."""
    counts = {len(slopes), len(slopes) // 2, len(slopes) // 4}  # once it has converged, the slope is 0 too
    stretches = (np.array(slopes[:count]) for count in counts if count >= 2 * FEWEST_VALUES)
    return any(-each.mean() * math.sqrt(len(each)) > Z_NEEDED * each.std(ddof=1) for each in stretches)


def _goes_downhill(objective: Objective, trace: Trace) -> bool:
    """An optimizer that climbs can end where its tiny gradients mostly point back, so its settings count too."""
    settings = (
        each for update in trace.updates if update.learner in objective.learners for each in update.settings.items()
    )
    climbs = any(
        (name.endswith("maximize") and value) or (name.endswith("lr") and value < 0) for name, value in settings
    )
    stepping = list(filter(_is_an_optimizer, objective.learners)) or objective.learners
    return not climbs and all(leads_downhill(_slopes(trace, learner)) for learner in stepping)


def _slopes(trace: Trace, learner: str) -> list[float]:
    return [update.slope for update in trace.updates if update.learner == learner and update.slope is not None]


def _window(values: Sequence[float]) -> int:
    return max(1, len(values) // 4, min(8, len(values) // 2))


def _start(values: Sequence[float]) -> float:
    return float(np.mean(values[: _window(values)]))


def _end(values: Sequence[float]) -> float:
    return float(np.mean(values[-_window(values) :]))
