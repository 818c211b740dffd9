"""What the rules that lean on a run have in common: reading its facts, and what the source shows without one."""

from __future__ import annotations

import ast
import re
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, SourceFile
from rewriter.rulekit.calls import bound, called_name, keyword, number

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

RAISED = "raised"  # an error was raised here, and perhaps caught; the value is its last line
TRIAL = "trial"  # among the facts when edits are wanted only to measure what the old behaviour would change

VARIABLE = ("torch.autograd.Variable", "torch.autograd.variable.Variable")
COMPARISONS = ("eq", "ne", "gt", "ge", "lt", "le")
REMOVED = "and is now removed"  # torch keeps some names, only to say so
_MOVES = ("cuda", "cpu", "contiguous", "clone", "detach")
_RESHAPES = ("view", "reshape", "squeeze", "unsqueeze", "expand", "expand_as", "repeat", "t", "transpose", "permute")


def raised(context: Context, file: SourceFile, node: ast.AST, *texts: str) -> bool:
    error = context.fact(RAISED, file, node)
    return isinstance(error, str) and any(text in error for text in texts)


def errors_raised(context: Context) -> list[str]:
    """Anywhere in the run, for a cause that lies away from its error."""
    return [str(error) for error in context.facts.get(RAISED, {}).values()]


def seen(context: Context, name: str, file: SourceFile, node: ast.AST) -> set[str]:
    """Every detail that the run recorded for the fact at this node."""
    details = context.fact(name, file, node)
    return {""} if details is True else set(details or ())


def unreached(context: Context, file: SourceFile, node: ast.AST) -> bool:
    """Whether only the source can speak for the node."""
    return not context.reached(file.span(node))


def is_guarded(file: SourceFile, node: ast.AST, *errors: str) -> bool:
    """Whether a `try` round it would catch one of these errors, so that the author may have seen it coming."""
    names = {"Exception", "BaseException", *errors}
    handlers = (each for around in file.ancestors(node) if isinstance(around, ast.Try) for each in around.handlers)
    return any(not each.type or not names.isdisjoint(re.findall(r"\w+", file.code(each.type))) for each in handlers)


def is_in_a_dataset(file: SourceFile, node: ast.AST) -> bool:
    return any(getattr(each, "name", "") == "__getitem__" for each in file.ancestors(node))


def is_trial(context: Context) -> bool:
    return TRIAL in context.facts


def receiver(node: ast.AST) -> ast.expr | None:
    return node.func.value if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute) else None


def next_method(file: SourceFile, node: ast.AST) -> str | None:
    """`long` for the node in `node.long()`."""
    parent = file.parent(node)
    return parent.attr if isinstance(parent, ast.Attribute) and file.call_of(parent) else None


def operation(file: SourceFile, call: ast.Call) -> tuple[ast.expr, list[ast.expr]] | None:
    """The tensor and the other positional arguments, for both `x.op(a)` and `torch.op(x, a)`."""
    if (dotted := file.resolve(call.func)) is None:
        return (tensor, call.args) if (tensor := receiver(call)) else None
    return (call.args[0], call.args[1:]) if dotted.startswith("torch.") and call.args else None


def tensor_calls(file: SourceFile, *names: str) -> list[ast.Call]:
    methods = [call for call, _ in file.method_calls(*names)]
    return [*methods, *file.calls(*(f"torch.{name}" for name in names))]


def removed_calls(
    file: SourceFile, context: Context, name: str, parameters: Sequence[str]
) -> Iterator[tuple[ast.Call, dict[str, ast.expr]]]:
    """`torch.name(x, ...)` and `x.name(...)`, each with its arguments by parameter, or with none if they are hidden.

    Other objects have methods called `solve` or `fft`, so only a run can show that `x` is a tensor.
    """
    for call in file.calls(f"torch.{name}"):
        yield call, bound(call, parameters) or {}
    errors = (f"'Tensor' object has no attribute '{name}'", f"'Parameter' object has no attribute '{name}'", REMOVED)
    for call, tensor in file.method_calls(name):
        if any(raised(context, file, node, *errors) for node in (call, call.func)):
            rest = bound(call, parameters[1:])
            yield call, {} if rest is None else {parameters[0]: tensor, **rest}


def holds(file: SourceFile, node: ast.AST, test: Callable[[SourceFile, ast.AST], bool], depth: int = 8) -> bool:
    """Whether the value surely passes the test, through variables assigned once and calls that keep the dtype."""
    if test(file, node):
        return True
    inner: ast.AST | None = file.names.value(node)
    if called_name(node) in (*_MOVES, *_RESHAPES):
        inner = receiver(node)
    elif isinstance(node, ast.Attribute) and node.attr == "data":
        inner = node.value
    return inner is not None and depth > 0 and holds(file, inner, test, depth - 1)


def sources_of(file: SourceFile, node: ast.AST, depth: int = 4) -> Iterator[ast.AST]:
    """Every node of the expression, and of whatever is assigned to its variables."""
    for each in ast.walk(node):
        yield each
        for binding in file.names.bindings(each.id, each) if depth and isinstance(each, ast.Name) else ():
            if isinstance(statement := file.parent(binding), ast.Assign | ast.AugAssign):
                yield from sources_of(file, statement.value, depth - 1)
            elif isinstance(statement, ast.withitem):
                yield from sources_of(file, statement.context_expr, depth - 1)


def is_comparison(file: SourceFile, node: ast.AST) -> bool:
    """Of tensors: `a > b` alone may compare numbers or arrays."""
    if isinstance(node, ast.Call) and called_name(node) in COMPARISONS:
        return operation(file, node) is not None
    if not isinstance(node, ast.Compare) or isinstance(node.ops[0], ast.In | ast.NotIn | ast.Is | ast.IsNot):
        return False
    return len(node.ops) == 1 and any(holds(file, side, is_new_tensor) for side in (node.left, node.comparators[0]))


def is_new_tensor(file: SourceFile, node: ast.AST) -> bool:
    makers = ("tensor", "zeros", "ones", "rand", "randn", "arange", "from_numpy", "sigmoid", "Tensor", "FloatTensor")
    return isinstance(node, ast.Call) and file.resolve(node.func) in {f"torch.{name}" for name in makers}


def is_byte_tensor(file: SourceFile, node: ast.AST) -> bool:
    return _has_type(file, node, "byte", "ByteTensor", ("torch.uint8",))


def is_integer_tensor(file: SourceFile, node: ast.AST) -> bool:
    if isinstance(node, ast.Name) and len(bindings := file.names.bindings(node.id, node)) == 1:
        pair = file.parent(bindings[0])  # values, indices = x.max(1)
        if isinstance(pair, ast.Tuple) and pair.elts[1:] == [bindings[0]]:
            return _gives_indices(file, file.names.assigned(pair))
    if isinstance(node, ast.Subscript) and isinstance(node.slice, ast.Constant) and node.slice.value == 1:
        return _gives_indices(file, node.value)
    if called_name(node) == "sum" and (counted := receiver(node)):
        return holds(file, counted, is_comparison)
    return _has_type(file, node, "long", "LongTensor", ("torch.long", "torch.int64"))


def _gives_indices(file: SourceFile, node: ast.AST | None) -> bool:
    if not isinstance(node, ast.Call) or not (parts := operation(file, node)):
        return False
    has_dim = keyword(node, "dim") is not None or any(number(each) is not None for each in parts[1])
    return called_name(node) == "topk" or (called_name(node) in ("max", "min") and has_dim)


def _has_type(file: SourceFile, node: ast.AST, cast: str, legacy_class: str, dtypes: tuple[str, ...]) -> bool:
    if not isinstance(node, ast.Call):
        return False
    if file.resolve(node.func) in (f"torch.{legacy_class}", f"torch.cuda.{legacy_class}"):
        return True
    is_cast = called_name(node) == cast and not node.args and not file.resolve(node.func)
    return is_cast or any(each.arg == "dtype" and file.resolve(each.value) in dtypes for each in node.keywords)


def can_rebind(file: SourceFile, tensor: ast.expr) -> bool:
    """A change in place reached every holder of the tensor, and a new binding serves only this name."""
    if not isinstance(tensor, ast.Name):
        return True
    earlier = (use for use in file.names.uses(tensor.id, tensor) if use.lineno < tensor.lineno)
    if any(isinstance(file.parent(use), ast.Assign | ast.Dict | ast.List | ast.Tuple) for use in earlier):
        return False
    is_borrowed = not all(file.names.assigned(each) for each in file.names.bindings(tensor.id, tensor))
    return not is_borrowed or any(use.lineno > tensor.lineno for use in file.names.uses(tensor.id, tensor))


def restate(editor: Editor, statement: ast.stmt, code: str) -> None:
    """Put another simple statement in its place, keeping the comments around it."""
    import libcst as cst

    new = cst.ensure_type(cst.parse_statement(code), cst.SimpleStatementLine).body[0]
    editor.with_draft(statement, lambda draft, spot: draft.change(spot, lambda _: new))


def first_after_imports(file: SourceFile) -> ast.stmt:
    """In a file that has other statements too."""

    def opens_the_file(statement: ast.stmt) -> bool:
        is_text = isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Constant)
        return is_text or isinstance(statement, ast.Import | ast.ImportFrom)

    return next(each for each in file.tree.body if not opens_the_file(each))


def unused_name(file: SourceFile, wanted: str) -> str:
    names = (wanted, *(f"{wanted}_{number}" for number in range(2, 100)))
    return next(name for name in names if not file.names.is_bound_anywhere(name))
