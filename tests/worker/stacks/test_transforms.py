from tests.scripts import added_lines, mend, script, training

STEPS = "range(30)"


def test_compiled_code_runs_as_written_and_is_repaired(workshop):
    before = """
        compiled = torch.compile(first, mode="max-autotune")
        assert compiled._orig_mod is first

        @torch.compile(fullgraph=True)
        def squash(h):
            h = h.tanh()
            h *= 2
            return h
    """
    report = mend(workshop, training("h = squash(compiled(x))", before=before, steps=STEPS))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
    assert any("torch.compile" in each for each in report.substitutions)


def test_vmap_and_functional_call_are_traced(workshop):
    forward = """
        h = torch.vmap(lambda row: torch.func.functional_call(first, dict(first.named_parameters()), row).tanh())(x)
        h *= 2
    """
    report = mend(workshop, training(forward, steps=STEPS))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason


SLOPES = "h = first(x).tanh() + torch.vmap(torch.func.jacrev(lambda row: first(row).tanh()))(x).sum(2)"


def test_func_gradients_are_never_clean(workshop):
    report = mend(workshop, training(SLOPES, steps=STEPS))
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")
    assert "torch.func" in report.reason


def test_a_fault_beside_func_gradients_gets_a_candidate(workshop):
    report = mend(workshop, training(f"{SLOPES}\nh = h.tanh()\nh *= 2", steps=STEPS))
    assert (report.verdict, added_lines(report.candidate)) == ("unverified", ["h = h * 2"]), report.reason


def test_training_by_func_alone_is_unverified(workshop):
    source = script("""
        weights = torch.zeros(4, 1)
        while True:
            x, y = batch()
            weights = weights - 0.1 * torch.func.grad(lambda w: (x @ w - y).pow(2).mean())(weights)
    """)
    report = mend(workshop, source)
    assert (report.verdict, report.reason_code) == ("unverified", "not_traceable")


def test_a_default_device_does_not_make_grad_look_like_a_pass_within_a_pass(workshop):
    source = training("h = first(x).tanh()\nh *= 2", before="torch.set_default_device('cpu')", steps=STEPS)
    by_grad = "first.weight.grad, second.weight.grad = torch.autograd.grad(loss, [first.weight, second.weight])"
    report = mend(workshop, source.replace("loss.backward()", by_grad))
    assert (report.verdict, added_lines(report.patch)) == ("verified", ["h = h * 2"]), report.reason
