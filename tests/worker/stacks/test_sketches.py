import base64
import random

import numpy as np
import torch

from worker.probe.sketches import SMALL, Sketcher, sketch


def test_waiting_changes_no_sketch():
    """Not by a later write to the gradient, and not by a neighbour that is not finite."""
    chance, sketcher, pairs = random.Random(0), Sketcher(), []
    torch.manual_seed(0)
    for _ in range(200):
        counts = chance.choices([None, 0, 1, 32, 33, 1000, SMALL, SMALL + 1], k=chance.randint(1, 4))
        tensors = [None if count is None else torch.randn(count) * chance.choice([1, 1, torch.nan]) for count in counts]
        pairs.append(([None if each is None else sketch(each) for each in tensors], sketcher.packed(tensors)))
        for each in filter(torch.is_tensor, tensors):
            each.zero_()
    sketcher.finish()
    for wanted, packed in pairs:
        assert [each is None for each in wanted] == [each is None for each in packed]
        for numbers, text in zip(wanted, packed, strict=True):
            found = np.frombuffer(base64.b64decode(text or ""), np.float32)
            np.testing.assert_allclose(found, numbers or [], atol=1e-3)
