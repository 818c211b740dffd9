"""Python 2's strings, which were bytes."""

from __future__ import annotations

import ast
import re
from collections.abc import Iterator
from functools import partial
from typing import TYPE_CHECKING

from rewriter.rulekit import Context, Example, Hit, Rule, SourceFile, fixed, left_alone
from rewriter.rulekit.calls import argument, called_name, is_constant, keyword, variable
from rewriter.rules._edits import with_keyword, written_as
from rewriter.rules._evidence import RAISED, is_guarded, raised

if TYPE_CHECKING:
    from rewriter.rulekit.editor import Editor

_DECODED = "'str' object has no attribute 'decode'"
_WANTS_BYTES = ("a bytes-like object is required, not 'str'", "must be str, not bytes", "'utf-8' codec can't decode")


def find(file: SourceFile, context: Context) -> Iterator[Hit]:
    yield from _default_encoding(file)
    for call, text in file.method_calls("decode"):
        name = call.args[0] if call.args else None
        is_text = name is None or bool(re.fullmatch(r"""['"](utf-?8|ascii)['"]""", file.code(name), re.IGNORECASE))
        if is_text and raised(context, file, call.func, _DECODED) and not is_guarded(file, call, "AttributeError"):
            yield Hit(call, "This string is text already.", "Drop `decode`.", written_as(call, "{0}", text))
    for call in file.calls("pickle.load", "pickle.loads", "pickle.dump"):
        if is_guarded(file, call, "UnicodeDecodeError", "TypeError"):
            continue
        if raised(context, file, call, "'ascii' codec can't decode") and not keyword(call, "encoding"):
            edit = with_keyword(call, "encoding", file.quoted("latin1", call))
            yield Hit(call, "Python 2 wrote this pickle.", "Pass `encoding='latin1'`, which arrays need.", edit)
        elif raised(context, file, call, *_WANTS_BYTES) and (opening := _opening(file, call)):
            yield from _in_binary(file, opening)
    for call in file.calls("builtins.open"):
        mode, buffering = argument(call, 1, "mode"), argument(call, 2, "buffering")
        if not isinstance(mode, ast.Constant) or not isinstance(mode.value, str):
            continue
        if "U" in mode.value:
            edit = written_as(mode, file.quoted(mode.value.replace("U", "") or "r", call))
            yield Hit(mode, "The mode `U` was removed: text is always read so.", "Drop it.", edit)
        elif buffering and is_constant(buffering, 0) and "b" not in mode.value:
            yield Hit(buffering, "Text cannot be unbuffered.", "Buffer it by the line.", written_as(buffering, "1"))


def _default_encoding(file: SourceFile) -> Iterator[Hit]:
    reloads = [call for call in file.nodes(ast.Call) if variable(call.func) == "reload" and len(call.args) == 1]
    undefined = [each for each in reloads if not file.names.bindings("reload", each)]
    for call in [*file.calls("sys.setdefaultencoding"), *(c for c in undefined if file.resolve(c.args[0]) == "sys")]:
        if isinstance(statement := file.parent(call), ast.Expr) and file.parent(statement) is file.tree:
            yield Hit(call, "Python 3 has no default encoding to set.", "Drop the line.", partial(_drop, statement))


def _drop(statement: ast.stmt, editor: Editor) -> None:
    editor.remove(statement)


def _opening(file: SourceFile, call: ast.Call) -> ast.Call | None:
    """The `open` that gave a pickle call its file: the last one before it, where a name serves several."""
    stream = argument(call, called_name(call) == "dump", "file")
    if isinstance(stream, ast.Name):
        earlier = [each for each in file.names.bindings(stream.id, stream) if file.span(each) < file.span(call)]
        holder = file.parent(max(earlier, key=file.span)) if earlier else None
        stream = holder.context_expr if isinstance(holder, ast.withitem) else getattr(holder, "value", None)
    return stream if isinstance(stream, ast.Call) and file.resolve(stream.func) == "builtins.open" else None


def _in_binary(file: SourceFile, opening: ast.Call) -> Iterator[Hit]:
    mode = argument(opening, 1, "mode")
    message, advice = "A pickle's file must now be opened for bytes.", "Add `b` to the mode."
    if mode is None:
        yield Hit(opening, message, advice, with_keyword(opening, "mode", file.quoted("rb", opening)))
    elif isinstance(mode, ast.Constant) and isinstance(mode.value, str) and "b" not in mode.value:
        yield Hit(opening, message, advice, written_as(mode, file.quoted(f"{mode.value}b", opening)))


def examples() -> Iterator[Example]:
    yield fixed("import sys\nreload(sys)\nsys.setdefaultencoding('utf8')\nx = 1", "import sys\nx = 1")
    yield fixed(
        "words = line.decode('utf8').split()", "words = line.split()", facts={RAISED: {"line.decode": _DECODED}}
    )
    code = "import pickle\nwith open(path, '{}') as file:\n    pickle.dump(log, file)"
    yield fixed(code.format("w"), code.format("wb"), facts={RAISED: {"pickle.dump(log, file)": _WANTS_BYTES[1]}})
    yield fixed(
        "import pickle\nrows = pickle.load(file)",
        "import pickle\nrows = pickle.load(file, encoding='latin1')",
        facts={RAISED: {"pickle.load(file)": "'ascii' codec can't decode byte 0x8b"}},
    )
    yield fixed("log, rows = open(a, 'w', 0), open(b, 'rU')", "log, rows = open(a, 'w', 1), open(b, 'r')")
    yield left_alone("words = line.decode('utf8').split()")


RULE = Rule(
    id="python2-text",
    summary="`setdefaultencoding`, `decode` of a string, pickles as text",
    why="Python 2 had one type for text and bytes. A run shows where the difference now matters.",
    changed_in="Python 3",
    effect="error",
    fix="needs-fact",
    screen=("decode", "ickle", "open", "reload", "setdefaultencoding"),
    find=find,
    examples=examples,
    turn="last",
)
