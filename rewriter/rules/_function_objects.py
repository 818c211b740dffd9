"""An old autograd `Function` whose instances are kept: it becomes a plain class, with a `Function` for each call."""

from __future__ import annotations

import ast
from typing import TYPE_CHECKING, Any

from rewriter.rulekit import Edit, SourceFile
from rewriter.rulekit.calls import called_name, variable

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_OF_THE_CONTEXT = {
    *("save_for_backward", "saved_tensors", "saved_variables", "needs_input_grad"),
    *("mark_dirty", "mark_non_differentiable"),
}
_CALL = """\
def __call__(self, *inputs):
    class Call({base}):
        forward, backward = staticmethod(self.forward), staticmethod(self.backward)

    return Call.apply(*inputs)
"""


def conversion(file: SourceFile, definition: ast.ClassDef, methods: dict[str, ast.FunctionDef]) -> Edit | None:
    if not _is_plain(file, definition, methods):
        return None
    passes = [methods["forward"], methods["backward"]]
    forward, backward = map(_of_self, passes)
    # What `forward` leaves for `backward` belongs to one call. A counter or a setting belongs to the instance.
    stored = {each.attr for each in forward if isinstance(each.ctx, ast.Store) and not _is_augmented(file, each)}
    of_a_call = (stored & {each.attr for each in backward}) | _OF_THE_CONTEXT
    moved = [each for each in (*forward, *backward) if each.attr in of_a_call]
    elsewhere = (each for name in of_a_call for each in file.attributes(name) if each not in moved)
    if any(each.attr in stored or definition in file.ancestors(each) for each in elsewhere):
        return None

    def edit(editor: Editor) -> None:
        for attribute in moved:
            editor.replace(attribute.value, "ctx")
        for method in passes:
            editor.change(method, _with_a_context)
        editor.change(definition, lambda twin: _callable(twin, file.code(definition.bases[0])))

    return edit


def _is_plain(file: SourceFile, definition: ast.ClassDef, methods: dict[str, ast.FunctionDef]) -> bool:
    """Nothing else leans on the base class, on the old signatures, or on the names that the edit brings."""
    if "backward" not in methods or "__call__" in methods or len(definition.bases) > 1 or definition.keywords:
        return False
    for method in (methods["forward"], methods["backward"]):
        if method.decorator_list or [each.arg for each in method.args.args[:1]] != ["self"]:
            return False
    for node in ast.walk(definition):
        parent = file.parent(node) or node
        if variable(node) in ("ctx", "self.forward", "self.backward") or getattr(node, "arg", "") == "ctx":
            return False
        if variable(node) == "self" and not isinstance(parent, ast.Attribute) and called_name(parent) != "super":
            return False
    uses = file.names.uses(definition.name, definition)
    return not any(isinstance(file.parent(use), ast.ClassDef | ast.Attribute) for use in uses)


def _of_self(method: ast.FunctionDef) -> list[ast.Attribute]:
    return [each for each in ast.walk(method) if isinstance(each, ast.Attribute) and variable(each.value) == "self"]


def _is_augmented(file: SourceFile, target: ast.Attribute) -> bool:
    return isinstance(file.parent(target), ast.AugAssign)


def _with_a_context(method: Any) -> Any:
    import libcst as cst

    first, *rest = method.params.params
    return method.with_changes(params=method.params.with_changes(params=[first, cst.Param(cst.Name("ctx")), *rest]))


def _callable(definition: Any, base: str) -> Any:
    import libcst as cst

    gap = [cst.EmptyLine(indent=False)]
    call = cst.parse_statement(_CALL.format(base=base)).with_changes(leading_lines=gap)
    return definition.with_changes(
        bases=[],
        lpar=cst.MaybeSentinel.DEFAULT,
        rpar=cst.MaybeSentinel.DEFAULT,
        body=definition.body.with_changes(body=[*definition.body.body, call]),
    )
