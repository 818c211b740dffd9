"""Every rule, on its own examples."""

from __future__ import annotations

import inspect
import pkgutil
from pathlib import Path

import pytest
import torch

from rewriter.rulekit import Context, Example, Rule, SourceFile
from rewriter.rulekit.applying import apply_rules
from rewriter.rulekit.finding import findings_in
from rewriter.rulekit.reference import page
from rewriter.rules import all_rules, moved_imports, numpy_aliases, python2_names, scipy_aliases

EXAMPLES = [
    pytest.param(rule, example, id=f"{rule.id}-{index}")
    for rule in all_rules()
    for index, example in enumerate(rule.examples())
]


@pytest.mark.parametrize(("rule", "example"), EXAMPLES)
def test_example(rule: Rule, example: Example) -> None:
    file = SourceFile("train.py", example.complete(example.before))
    context = example.context(file)
    assert bool(findings_in(file, context, [rule])) == (example.outcome != "left alone")
    result, made = apply_rules(file, context, [rule])
    assert result.text == example.complete(example.after).decode()
    assert bool(made) == (example.outcome == "fixed")


@pytest.mark.parametrize("rule", all_rules(), ids=lambda rule: rule.id)
def test_examples_show_both_a_finding_and_a_lookalike(rule: Rule) -> None:
    outcomes = {example.outcome for example in rule.examples()}
    assert "left alone" in outcomes
    assert ("reported" if rule.fix == "report" else "fixed") in outcomes
    assert rule.fix != "report" or "fixed" not in outcomes


@pytest.mark.parametrize("module", [torch.nn, torch.nn.functional], ids=lambda module: module.__name__)
def test_a_positional_size_average_is_never_left_to_overrule_the_reduction(module) -> None:
    rules = [rule for rule in all_rules() if rule.id == "loss-reduction"]
    losses = [name for name in dir(module) if name.lower().endswith(("loss", "entropy", "logits", "kl_div"))]
    signatures = {name: list(inspect.signature(getattr(module, name)).parameters) for name in set(losses) - {"loss"}}
    positions = {name: each.index("size_average") for name, each in signatures.items() if "size_average" in each}
    assert len(positions) > 15
    for name, position in positions.items():
        for count in (position, position + 1):
            code = f"import torch\n{module.__name__}.{name}({'x, ' * count}reduce=False)"
            (finding,) = findings_in(SourceFile("train.py", code.encode()), Context(), rules)
            assert (finding.edit is not None) == (count == position), code


@pytest.mark.parametrize(
    "module", [moved_imports, numpy_aliases, python2_names, scipy_aliases], ids=lambda module: module.RULE.id
)
def test_every_new_name_exists(module) -> None:
    for name in module._MOVES.values():
        pkgutil.resolve_name(name)


def test_ids_are_unique() -> None:
    assert len({rule.id for rule in all_rules()}) == len(all_rules())


def test_the_docs_page_is_current() -> None:
    written = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    assert written == page(), "Run: python -m rewriter.rulekit.reference > docs/rules.md"
