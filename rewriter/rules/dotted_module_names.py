"""A dot in the name of a submodule."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import receiver


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    names = [call.args[0] for call, _ in file.method_calls("add_module") if call.args]
    for call in file.calls("torch.nn.Sequential"):
        if len(call.args) == 1 and isinstance(table := call.args[0], ast.Call) and called_name(table) == "OrderedDict":
            pairs = [pair for each in table.args if isinstance(each, ast.List) for pair in each.elts]
            names += [pair.elts[0] for pair in pairs if isinstance(pair, ast.Tuple) and pair.elts]
    for name in names:
        text = name.left if isinstance(name, ast.BinOp) else receiver(name) if called_name(name) == "format" else name
        if isinstance(text, ast.Constant) and re.fullmatch(
            r"""['"](?=.*\.)([\w.-]|%[ds]|\{\d?\})+['"]""", file.code(text)
        ):
            yield Hit(
                text,
                "A module's name may no longer hold a dot. The keys of older checkpoints must be renamed alike.",
                "Use an underscore.",
                written_as(text, file.code(text).replace(".", "_").replace("{", "{{").replace("}", "}}")),
            )


def examples() -> Iterator[Example]:
    yield fixed("block.add_module('norm.1', norm)", "block.add_module('norm_1', norm)")
    yield fixed("net.add_module('up.{0}.conv'.format(n), conv)", "net.add_module('up_{0}_conv'.format(n), conv)")
    yield left_alone("block.add_module('drop%.0f' % rate, drop)")


RULE = Rule(
    id="dotted-module-names",
    summary="`add_module('norm.1', ...)`",
    why="Early DenseNets and DCGANs named their layers so. A dot now only separates the levels of a name.",
    changed_in="torch 0.4",
    effect="error",
    fix="safe",
    screen=("add_module", "OrderedDict"),
    find=find,
    examples=examples,
)
