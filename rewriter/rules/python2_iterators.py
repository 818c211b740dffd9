"""`map`, `filter` and `zip`, whose result is read twice or never."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import called_name
from rewriter.rules._edits import cast
from rewriter.rules._evidence import is_trial

_LIBRARIES = ("builtins", "torch", "numpy", "itertools", "functools", "collections", "tqdm")
_READING_METHODS = ("join", "extend", "update", "writelines", "writerow", "writerows")
_REPEATING = (ast.For, ast.While, ast.FunctionDef, ast.Lambda, ast.ListComp, ast.GeneratorExp)


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    for call in file.calls("builtins.map", "builtins.filter", "builtins.zip") if context.is_python2 else ():
        # Code that may be for Python 3 may count on the laziness, so there it takes a plain sign.
        if _is_never_read(file, call) or _is_kept(file, call) or (_is_handed_on(file, call) and not is_trial(context)):
            message = f"`{called_name(call)}` gave a list. It now does nothing until it is read, and then is empty."
            yield Hit(call, message, "Use `list(...)`.", cast(call, "list"))


def _is_never_read(file: SourceFile, call: ast.Call) -> bool:
    return isinstance(file.parent(call), ast.Expr)


def _is_kept(file: SourceFile, call: ast.Call) -> bool:
    match file.parent(call):
        case ast.Assign(targets=[ast.Name(id=name) as target]):
            uses = file.names.uses(name, target)
            if any(called_name(file.parent(use) or use) == "next" for use in uses):
                return False
            is_repeated = any(_loops_around(file, use) - _loops_around(file, call) for use in uses)
            return is_repeated or len(uses) > len(file.names.bindings(name, target))
        case ast.Assign(targets=[ast.Attribute(attr=name)]):
            return not any(called_name(file.parent(use) or use) == "next" for use in file.attributes(name))
    return False


def _loops_around(file: SourceFile, node: ast.AST) -> set[ast.AST]:
    """A loop reads its own iterable once."""
    chain = [node, *file.ancestors(node)]
    loops = (each for each in chain if isinstance(each, _REPEATING))
    return {loop for loop in loops if getattr(getattr(loop, "generators", [loop])[0], "iter", None) not in chain}


def _is_handed_on(file: SourceFile, node: ast.expr) -> bool:
    match parent := file.parent(node):
        case ast.Assign(targets=[ast.Name(id=name) as target]) if isinstance(node, ast.Call):
            return any(_is_handed_on(file, use) for use in file.names.uses(name, target))
        case ast.Assign(targets=[ast.Tuple() | ast.List()]) | ast.For() | ast.comprehension() | ast.Starred():
            return False
        case ast.Call() | ast.keyword():
            taker = parent if isinstance(parent, ast.Call) else file.parent(parent)
            library = (file.resolve(taker.func) or "").split(".")[0] if isinstance(taker, ast.Call) else ""
            return library not in _LIBRARIES and called_name(taker or node) not in _READING_METHODS
    return True


def examples() -> Iterator[Example]:
    code = "weights = {}\nadam = torch.optim.Adam(weights)\nnn.utils.clip_grad_norm_(weights, 5)"
    trained = "filter(is_trained, net.parameters())"
    yield fixed(code.format(trained), code.format(f"list({trained})"), python2=True)
    code = "pairs = {}\nfor epoch in range(9):\n    for x, y in pairs:\n        train(x, y)"
    yield fixed(code.format("zip(xs, ys)"), code.format("list(zip(xs, ys))"), python2=True)
    yield fixed("map(freeze, layers)", "list(map(freeze, layers))", python2=True)
    yield fixed("trainer = Trainer(zip(xs, ys))", "trainer = Trainer(list(zip(xs, ys)))", python2=True)
    yield left_alone(f"weights = {trained}\nadam = torch.optim.Adam(weights)", python2=True)
    yield left_alone("pairs = zip(xs, ys)\nfor x, y in pairs:\n    train(x, y)", python2=True)
    yield left_alone(code.format("zip(xs, ys)"))


RULE = Rule(
    id="python2-iterators",
    summary="`map`, `filter` or `zip` that is read twice, or never",
    why="Python 2 gave lists. An iterator is empty the second time, so later epochs see no data, or clipping sees no "
    "weights, and nothing is raised.",
    changed_in="Python 3",
    effect="silent",
    fix="safe",
    screen=("map", "filter", "zip"),
    find=find,
    examples=examples,
)
