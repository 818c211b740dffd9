import base64

import numpy as np
import pytest

from worker.checks.blind_spots import steps_otherwise
from worker.checks.gradients import compare
from worker.trace import Ending, Trace, Update


def trace_of(steps, locked=True):
    def packed(values):
        return None if values is None else base64.b64encode(np.array(values, np.float32).tobytes())

    updates = [
        Update(learner="optimizer:0", site=0, clock=clock, gradients=list(map(packed, step)), locked=locked)
        for clock, step in enumerate(steps, start=1)
    ]
    return Trace(ending=Ending(kind="finished"), updates=updates, clock=len(steps))


@pytest.mark.parametrize(
    ("factor", "status"), [(1.0005, "passed"), (1.004, "undecided"), (1.05, "failed"), (-1, "failed")]
)
def test_the_tolerance_and_the_near_miss(factor, status):
    assert compare(trace_of([[[1, 2]]]), trace_of([[[factor, 2 * factor]]])).status == status


def test_a_small_parameter_is_held_to_its_own_size_but_rounding_is_not():
    assert compare(trace_of([[[1, 2], [1e-2]]]), trace_of([[[1, 2], [2e-2]]])).status == "failed"
    assert compare(trace_of([[[1, 2], [1e-8]]]), trace_of([[[1, 2], [-1e-8]]])).status == "passed"


def test_no_gradient_equals_zeros_and_is_otherwise_dead():
    assert compare(trace_of([[[1], [0]]]), trace_of([[[1], None]])).status == "passed"
    assert compare(trace_of([[[1], [1]]]), trace_of([[[1], None]])).mismatch.dead == [1]


def test_nan_does_not_pass_for_a_number():
    assert compare(trace_of([[[1]]]), trace_of([[[float("nan")]]])).status == "failed"


def test_late_updates_count_in_lockstep_and_not_after_drift():
    reference = [[[1.0]]] * 20
    run = [[[1.00001]]] * 19 + [[[2.0]]]
    assert compare(trace_of(reference), trace_of(run)).status == "failed"
    drifted = compare(trace_of(reference), trace_of(run, locked=False))
    assert (drifted.status, drifted.horizon) == ("passed", 6)


def test_an_optimizer_out_of_lockstep_does_not_hide_the_steps_of_the_next():
    reference, run = trace_of([[[1.0]], [[2.0]]]), trace_of([[[1.00001]], [[2.0]]])
    run.updates[0].locked = False
    for trace, step in ((reference, 0.1), (run, 0.2)):
        trace.updates[1].learner, trace.updates[1].change = "optimizer:1", np.float32(step).tobytes()
    assert "steps otherwise" in steps_otherwise(reference, run)
