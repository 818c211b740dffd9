"""An autograd `Function` that is instantiated and called."""

from __future__ import annotations

import ast
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from rewriter.rulekit import Context, Edit, Example, Hit, Rule, SourceFile, fixed, left_alone, reported
from rewriter.rulekit.calls import bound, called_name, is_unpacking, variable
from rewriter.rules import _function_objects

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_BASES = ("torch.autograd.Function", "torch.autograd.function.Function")
_CALLED = "called-function"  # an instance was called here; the values name its class


class _Parts(NamedTuple):
    init: ast.FunctionDef | None
    forward: ast.FunctionDef
    backward: ast.FunctionDef

    @property
    def options(self) -> list[str]:
        return [each.arg for each in self.init.args.args[1:]] if self.init else []


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    called = {name for names in context.facts.get(_CALLED, {}).values() for name in names}
    for definition in file.nodes(ast.ClassDef):
        methods = {each.name: each for each in definition.body if isinstance(each, ast.FunctionDef)}
        forward = methods.get("forward")
        if not forward or forward.decorator_list or not any(file.resolve(base) in _BASES for base in definition.bases):
            continue
        uses = [use for use in file.names.uses(definition.name, definition) if definition not in file.ancestors(use)]
        is_applied = any(getattr(file.parent(use), "attr", "") == "apply" for use in uses)
        if not is_applied and [each.arg for each in forward.args.args[:1]] == ["self"]:  # `apply` needs no decorator
            yield Hit(
                definition,
                f"`{definition.name}` is an autograd function of the old kind, which can no longer be called.",
                f"Make `forward` and `backward` static, keep state on `ctx`, and call `{definition.name}.apply(...)`.",
                _conversion(file, definition, methods, uses)
                or (_function_objects.conversion(file, definition, methods) if definition.name in called else None),
            )


def _conversion(
    file: SourceFile, definition: ast.ClassDef, methods: dict[str, ast.FunctionDef], uses: list[ast.Name]
) -> Edit | None:
    if methods.keys() - {"__init__"} != {"forward", "backward"} or len(definition.bases) > 1 or not uses:
        return None
    parts = _Parts(methods.get("__init__"), methods["forward"], methods["backward"])
    state = _state(file, parts.init) if parts.init else []
    inputs = len(parts.forward.args.args) - 1
    returns = [node for node in file.nodes(ast.Return) if file.names.scope(node) is parts.backward]
    gradients = [each.value for each in returns if each.value and _count(each.value) == inputs]
    calls = [call for use in uses if (call := _applied(file, use, parts))]
    if (
        state is None
        or len(calls) < len(uses)
        or len(gradients) < len(returns)
        or not _is_simple(file, definition, parts)
    ):
        return None

    def edit(editor: Editor) -> None:
        for method in (parts.forward, parts.backward):
            for use in file.names.uses("self", method.body[0]):
                editor.replace(use, "ctx")
        opens_class = parts.init is not None and definition.body[:2] == [parts.init, parts.forward]
        editor.change(parts.forward, lambda twin: _static(twin, parts.options, opens_class))
        editor.change(parts.backward, lambda twin: _static(twin, [], False))
        if parts.init:
            editor.remove(parts.init)
        if state:
            editor.insert_before(parts.forward.body[bool(ast.get_docstring(parts.forward))], "\n".join(state))
        for gradient in gradients if parts.options else ():
            editor.change(gradient, lambda twin: _with_nones(twin, len(parts.options)))
        for call, template, arguments in calls:
            editor.replace(call, f"{definition.name}.apply({template})", *arguments)

    return edit


def _count(gradients: ast.expr) -> int:
    return len(gradients.elts) if isinstance(gradients, ast.Tuple) else 1


def _state(file: SourceFile, init: ast.FunctionDef) -> list[str] | None:
    """The constructor's assignments, as `forward` will make them. None if it does anything else."""
    lines = []
    for statement in init.body:
        match statement:
            case ast.Assign(targets=[ast.Attribute(value=ast.Name(id="self"), attr=name)], value=value):
                if any(variable(each) == "self" for each in ast.walk(value)) or value.lineno != value.end_lineno:
                    return None
                lines.append(f"ctx.{name} = {file.code(value)}")
            case ast.Expr(value=value) if isinstance(value, ast.Constant) or called_name(value) == "__init__":
                pass
            case _:
                return None
    return lines


def _is_simple(file: SourceFile, definition: ast.ClassDef, parts: _Parts) -> bool:
    """Plain signatures, `self` only as a holder of state, and no name that would clash once the methods merge."""
    for method in filter(None, parts):
        given = method.args
        if given.vararg or given.kwarg or given.kwonlyargs or given.posonlyargs or method.decorator_list:
            return False
        if [each.arg for each in given.args[:1]] != ["self"] or (method is not parts.init and given.defaults):
            return False
    for node in (node for method in (parts.forward, parts.backward) for node in ast.walk(method)):
        if variable(node) == "self" and not isinstance(file.parent(node), ast.Attribute):
            return False
        if variable(node) == "self.needs_input_grad" and not isinstance(file.parent(node), ast.Subscript):
            return False
    in_init = _names(parts.init) - {"self"} if parts.init else set()
    inside, bindings = parts.forward.body[0], file.names.bindings
    is_shadowed = any(bindings(name, inside) != bindings(name, definition) for name in in_init)
    has_attributes = any(isinstance(each, ast.Assign | ast.AnnAssign) for each in definition.body)
    clashes = is_shadowed or set(parts.options) & _names(parts.forward) or "ctx" in _names(definition)
    return not clashes and not has_attributes


def _names(node: ast.AST) -> set[str]:
    nodes = [each for each in ast.walk(node) if isinstance(each, ast.Name | ast.arg)]
    return {each.id if isinstance(each, ast.Name) else each.arg for each in nodes}


def _applied(file: SourceFile, use: ast.Name, parts: _Parts) -> tuple[ast.Call, str, list[ast.expr]] | None:
    """For `Fn(k)(x)`: that call, and the arguments of `apply`, which takes no keywords."""
    made = file.call_of(use)
    call = made and file.call_of(made)
    given = bound(made, parts.options) if made else None
    if not call or given is None or call.keywords or is_unpacking(call):
        return None
    defaults = dict(
        zip(reversed(parts.options), reversed(parts.init.args.defaults if parts.init else []), strict=False)
    )
    arguments = list(call.args)
    holes = [f"{{{index}}}" for index in range(len(arguments))]
    for option in parts.options:
        if option in given:
            holes.append(f"{{{len(arguments)}}}")
            arguments.append(given[option])
        elif isinstance(default := defaults.get(option), ast.Constant):
            holes.append(file.code(default).replace("{", "{{").replace("}", "}}"))
        else:
            return None
    return (call, ", ".join(holes), arguments) if len(call.args) == len(parts.forward.args.args) - 1 else None


def _static(method: Any, options: list[str], opens_class: bool) -> Any:
    import libcst as cst

    first, *rest = method.params.params
    parameters = [first.with_changes(name=cst.Name("ctx")), *rest, *(cst.Param(cst.Name(name)) for name in options)]
    return method.with_changes(
        params=method.params.with_changes(params=parameters),
        decorators=[cst.Decorator(cst.Name("staticmethod"))],
        leading_lines=[line for line in method.leading_lines if line.comment or not opens_class],
    )


def _with_nones(gradients: Any, count: int) -> Any:
    import libcst as cst

    nones = [cst.Element(cst.Name("None")) for _ in range(count)]
    if isinstance(gradients, cst.Tuple):
        return gradients.with_changes(elements=[*gradients.elements, *nones])
    return cst.Tuple([cst.Element(gradients), *nones], lpar=[], rpar=[])


def examples() -> Iterator[Example]:
    old = """
        class Reverse(torch.autograd.Function):
            def __init__(self, strength):
                self.strength = strength

            def forward(self, x):
                return x.view_as(x)

            def backward(self, grad):
                return grad * -self.strength

        """
    yield fixed(
        old + "y = Reverse(0.5)(x)",
        """
        class Reverse(torch.autograd.Function):
            @staticmethod
            def forward(ctx, x, strength):
                ctx.strength = strength
                return x.view_as(x)

            @staticmethod
            def backward(ctx, grad):
                return grad * -ctx.strength, None

        y = Reverse.apply(x, 0.5)
        """,
    )
    yield reported(old + "layer = Reverse(0.5)")
    kept = """
        class Ramp{base}:
            def __init__(self):
                self.calls = 0

            def forward({first}, x):
                self.calls += 1
                {holder}.is_open = x > 0
                return x * 2

            def backward({first}, grad):
                return grad * {holder}.is_open.float() * self.calls
        {call}
        ramp = Ramp()
        ramp(x).sum().backward()
        y = ramp(-x)
        """
    call = """
            def __call__(self, *inputs):
                class Call(torch.autograd.Function):
                    forward, backward = staticmethod(self.forward), staticmethod(self.backward)

                return Call.apply(*inputs)
        """
    before = kept.format(base="(torch.autograd.Function)", first="self", holder="self", call="")
    facts = {_CALLED: {"ramp(x)": ["Ramp"]}}
    yield fixed(before, kept.format(base="", first="self, ctx", holder="ctx", call=call), facts=facts)
    yield reported(before + "print(ramp.is_open)", facts=facts)
    yield left_alone("class Net(nn.Module):\n    def forward(self, x):\n        return x\n\ny = Net()(x)")


RULE = Rule(
    id="legacy-function",
    summary="An autograd `Function` with instance methods",
    why='`Fn(k)(x)` now raises "Legacy autograd function". The methods become static, the constructor\'s arguments '
    "become inputs of `forward` that get no gradient, and the call becomes `Fn.apply(x, k)`. That needs "
    "its own file to call it, and always in that form. An instance that is kept may carry state between calls. Once "
    "a run has called one, its class becomes a plain one that keeps that state, and makes a `Function` for each call.",
    changed_in="torch 1.5",
    effect="error",
    fix="safe",
    screen=("Function",),
    find=find,
    examples=examples,
)
