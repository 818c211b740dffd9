import base64

import numpy as np
import pytest

from worker.engine.lockstep import as_if_locked
from worker.trace import Trace


def trace(*gradients, ending="budget"):
    sketches = [base64.b64encode(np.float32([value]).tobytes()).decode() for value in gradients]
    updates = [
        {"learner": "optimizer:0", "site": 0, "clock": at + 1, "gradients": [sketch], "locked": False}
        for at, sketch in enumerate(sketches)
    ]
    return Trace.from_probe({"ending": {"kind": ending}, "stacks": [[]], "clock": len(updates), "updates": updates})


def test_identical_gradients_need_no_tape():
    assert [each.locked for each in as_if_locked(trace(1, 2, 3), trace(1, 2, 3), 3).updates] == [True] * 3


def test_a_plainly_wrong_first_difference_needs_none_either():
    assert as_if_locked(trace(1, 2, 3), run := trace(1, 5, 7), 3) is run


@pytest.mark.parametrize(
    "run",
    [
        trace(1, 2.00001, 3),
        trace(1, 2.00001, 9),
        trace(1, 2),
        trace(1, 2, 3, 4, ending="error"),
        trace(1, ending="timeout"),
    ],
    ids=["rounding", "wrong after rounding", "shorter", "fails later", "timed out"],
)
def test_any_other_run_is_made_again_in_lockstep(run):
    assert as_if_locked(trace(1, 2, 3), run, 3) is None
