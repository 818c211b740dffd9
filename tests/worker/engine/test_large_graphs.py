"""Graphs that hold more than the tracer keeps of its own accord."""

from tests.scripts import judge_edit, mend, training

# Expanded tensors count for 4 GB, and take none.
HEAVY = """
class Heavy(torch.autograd.Function):
    @staticmethod
    def forward(context, value):
        context.save_for_backward(*(torch.ones(1).expand(1 << 29) for _ in range(2)))
        return value.clone()

    @staticmethod
    def backward(context, gradient):
        return gradient * context.saved_tensors[0][0]

other = torch.nn.Parameter(torch.ones(()))
its_optimizer = torch.optim.SGD([other], lr=0.01)
"""


def two_passes(retains):
    """With a late write that torch does not notice."""
    forward = f"""
        h = Heavy.apply(first(x).tanh() * 1)
        if step > 1:
            its_optimizer.zero_grad()
            (h.mean() * other).pow(2).backward(retain_graph={retains})
            its_optimizer.step()
        if step > 20:
            h = h.tanh()
            h.data *= 2
    """
    return training(forward, before=HEAVY)


def test_a_graph_that_the_script_retains_is_traced_whole(workshop):
    report = mend(workshop, two_passes(retains=True))
    assert report.verdict == "verified", report.reason
    assert "-        h.data *= 2" in report.patch or "clone()" in report.patch


def test_a_trace_that_ran_out_of_room_proves_nothing(workshop):
    report = mend(workshop, two_passes(retains=False))
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")
    given = judge_edit(workshop, two_passes(retains=False), ("retain_graph=False", "retain_graph=True"))
    assert given.verdict in ("unverified", "rejected")  # the late write remains
