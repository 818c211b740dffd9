"""`xrange`, `iteritems` and other names that Python 3 lacks."""

from __future__ import annotations

import ast
from collections.abc import Iterator

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import is_unpacking
from rewriter.rulekit.renaming import moved_names
from rewriter.rules._evidence import RAISED, raised

_BUILTINS = {
    "xrange": "builtins.range",
    "raw_input": "builtins.input",
    "unicode": "builtins.str",
    "basestring": "builtins.str",
    "unichr": "builtins.chr",
    "long": "builtins.int",
    "reduce": "functools.reduce",
}
_METHODS = {"iteritems": "items", "itervalues": "values", "iterkeys": "keys"}
_MOVES = {
    "itertools.izip_longest": "itertools.zip_longest",
    "itertools.ifilterfalse": "itertools.filterfalse",
    **{f"itertools.i{name}": f"builtins.{name}" for name in ("zip", "map", "filter")},
    **{f"string.{name}": f"string.ascii_{name}" for name in ("letters", "lowercase", "uppercase")},
    "sys.maxint": "sys.maxsize",
    "os.getcwdu": "os.getcwd",
}
_MODULES = {
    "cPickle": "pickle",
    "Queue": "queue",
    "ConfigParser": "configparser",
    "StringIO": "io",
    "cStringIO": "io",
    "urllib2": "urllib.request",
    "urlparse": "urllib.parse",
    "httplib": "http.client",
    "__builtin__": "builtins",
    "copy_reg": "copyreg",
    "commands": "subprocess",
    "thread": "_thread",
}
_MAY_BE_OWN = ("commands", "thread")  # only a run shows that the project has no module of this name


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    names = file.names
    for node in file.nodes(ast.Name):
        # A star import may bring any of these, but its `xrange` can only be `range`.
        if (
            node.id in _BUILTINS
            and not names.bindings(node.id, node)
            and (node.id == "xrange" or not names.star_imports)
        ):
            yield _builtin(node)
    yield from moved_names(file, _MOVES, "is not in Python 3")
    for call, _ in file.method_calls(*_METHODS):
        is_plain = not call.args and not call.keywords
        if isinstance(call.func, ast.Attribute) and is_plain and _is_gone(file, context, call.func):
            yield _method(call.func)
    key_tests = list(file.method_calls("has_key"))
    has_failed = any(raised(context, file, call.func, "no attribute 'has_key'") for call, _ in key_tests)
    for call, mapping in key_tests if context.is_python2 or has_failed else ():
        is_plain = len(call.args) == 1 and not is_unpacking(call)
        if isinstance(call.func, ast.Attribute) and is_plain and _is_gone(file, context, call.func):
            yield _has_key(call, mapping)
    for alias in file.nodes(ast.alias):
        statement = file.statement(alias)
        old = alias.name if isinstance(statement, ast.Import) else file.names.imported(alias).rpartition(".")[0]
        if old not in _MODULES or not isinstance(statement, ast.Import | ast.ImportFrom):
            continue
        is_missing = raised(context, file, statement, f"No module named '{old}'")
        if is_missing or old not in _MAY_BE_OWN:
            yield _module(statement, alias, old, is_missing or context.is_python2 or old == "cPickle")


def _is_gone(file: SourceFile, context: Context, method: ast.Attribute) -> bool:
    """Where a class of the project's has such a method, only a run shows whose this is."""
    return not context.defines(file, method.attr) or raised(context, file, method, f"no attribute '{method.attr}'")


def _builtin(node: ast.Name) -> Hit:
    new = _BUILTINS[node.id]
    advice = f"Use `{new.removeprefix('builtins.')}`."
    return Hit(
        node, f"Python 3 has no `{node.id}`.", advice, lambda editor: editor.replace(node, editor.name(new, node))
    )


def _method(node: ast.Attribute) -> Hit:
    new = _METHODS[node.attr]
    return Hit(node, f"Python 3 has no `{node.attr}`.", f"Use `{new}`.", lambda editor: editor.rename(node, new))


def _has_key(call: ast.Call, mapping: ast.expr) -> Hit:
    return Hit(
        call,
        "Python 3 has no `has_key`.",
        "Use `in`.",
        lambda editor: editor.replace(call, "{0} in {1}", call.args[0], mapping),
    )


def _module(statement: ast.Import | ast.ImportFrom, alias: ast.alias, old: str, is_certain: bool) -> Hit:
    new, local = _MODULES[old], alias.asname or old
    if isinstance(statement, ast.Import):
        code = f"import {new}" + ("" if local == new else f" as {local}")
    else:
        code = f"from {new} import {ast.unparse(alias)}"
    return Hit(
        statement if len(statement.names) == 1 else alias,
        f"Python 3 has no module `{old}`.",
        f"Use `{new}`.",
        (lambda editor: editor.replace_import(statement, alias, code)) if is_certain else None,
    )


def examples() -> Iterator[Example]:
    yield fixed("for i in xrange(9):\n    show(state.iteritems())", "for i in range(9):\n    show(state.items())")
    yield fixed("import cPickle as pickle", "import pickle")
    yield fixed("new = not seen.has_key(word)", "new = not (word in seen)", python2=True)
    yield fixed("old = seen.has_key(1)", "old = 1 in seen", facts={RAISED: {"seen.has_key": "no attribute 'has_key'"}})
    yield fixed("import itertools\npairs = itertools.izip(a, b)", "import itertools\npairs = zip(a, b)")
    yield fixed("from Queue import Empty", "from queue import Empty", python2=True)
    yield fixed("import os, urllib2", "import os\nimport urllib.request as urllib2", python2=True)
    yield left_alone("import commands", python2=True)
    yield left_alone("from six.moves import xrange\nsteps = xrange(9)")
    yield left_alone("import sys\ntext = unicode if sys.version_info[0] == 2 else str")


RULE = Rule(
    id="python2-names",
    summary="`xrange`, `iteritems`, `cPickle` and the like",
    why="These parse in Python 3, and fail when the line is reached. Where the project defines a method of that name, "
    "only the calls that fail in a run are edited.",
    changed_in="Python 3",
    effect="error",
    fix="safe",
    screen=(*_BUILTINS, *_METHODS, *_MODULES, "has_key", *(name.partition(".")[2] for name in _MOVES)),
    find=find,
    examples=examples,
)
