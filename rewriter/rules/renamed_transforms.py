"""`transforms.Scale` and `transforms.RandomSizedCrop`."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import argument, variable
from rewriter.rulekit.renaming import moved_names
from rewriter.rules._edits import written_as
from rewriter.rules._evidence import raised

_MODULES = ("torchvision.transforms", "torchvision.transforms.transforms")
_NAMES = {"Scale": "Resize", "RandomSizedCrop": "RandomResizedCrop"}
_MOVES = {f"{module}.{old}": f"{module}.{new}" for module in _MODULES for old, new in _NAMES.items()}


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for hit in moved_names(file, _MOVES, "was removed"):
        if context.old_torch.at_most(0, 2) and any(_is_oblong(file, call) for call in _scale_calls(file, hit.node)):
            yield hit._replace(advice="Use `Resize`, and swap the pair: it used to be width, then height.", edit=None)
        else:
            yield hit
    yield from _looked_up_by_name(file, context)


def _looked_up_by_name(file: SourceFile, context: Context) -> Iterator[Hit]:
    """The name is translated at the lookup, since the script may also compare it, or read it from its settings."""
    for call in file.calls("builtins.getattr"):
        is_a_lookup = len(call.args) == 2 and file.resolve(call.args[0]) in _MODULES and variable(call.args[1])
        if is_a_lookup and (_spells_an_old_name(file) or raised(context, file, call, *map(repr, _NAMES))):
            table = ", ".join(f"{file.quoted(old, call)}: {file.quoted(new, call)}" for old, new in _NAMES.items())
            yield Hit(
                call,
                "A transform that is looked up by its name may be one that was removed.",
                "Use `Resize` for `Scale`, and `RandomResizedCrop` for `RandomSizedCrop`.",
                # In the oldest code, a pair of sides may need swapping.
                None
                if context.old_torch.at_most(0, 2)
                else written_as(call.args[1], "{{" + table + "}}.get({0}, {0})"),
            )


def _spells_an_old_name(file: SourceFile) -> bool:
    return any(each.value in _NAMES for each in file.nodes(ast.Constant))


def _scale_calls(file: SourceFile, renamed: ast.AST) -> list[ast.Call]:
    """Those that renaming this attribute or import would turn into `Resize`."""
    calls = file.calls(*(name for name in _MOVES if name.endswith(".Scale")))
    if isinstance(renamed, ast.alias):
        return [call for call in calls if variable(call.func) == (renamed.asname or renamed.name)]
    return [call for call in calls if call.func is renamed]


def _is_oblong(file: SourceFile, call: ast.Call) -> bool:
    size = argument(call, 0, "size")
    pair = size and (file.names.value(size) or size)
    return isinstance(pair, ast.Tuple | ast.List) and len({file.code(side) for side in pair.elts}) > 1


def examples() -> Iterator[Example]:
    head = "import torchvision.transforms as T\n"
    yield fixed(head + "resize = T.Scale(64)", head + "resize = T.Resize(64)")
    yield fixed(
        "from torchvision.transforms import Compose, Scale",
        "from torchvision.transforms import Compose\nfrom torchvision.transforms import Resize as Scale",
    )
    yield fixed(
        head + "name = 'Scale'\nresize = getattr(T, name)(64)",
        head + "name = 'Scale'\n"
        "resize = getattr(T, {'Scale': 'Resize', 'RandomSizedCrop': 'RandomResizedCrop'}.get(name, name))(64)",
    )
    yield left_alone(head + "name = 'Resize'\nresize = getattr(T, name)(64)")
    yield reported(head + "resize = T.Scale((128, 64))", torch=(0, 2))
    yield reported("from torchvision.transforms import Scale\nresize = Scale((128, 64))", torch=(0, 2))
    yield left_alone("from . import transforms\nresize = transforms.Scale(64)")


RULE = Rule(
    id="renamed-transforms",
    summary="`transforms.Scale`, `transforms.RandomSizedCrop`",
    why="From torchvision 0.2 on, these were deprecated subclasses of `Resize` and `RandomResizedCrop`. In 0.1, a "
    "pair given to `Scale` meant width then height; `Resize` takes height first.",
    changed_in="torchvision 0.12",
    effect="error",
    fix="safe",
    screen=("Scale", "RandomSizedCrop", "getattr"),
    find=find,
    examples=examples,
    is_gone_by_2_0=True,
)
