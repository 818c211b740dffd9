"""The text of edits. Whether an edit trains right is for the engine's tests."""

import ast
import random

import pytest

from rewriter.document import spot_at
from rewriter.faults import EarlyWrite, Outdated, Write
from rewriter.operands import operands
from rewriter.repairs import (
    clone_before_write,
    clone_saved,
    defer,
    early_gradients,
    no_grad,
    out_of_place,
    recompute,
    retain_graph,
    skip_batch,
)
from rewriter.sources import Sources
from rewriter.spans import Span


@pytest.fixture
def load(tmp_path):
    def load(source):
        (tmp_path / "t.py").write_bytes(source if isinstance(source, bytes) else source.encode())
        return Sources(tmp_path)

    return load


def at(sources, code):
    """A stack of one frame, as Python reports it for this code."""
    text = "\n".join(sources.lines("t.py"))
    start = text.index(code)
    ends = [(text.count("\n", 0, i) + 1, i - text.rfind("\n", 0, i) - 1) for i in (start, start + len(code))]
    return (Span("t.py", *ends[0], *ends[1]),)


def texts(proposals):
    return [proposal.files["t.py"].decode() for proposal in proposals]


@pytest.mark.parametrize(
    ("before", "write", "after"),
    [
        ("x += y  # keep\n", "x += y", "x = x + y  # keep\n"),
        ("z /= n + eps\n", "z /= n + eps", "z = z / (n + eps)\n"),
        ("self.h -= a * b\n", "self.h -= a * b", "self.h = self.h - a * b\n"),
        ("x.mul_(2).add_(1)\n", "x.mul_(2)", "x = x.mul(2).add_(1)\n"),
        ("y = x[:, 0].unsqueeze_(1)\n", "x[:, 0].unsqueeze_(1)", "y = x[:, 0].unsqueeze(1)\n"),
        ("y = (x\n     .relu_())\n", "relu_()", "y = (x\n     .relu())\n"),
        ("import torch as t\nt.relu_(x)\n", "t.relu_(x)", "import torch as t\nx = t.relu(x)\n"),
        ("f(a, b, out=c)\n", "f(a, b, out=c)", "c = f(a, b)\n"),
        ("def f(x):\n    x *= 2\n    return x\n", "x *= 2", "def f(x):\n    x = x * 2\n    return x\n"),
        ("relu(x, inplace=True)\n", "relu(x, inplace=True)", "x = relu(x, inplace=False)\n"),
    ],
)
def test_out_of_place(load, before, write, after):
    sources = load(before)
    assert texts(out_of_place.propose(sources, Write(at(sources, write))))[0] == after


@pytest.mark.parametrize(
    ("source", "write"),
    [
        ("x.fill_(0)\n", "x.fill_(0)"),
        ("def mask(w, m):\n    if m is None:\n        return\n    w *= m\n", "w *= m"),
        ("def mask(w, m):\n    w *= m\n", "w *= m"),
        ("f().add_(1)\n", "f().add_(1)"),
    ],
)
def test_out_of_place_leaves_alone_what_it_would_lose(load, source, write):
    sources = load(source)
    assert texts(out_of_place.propose(sources, Write(at(sources, write)))) == []


def test_expanding_an_augmented_assignment_keeps_its_meaning(load):
    rng = random.Random(0)
    for _ in range(100):
        operators = rng.choices(["+", "-", "*", "/", "//", "%", "**", "&", "|"], k=2)
        statement = f"x {operators[0]}= " + rng.choice(
            ["a {} b", "-a {} b", "a if b else a {} b", "a < b {} a"]
        ).format(operators[1])
        sources = load(statement + "\n")
        (edited,) = texts(out_of_place.propose(sources, Write(at(sources, statement))))
        old, new = ast.parse(statement).body[0], ast.parse(edited).body[0].value
        assert (ast.dump(new.op), ast.dump(new.right)) == (ast.dump(old.op), ast.dump(old.value)), edited


@pytest.mark.parametrize(
    "source",
    [
        b"\xef\xbb\xbfif a:\r\n\tx += y\r\nlast",
        "# coding: gbk\ns = '训练'; x += y\n".encode("gbk"),
        b"try:\n    x += y\nexcept E :\n    pass\n",
    ],
)
def test_bytes_outside_the_edit_are_kept(load, source):
    sources = load(source)
    (proposal,) = out_of_place.propose(sources, Write(at(sources, "x += y")))
    assert proposal.files["t.py"] == source.replace(b"x += y", b"x = x + y")


def test_a_deferred_step_takes_its_comment_and_its_condition(load):
    sources = load(
        "for _ in r:\n    if on:\n        a.backward()\n        # critic\n        d.step()\n\n    b.backward()\n"
    )
    fault = EarlyWrite((at(sources, "d.step()"),), at(sources, "b.backward()"), inputs="g")
    assert texts(defer.propose(sources, fault, is_step=True))[0] == (
        "for _ in r:\n    if on:\n        a.backward()\n\n    b.backward(inputs=g)\n"
        "    # only now: the backward pass above needs the old weights\n"
        "    if on:\n        # critic\n        d.step()\n"
    )


def test_recompute_takes_along_what_a_sum_starts_from(load):
    sources = load("t = 0\nfor m in ms:\n    t += m(x)\nfor _ in r:\n    use(t)\n")
    fault = Outdated((at(sources, "m(x)"),), (at(sources, "use(t)"),))
    moved = texts(recompute.propose(sources, fault))[0]
    assert ast.unparse(ast.parse(moved)) == "for _ in r:\n    t = 0\n    for m in ms:\n        t += m(x)\n    use(t)"


def test_no_grad_imports_torch_if_it_must(load):
    sources = load("from torch import nn\nfor p in ps:\n    p -= g\nimport os\n")
    assert texts(no_grad.propose(sources, Write(at(sources, "p -= g")))) == [
        "from torch import nn\nimport torch\nwith torch.no_grad():\n    for p in ps:\n        p -= g\nimport os\n"
    ]


def test_only_the_handler_that_ran_skips_the_batch(load):
    sources = load("for b in r:\n    try:\n        f()\n    except A:\n        g()\n    except B:\n        pass\n")
    (edited,) = texts(skip_batch.propose(sources, "t.py", 3, {1, 2, 3, 4, 6, 7}))
    assert ast.unparse(ast.parse(edited)).endswith("except A:\n        g()\n    except B:\n        continue")


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("l.backward(g, retain_graph=True)", "l.backward(g)\n"),
        ("l.backward(\n    retain_graph=True,\n    inputs=p,\n)", "l.backward(\n    inputs=p,\n)\n"),
    ],
)
def test_retain_graph_is_removed_cleanly(load, before, after):
    sources = load(before + "\n")
    assert texts(retain_graph.remove(sources, at(sources, before))) == [after]


def test_a_recomputed_value_reaches_every_branch_that_reads_it(load):
    before = """\
score = critic(x)
for _ in range(5):
    if kind == 'a':
        loss = first(score)
    else:
        loss = second(score)
"""
    sources = load(before)
    fault = Outdated(producers=[at(sources, "critic(x)")], consumers=[at(sources, "first(score)")])
    hoisted, *others = texts(recompute.propose(sources, fault))
    assert hoisted.index("for _") < hoisted.index("score = critic") < hoisted.index("if kind")
    assert all(each.index("score = critic") < each.index("if kind") for each in others)


def test_recomputing_repeats_no_packing_that_is_not_needed(load):
    sources = load("score = critic(x)\nkw = {'a': score, 'b': y}\nstep(**kw)\nkw = {'a': score}\nloss = judge(**kw)\n")
    fault = Outdated(producers=[at(sources, "critic(x)")], consumers=[at(sources, "judge(**kw)")])
    text = texts(recompute.propose(sources, fault))[0]
    assert (text.count("score = critic"), text.count("kw = ")) == (2, 2)
    assert text.rindex("score = critic") < text.rindex("kw = ")


def test_a_file_whose_indents_mix_tabs_and_spaces_as_python_allows_is_edited_and_keeps_them(load):
    odd = "def f(x):\n    if x:\n    \tx = 1\n    \tif x:\n\t        x = (1,\n\t  2)\n    x *= 2\n    return x\n"
    sources = load(odd)
    (text,) = texts(out_of_place.propose(sources, Write(at(sources, "x *= 2"))))
    assert text == odd.replace("x *= 2", "x = x * 2")


def test_a_helper_that_exists_for_its_write_does_not_write_to_a_copy(load):
    sources = load("def mask(w, m):\n    w[m] = 0\n")
    assert texts(clone_before_write.propose(sources, Write(at(sources, "w[m]")))) == []


@pytest.mark.parametrize(
    ("before", "operation", "tensors"),
    [
        ("", "x.view(x.size(0), len(y), x.shape[1] * 2, -1, n)", ["x", "n"]),
        ("", "f((a + b), [c, 1], (d, e), (g for g in h), dim=k, weight=w)", ["(a + b)", "c", "d", "e", "w"]),
        (
            "import torch, math\nnet = torch.nn.GRU(1, 1)\n",
            "f(net, math.sqrt(n), torch.Tensor(n))",
            ["torch.Tensor(n)"],
        ),
        ("rate = 0.1\nscale = 2 * rate\nfor t in range(9): ", "x[t] * scale", ["x[t]"]),
        ("for t in range(9): ", "x[t, rows]", ["x", "rows"]),
        ("total, state = 0, None\ntotal += x\nstate = None\n", "f(total, state)", ["total", "state"]),
        ("h = 0\nh = cell(h)\n", "f(h, self, self.h)", ["h", "self.h"]),
    ],
)
def test_operands_leave_out_what_is_plainly_no_tensor(load, before, operation, tensors):
    sources = load(f"{before}{operation}\n")
    spot = spot_at(sources, *at(sources, operation))
    assert [spot.document.code(each) for each in operands(spot.document, spot.node)] == tensors


def test_a_tuple_of_results_is_not_cloned(load):
    sources = load("out, state = rnn(x)\n")
    proposed = texts(clone_saved.propose(sources, at(sources, "rnn(x)"), (), is_result=True))
    assert [ast.unparse(ast.parse(each)) for each in proposed] == ["out, state = rnn(x.clone())"]


def deferred(load, body):
    sources = load("def f():\n    for _ in r:\n" + "".join(f"        {line}\n" for line in body))
    fault = EarlyWrite((at(sources, "d.step()"),), at(sources, "b.backward()"))
    loops = [ast.parse(each).body[0].body[0] for each in texts(defer.propose(sources, fault, is_step=True))]
    return [ast.unparse(loop.body).split("\n") for loop in loops]


@pytest.mark.parametrize("jump", ["break", "yield"])
def test_a_deferred_step_leaves_a_jump_in_its_place(load, jump):
    assert deferred(load, ["if on:", "    d.step()", f"    {jump}", "b.backward()"]) == [
        ["if on:", f"    {jump}", "b.backward()", "if on:", "    d.step()"]
    ]


@pytest.mark.parametrize(
    "body",
    [
        ["yield d.step()", "b.backward()"],
        ["d.step()", "if late: continue", "b.backward()"],
        ["if on:", "    d.step()", "    if late: return", "b.backward()"],
        ["d.step()", "try: b.backward()", "except E: continue"],
        ["d.step()", "return b.backward()"],
    ],
)
def test_a_step_is_not_deferred_to_where_it_may_never_happen(load, body):
    assert deferred(load, body) == []


@pytest.mark.parametrize(
    "body", [["if bad: continue", "d.step()", "b.backward()"], ["d.step()", "for p in q: continue", "b.backward()"]]
)
def test_a_jump_that_cannot_lose_the_step_does_not_keep_it_from_moving(load, body):
    assert deferred(load, body)[0][-2:] == ["b.backward()", "d.step()"]


def test_recompute_does_not_copy_a_return(load):
    sources = load("def make():\n    return net(x)\ndef train():\n    y = make()\n    use(y)\nnet = x = 1\n")
    fault = Outdated(((*at(sources, "y = make()"), *at(sources, "net(x)")),), (at(sources, "use(y)"),))
    assert {each.count("return") for each in texts(recompute.propose(sources, fault))} == {1}


@pytest.mark.parametrize(("line", "count"), [("b.backward()", 1), ("if on: b.backward()", 0), ("b.backward(); f()", 0)])
def test_early_gradients_replace_nothing_but_the_call(load, line, count):
    sources = load(f"d.step()\n{line}\n")
    fault = EarlyWrite((at(sources, "d.step()"),), at(sources, "b.backward()"), inputs="g")
    assert len(texts(early_gradients.propose(sources, fault))) == count


def test_a_handler_with_no_loop_or_function_to_leave_skips_nothing(load):
    sources = load("try:\n    f()\nexcept A:\n    pass\n")
    assert texts(skip_batch.propose(sources, "t.py", 2, {1, 2, 3, 4})) == []
