"""Runs one call of a dataset's method statement by statement, and leaves out those that fail for lack of a file.

Any other error is the script's own, and ends the run as it would have.
"""

from __future__ import annotations

import ast
import contextlib
import itertools
import re
import sys
from collections.abc import Callable
from functools import partial
from types import ModuleType
from typing import Any, Protocol

from .pieces import VALUE, Mention, compiled, gives_up, mentions
from .values import Form, Samples, filled, final_form, forms_asked_for, forms_for, is_empty, is_lacking, is_missing_path

FORMS_TRIED = 40
MOST_ROUNDS = 1000  # of a `while`, which may wait for a sample unlike the last

_CLASS_COUNT = re.compile(r"n(um|b)?_?(of_)?(class|cls|label|categ|pid)|(class|label)(es|s)?_?(num|count)", re.I)
_WIDTH = re.compile(r"(^|_)(dim|ndim|n(um)?_?feat(ure)?s?)$|(feat(ure)?|input)_?size$", re.I)
_NO_FILE = re.compile(
    r"no such file|(file|database) (does ?n.t exist|not found)|unable to open|cannot identify image|Lacking'", re.I
)
_OWN = "gradmend_is_own"
_TRANSFORMS = re.compile(r"(transform|augment)\w*\(", re.IGNORECASE)
_MENDED_BY_RULES = {"torch", "torchvision", "numpy", *sys.stdlib_module_names}
_forms_that_worked: dict[ast.AST, tuple[Form, ...]] = {}


class Ledger(Protocol):
    lacks: int  # how often a file was missed, or a statement left out
    served: int  # how often a made-up image file was read
    is_in_a_sample: bool
    has_returned_a_lack: bool  # another method of the dataset has, to the statement in hand
    targets: str  # the variables that the statement in hand assigns

    def left_out(self, filename: str, node: ast.stmt | ast.expr) -> None: ...


class _Jump(BaseException):
    def __init__(self, node: ast.stmt, value: object = None) -> None:
        self.node, self.value = node, value


class Call:
    def __init__(self, filename: str, variables: dict[str, Any], dataset: object, samples: Samples, ledger: Ledger):
        self._filename, self._variables, self._dataset = filename, variables, dataset
        self._samples, self._ledger = samples, ledger
        self._gives_the_sample = False

    def run(self, body: list[ast.stmt], gives_the_sample: bool) -> Any:
        self._gives_the_sample = gives_the_sample
        try:
            self._block(body)
        except _Jump as jump:
            return jump.value
        return None

    def _block(self, statements: list[ast.stmt]) -> None:
        for statement in statements:
            lacks = self._ledger.lacks
            self._statement(statement)
            if self._ledger.lacks > lacks and not self._ledger.is_in_a_sample:  # what it was to fill stayed empty
                for each in (*mentions(statement, ast.Load), *mentions(statement, ast.Store)):
                    if is_empty(self._value_of(each)):
                        self._set(each, self._samples.lacking(each.name))

    def _statement(self, node: ast.stmt) -> None:
        self._ledger.targets = " ".join(each.name for each in mentions(node, ast.Store))
        match node:
            case ast.If():
                is_known, holds = self._evaluate(node.test, bool)
                self._block(node.body if (holds if is_known else not gives_up(node.body)) else node.orelse)
            case ast.For():
                is_known, items = self._evaluate(node.iter, iter, may_retry=False)
                self._loop(node, map(partial(self._bind, node.target), items) if is_known else None)
            case ast.While():
                tests = (self._evaluate(node.test, bool) for _ in range(MOST_ROUNDS))
                self._loop(node, itertools.takewhile(all, tests))
            case ast.With():
                self._with(node)
            case ast.Try():
                self._try(node)
            case ast.Return():
                raise _Jump(node, node.value and self._result(node.value, ast.unparse(node.value)))
            case ast.Break() | ast.Continue():
                raise _Jump(node)
            case ast.Raise() | ast.Assert() if self._ledger.lacks and not self._ledger.is_in_a_sample:
                self._leave_out(node)  # a check that the files are there
            case _:
                self._attempt(node, lambda: self._execute(node))

    def _loop(self, node: ast.For | ast.While, rounds: Any) -> None:
        if rounds is None:
            return self._leave_out(node)
        for _ in rounds:
            try:
                self._block(node.body)
            except _Jump as jump:
                if isinstance(jump.node, ast.Break):
                    return None
                if not isinstance(jump.node, ast.Continue):
                    raise
        return self._block(node.orelse)

    def _with(self, node: ast.With) -> None:
        with contextlib.ExitStack() as stack:
            for item in node.items:
                _, entered = self._evaluate(item.context_expr, stack.enter_context, may_retry=False)
                if item.optional_vars:
                    self._bind(item.optional_vars, entered)
            self._block(node.body)

    def _try(self, node: ast.Try) -> None:
        try:
            self._block(node.body)
        except Exception as error:
            for handler in node.handlers:
                if handler.type is None or isinstance(error, self._evaluate(handler.type)[1]):
                    self._variables[handler.name or VALUE] = error
                    return self._block(handler.body)
            raise
        else:
            return self._block(node.orelse)
        finally:
            self._block(node.finalbody)

    def _result(self, node: ast.expr, name: str) -> Any:
        """Part by part, since each part's text says what it is."""
        if isinstance(node, ast.Tuple | ast.List) and not any(isinstance(each, ast.Starred) for each in node.elts):
            parts = [self._result(each, ast.unparse(each)) for each in node.elts]
            return tuple(parts) if isinstance(node, ast.Tuple) else parts
        if isinstance(node, ast.Dict) and all(isinstance(each, ast.Constant) for each in node.keys):
            keys = [ast.literal_eval(each) for each in node.keys if each]
            return {key: self._result(part, str(key)) for key, part in zip(keys, node.values, strict=True)}
        value = self._evaluate(node)[1]
        return filled(value, name, lambda name: final_form(name)(self._samples)) if self._gives_the_sample else value

    def _bind(self, target: ast.expr, value: object) -> None:
        self._variables[VALUE] = value
        self._attempt(target, lambda: self._execute(target), may_retry=False, is_lacking_anyway=is_lacking(value))

    def _evaluate(
        self, node: ast.expr, then: Callable[[Any], Any] = lambda value: value, may_retry: bool = True
    ) -> tuple[bool, Any]:
        def evaluate() -> None:
            self._execute(node)
            self._variables[VALUE] = then(self._variables[VALUE])

        is_known = self._attempt(node, evaluate, may_retry)
        return is_known, self._variables[VALUE] if is_known else self._samples.lacking()

    def _execute(self, node: ast.stmt | ast.expr) -> None:
        exec(compiled(node, self._filename), self._variables)

    def _attempt(
        self,
        node: ast.stmt | ast.expr,
        action: Callable[[], None],
        may_retry: bool = True,
        is_lacking_anyway: bool = False,
    ) -> bool:
        lacks, served, self._ledger.has_returned_a_lack = self._ledger.lacks, self._ledger.served, False
        try:
            action()
            return True
        except Exception as error:
            if _is_about_code(error) or is_the_scripts_own(error):
                raise
            has_missed = self._ledger.lacks > lacks or is_for_lack_of_a_file(error)
            # Once it has been given an image, a placeholder is no excuse.
            has_no_input = self._ledger.served == served and (is_lacking_anyway or self._reads_what_lacks(node, error))
            if not (has_missed or has_no_input):
                raise _as_its_own(error) from None
        if may_retry and self._ledger.is_in_a_sample and self._retry_with_values(node, action):
            return True
        self._leave_out(node)
        return False

    def _reads_what_lacks(self, node: ast.AST, error: Exception) -> bool:
        values = [self._value_of(each) for each in mentions(node, ast.Load)]
        was_never_set = isinstance(error, AttributeError) and error.obj is self._dataset
        if not self._ledger.is_in_a_sample and any(map(is_missing_path, values)):  # compiled code looks unseen
            return True
        return was_never_set or any(is_lacking(value) or is_empty(value) for value in values)

    def _retry_with_values(self, node: ast.stmt | ast.expr, action: Callable[[], None]) -> bool:
        """Tries the forms that its placeholders may have. An attribute is an index, so there it is the entries'."""
        lacking = {each: value for each in mentions(node, ast.Load) if is_lacking(value := self._value_of(each))}
        if self._ledger.has_returned_a_lack and not any(each.attribute for each in lacking):
            lacking[Mention(VALUE, "returned")] = None
        targets = self._ledger.targets
        options = [forms_for(f"{targets} {each.attribute}" if each.attribute else each.variable) for each in lacking]
        known, errors = _forms_that_worked.get(node), list[Exception]()
        samples, made = self._samples, list(self._samples.made)
        # What worked before comes first. It may only have taken a branch that does nothing.
        usual = itertools.islice(itertools.product(*options), FORMS_TRIED)
        asked_for = ((form,) * len(lacking) for form in forms_asked_for(errors))  # read once the usual ones have failed
        for forms in itertools.chain([] if known is None else [known], usual, asked_for):
            if not forms:
                break
            try:
                for (each, value), form in zip(lacking.items(), forms, strict=False):
                    if each.attribute:
                        samples.form_of_entries = form
                    else:
                        self._set(each, _in_form(value, form, samples))
                action()
                _forms_that_worked[node] = forms
                return True
            except Exception as error:
                if _is_about_code(error):
                    raise
                errors.append(error)
                samples.made = list(made)
                for each, value in lacking.items():
                    self._set(each, value)
            finally:
                samples.form_of_entries = None
        if errors and _TRANSFORMS.search(ast.unparse(node)):  # it reads no file, and would fail on real data too
            raise _as_its_own(errors[0])
        _forms_that_worked.setdefault(node, ())
        return False

    def _leave_out(self, node: ast.stmt | ast.expr) -> None:
        self._ledger.left_out(self._filename, node)
        for each in mentions(node, ast.Store):
            if _CLASS_COUNT.search(each.name):
                self._set(each, self._samples.classes)
            else:
                is_a_width = each.attribute and _WIDTH.search(each.name)
                self._set(each, self._samples.width if is_a_width else self._samples.lacking(each.name))

    def _value_of(self, mention: Mention) -> object:
        value = self._variables.get(mention.variable)
        if mention.attribute is None:
            return value
        return vars(value).get(mention.attribute) if value is self._dataset else None

    def _set(self, mention: Mention, value: object) -> None:
        if mention.attribute is None:
            self._variables[mention.variable] = value
        elif self._variables.get(mention.variable) is self._dataset:
            vars(self._dataset)[mention.attribute] = value


def _in_form(value: object, form: Form, samples: Samples) -> Any:
    """In a dictionary each key has a role of its own, and takes that role's form of the same rank."""
    if not isinstance(value, dict):
        return filled(value, "", lambda _: form(samples))
    rank = forms_for("").index(form) if form in forms_for("") else 0
    return filled(value, "", lambda key: forms_for(key)[rank % len(forms_for(key))](samples))


def is_for_lack_of_a_file(error: Exception) -> bool:
    """A database's driver looks for its file unseen, and has errors of its own."""
    return isinstance(error, FileNotFoundError) or bool(_NO_FILE.search(str(error)))


def is_the_scripts_own(error: Exception) -> bool:
    """One statement has let it through, so none further out may take it for a lack."""
    return _OWN in vars(error)


def _as_its_own(error: Exception) -> Exception:
    vars(error)[_OWN] = True
    return error


def _is_about_code(error: Exception) -> bool:
    """No file would mend these, and a legacy rule may."""
    owner = error.obj if isinstance(error, AttributeError) else None
    is_of_a_module = isinstance(owner, ModuleType) and owner.__name__.partition(".")[0] in _MENDED_BY_RULES
    return is_of_a_module or isinstance(error, NameError | ImportError | SyntaxError | MemoryError | RecursionError)
