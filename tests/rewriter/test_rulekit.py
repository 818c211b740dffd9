"""What every rule relies on: names, composed edits, and bytes that stay as they were."""

from __future__ import annotations

import ast

import pytest

from rewriter.rulekit import Context, Edit, Hit, OldTorch, Rule, SourceFile
from rewriter.rulekit.applying import apply_edits, apply_rules
from rewriter.rulekit.finding import findings_in
from rewriter.rules import all_rules
from rewriter.spans import Span

RULES = {rule.id: rule for rule in all_rules()}
OLD = Context(OldTorch((0, 3), (0, 3)))


def fix(data: bytes, *ids: str) -> bytes:
    return apply_rules(SourceFile("train.py", data), OLD, [RULES[name] for name in ids])[0].data


def division_rule(template: str) -> Rule:
    def edit(node: ast.BinOp) -> Edit:
        return lambda editor: editor.replace(node, template, node.left, node.right)

    def find(file: SourceFile, context: Context) -> list[Hit]:
        return [Hit(node, "", "", edit(node)) for node in file.nodes(ast.BinOp) if isinstance(node.op, ast.Div)]

    return RULES["linspace-steps"]._replace(screen=(), find=find)


@pytest.mark.parametrize(
    ("code", "is_torch"),
    [
        ("import torch as th\nth.linspace(0, 1)", True),
        ("from torch import linspace as line\nline(0, 1)", True),
        ("from torch import *\nlinspace(0, 1)", True),
        ("from utils import *\ntorch.linspace(0, 1)", True),
        ("import torch\nline = torch.linspace\nline(0, 1)", True),
        ("import torch\nclass A:\n    torch = 1\n    def f(self):\n        torch.linspace(0, 1)", True),
        ("import torch\ndef f(torch=torch.linspace(0, 1)): ...", True),
        ("from torch import *\nfrom numpy import *\nlinspace(0, 1)", False),
        ("import numpy as torch\ntorch.linspace(0, 1)", False),
        ("from . import torch\ntorch.linspace(0, 1)", False),
        ("import torch\ndef f(torch):\n    torch.linspace(0, 1)", False),
        ("import torch\n[torch.linspace(0, 1) for torch in backends]", False),
        ("import torch as xp\ndef f():\n    global xp\n    xp = load()\nxp.linspace(0, 1)", False),
        ("def f():\n    import torch as xp\ndef g():\n    xp.linspace(0, 1)", False),
        ("import torch\nif torch.__version__ < '1.11':\n    torch.linspace(0, 1)", False),
        ("import torch\nif model_version == 2:\n    torch.linspace(0, 1)", True),
        ("import torch\ntorch.linspace(0, 1)  # gradmend: ignore", False),
        ("import torch\ntorch.linspace(0,\n  1)  # gradmend: ignore[volatile, linspace-steps]", False),
        ("import torch\ntorch.linspace(0, 1)  # gradmend: ignore[volatile]", True),
    ],
)
def test_which_calls_are_found(code: str, is_torch: bool) -> None:
    assert bool(findings_in(SourceFile("train.py", code.encode()), OLD, [RULES["linspace-steps"]])) == is_torch


@pytest.mark.parametrize(
    ("template", "before", "after"),
    [
        ("div({0}, {1})", "y = a / b / (c / d)", "y = div(div(a, b), div(c, d))"),
        ("div({0}, {1})", "def f():\n    return(a / b)", "def f():\n    return(div(a, b))"),
        ("{0}.div({1})", "y = -a / b", "y = (-a).div(b)"),
        ("{0}.div({1})", "y = 1 / b", "y = (1).div(b)"),
        ("{0} + {1}", "y = a / b * c", "y = (a + b) * c"),
        ("div({0}, {1})", "y = (a /  # why\n     b)", "y = (a /  # why\n     b)"),
    ],
)
def test_a_replacement_keeps_precedence_inner_edits_and_comments(template: str, before: str, after: str) -> None:
    assert apply_rules(SourceFile("train.py", before.encode()), OLD, [division_rule(template)])[0].text == after


def test_an_edit_that_breaks_the_syntax_is_dropped_alone() -> None:
    file = SourceFile("train.py", b"a / b\ndef f():\n    return a / b\n")
    applied = apply_edits(file, findings_in(file, OLD, [division_rule("(yield {0} + {1})")]))
    assert applied.data == b"a / b\ndef f():\n    return (yield a + b)\n"
    assert [finding.span.line for finding, _ in applied.dropped] == [1]


@pytest.mark.parametrize(
    ("opening", "encoding", "ending"),
    [("", "utf-8", "\r\n"), ("", "utf-8-sig", "\n"), ("# coding: gbk\n", "gbk", "\n"), ("", "utf-8", "\r")],
)
def test_bytes_outside_the_edit_are_kept(opening: str, encoding: str, ending: str) -> None:
    code = opening + "import numpy as np\nif 1:\n\tname = '训练'; kind = {}  # 类型"
    before, after = (code.format(name).replace("\n", ending).encode(encoding) for name in ("np.float", "float"))
    assert fix(before, "numpy-aliases") == after


def test_a_shadowed_builtin_is_not_written() -> None:
    code = b"import numpy as np\ndef f(float):\n    return np.float\n"
    assert fix(code, "numpy-aliases") == code


def test_a_missing_import_comes_before_its_use() -> None:
    code = b'"""Doc."""\nimport torch.nn.functional as F\ny = F.tanh(x)\nimport torch\n'
    expected = b'"""Doc."""\nimport torch.nn.functional as F\nimport torch\ny = torch.tanh(x)\nimport torch\n'
    assert fix(code, "functional-activations") == expected


def test_an_argument_is_dropped_from_a_list_over_several_lines() -> None:
    code = "import torch\ntorch.optim.lr_scheduler.StepLR(\n    optimizer,  # first\n{}    step_size=3,\n)\n"
    assert fix(code.format("    verbose=True,\n").encode(), "scheduler-verbose") == code.format("").encode()


def test_enclosing_adds_no_blank_lines() -> None:
    head = b"import torch\nfrom torch.autograd import Variable\n"
    code = head + b"x = Variable(x, volatile=True)\n\ny = net(x)\nz = head(y)\n"
    assert (
        fix(code, "volatile")
        == head + b"with torch.no_grad():\n    x = Variable(x)\n\n    y = net(x)\n    z = head(y)\n"
    )


def test_a_fact_is_found_where_python_places_a_call_over_several_lines() -> None:
    file = SourceFile("train.py", b"y = (x\n     .view(-1))\n")
    context = Context(facts={"strided": {Span("train.py", 2, 6, 2, 14): 7}})
    assert context.fact("strided", file, file.nodes(ast.Call)[0]) == 7


@pytest.mark.parametrize(("mark", "stays"), [("ignore", True), ("ignore[volatile]", False)])
def test_a_marked_name_does_not_move_with_the_others_of_its_import(mark, stays):
    source = f"from collections import (\n    Iterable,\n    Mapping,  # gradmend: {mark}\n    Sized,\n)\n"
    statements = ast.parse(fix(source.encode(), "moved-imports")).body
    homes = {alias.name: statement.module for statement in statements for alias in statement.names}
    assert homes == {
        "Iterable": "collections.abc",
        "Sized": "collections.abc",
        "Mapping": "collections" if stays else "collections.abc",
    }
