"""A dot in the name of a submodule."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import called_name, variable
from rewriter.rulekit.origins import origins
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import raised, receiver

_DOTTED = re.compile(r"""['"](?=.*\.)([\w.-]|%[ds]|\{\d?\})+['"]""")
_FIELD = re.compile(r"%[ds]|\{\d?\}")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    calls = list(file.method_calls("add_module"))
    is_refused = any(raised(context, file, call, "module name can") for call, _ in calls)
    additions = [call for call, own in calls if is_refused or any(_is_module(file, n) for n in (own, *call.args[1:]))]
    names = [call.args[0] for call in additions if call.args]
    for call in file.calls("torch.nn.Sequential"):
        if len(call.args) == 1 and isinstance(table := call.args[0], ast.Call) and called_name(table) == "OrderedDict":
            pairs = [pair for each in table.args if isinstance(each, ast.List) for pair in each.elts]
            names += [pair.elts[0] for pair in pairs if isinstance(pair, ast.Tuple) and pair.elts]
    dotted = [
        text for text in map(_text_of, names) if isinstance(text, ast.Constant) and _DOTTED.fullmatch(file.code(text))
    ]
    for text in dotted:
        edit = written_as(text, file.code(text).replace(".", "_").replace("{", "{{").replace("}", "}}"))
        yield Hit(
            text,
            "A module's name may no longer hold a dot. The keys of older checkpoints must be renamed alike.",
            "Use an underscore, here and wherever the name is looked up.",
            None if _is_named_elsewhere(file, str(text.value), dotted) else edit,
        )


def _text_of(name: ast.expr) -> ast.expr | None:
    return name.left if isinstance(name, ast.BinOp) else receiver(name) if called_name(name) == "format" else name


def _is_module(file: SourceFile, node: ast.expr) -> bool:
    """Other libraries have an `add_module` too, for Python's modules."""
    kinds = [each.func for each in origins(file, node) if isinstance(each, ast.Call)]
    if variable(node) == "self":
        kinds = [base for each in file.ancestors(node) if isinstance(each, ast.ClassDef) for base in each.bases]
    return any((file.resolve(kind) or "").startswith("torch.nn.") for kind in kinds)


def _is_named_elsewhere(file: SourceFile, name: str, renamed: list[ast.Constant]) -> bool:
    """A test for the old name would fail silently, and a module that has the new one would be replaced."""
    old, new = (r"\w+".join(map(re.escape, _FIELD.split(each))) for each in (name, name.replace(".", "_")))
    strings = (each for each in file.nodes(ast.Constant) if isinstance(each.value, str) and each not in renamed)
    texts = [_FIELD.sub("0", str(each.value)) for each in strings if not isinstance(file.parent(each), ast.Expr)]
    return any(re.search(old, text) or re.fullmatch(new, text) for text in texts)


def examples() -> Iterator[Example]:
    yield fixed("block.add_module('relu.1', nn.ReLU())", "block.add_module('relu_1', nn.ReLU())")
    code = "net = nn.Sequential()\nnet.add_module('%s'.format(n), conv)"
    yield fixed(code % "up.{0}.conv", code % "up_{0}_conv")
    yield reported("block.add_module('norm.1', nn.BatchNorm2d(8))\nis_frozen = 'norm.1' in name")
    yield left_alone("block.add_module('drop%.0f' % rate, nn.Dropout(rate))")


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
