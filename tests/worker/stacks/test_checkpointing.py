import pytest

from tests.scripts import added_lines, judge_edit, mend, training

both_kinds = pytest.mark.parametrize("reentrant", [False, True])


def checkpointed(reentrant, block="return nn.functional.dropout(first(x).tanh(), 0.1)", then=""):
    before = "from torch.utils.checkpoint import checkpoint\ndef block(x):\n    " + block.replace("\n", "\n    ")
    forward = f"h = checkpoint(block, x.requires_grad_(), use_reentrant={reentrant})\n{then}"
    return training(forward, before=before, steps="range(30)")


@both_kinds
def test_a_write_to_a_checkpoints_result_is_harmless(workshop, reentrant):
    report = mend(workshop, checkpointed(reentrant, "return nn.functional.dropout(first(x), 0.1).tanh()", "h *= 2"))
    assert report.verdict == "clean", report.reason


@both_kinds
def test_a_fault_inside_a_checkpoint_is_repaired(workshop, reentrant):
    """The reentrant kind raises. The other computes wrong gradients without a word."""
    source = checkpointed(reentrant, "h = first(x).tanh()\nh *= 2\nreturn h.sin()")
    report = mend(workshop, source)
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
    assert judge_edit(workshop, source, ("h *= 2", "h = h.detach() + h")).verdict == "rejected"


@both_kinds
def test_a_checkpoint_that_recomputes_other_values_is_never_clean(workshop, reentrant):
    source = checkpointed(reentrant, "return (first(x) + shift).tanh()", "shift = 0.5 if step > 20 else 0")
    report = mend(workshop, source.replace("x, y = batch()\n    h", "shift = 0\n    x, y = batch()\n    h"))
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")
    assert "other values" in report.reason


def test_a_checkpoint_of_the_scripts_own_is_never_clean(workshop):
    before = """
        class Again(torch.autograd.Function):
            @staticmethod
            def forward(context, x):
                context.x = x
                return first(x).tanh()

            @staticmethod
            def backward(context, gradient):
                with torch.enable_grad():
                    first(context.x.detach()).tanh().backward(gradient)
    """
    report = mend(workshop, training("h = Again.apply(x.requires_grad_())", before=before, steps="range(30)"))
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")


def test_other_hooks_are_never_clean(workshop):
    forward = "with torch.autograd.graph.save_on_cpu():\n    h = first(x).tanh()"
    report = mend(workshop, training(forward, steps="range(30)"))
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")
