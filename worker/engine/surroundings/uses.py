"""Follows a value through the project's source, and notes what is done with each part of it.

It goes by names and may be wrong. What is made of it is only a guess, which a run then tries.
"""

from __future__ import annotations

import ast
import collections
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rewriter.rulekit import SourceFile
from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.trace import Trace

MOST_STEPS = 1200
MOST_FIELDS = 64

_KEEPING_METHODS = {
    *("strip", "rstrip", "lstrip", "lower", "upper", "decode", "encode", "replace", "copy", "item", "tolist"),
    *("read", "readlines", "splitlines", "keys"),
}
_KEEPING_CALLS = {"list", "tuple", "sorted", "reversed", "iter", "set", "str", "tqdm", "deepcopy", "islice", "filter"}
_OF_ARRAYS = {
    *("shape", "size", "astype", "float", "long", "from_numpy", "reshape", "view", "transpose", "permute", "T"),
    *("mean", "argmax"),
}
_NO_AXES = ("None", "...", "np.newaxis")
_TO_ARRAYS = {"array", "asarray", "tensor", "Tensor", "FloatTensor", "concatenate", "vstack", "TensorDataset"}
_CASTS = {"int": "int", "long": "int", "int32": "int", "int64": "int", "float": "float", "float32": "float"}
_OF_PATHS = {"open", "imread", "loader", "default_loader", "pil_loader", "exists", "isfile", "basename", "splitext"}
_READ_SOUNDS = ("librosa.", "soundfile.", "torchaudio.", "scipy.io.wavfile.")
_SCOPES = (ast.FunctionDef, ast.Lambda, ast.Module)
_COMPREHENSIONS = (ast.ListComp, ast.SetComp, ast.GeneratorExp, ast.DictComp)


@dataclass(eq=False)
class Use:
    """Its parts are named by a key, by a position, or by one of the constants below."""

    parts: dict[object, Use] = field(default_factory=dict)
    names: list[str] = field(default_factory=list)  # of the variables that hold it
    traits: set[str] = field(default_factory=set)  # int, float, text, path, sound, stem, array, key, weights
    choices: list[Any] = field(default_factory=list)  # constants that it is compared with, or looked up among
    length: int = 0
    rank: int = 0  # as an array, at least
    reshaped: tuple[int, ...] = ()
    skipped: int = 0  # leading items that a slice passes over
    separator: str = " "  # between its FIELDS

    def __getitem__(self, part: object) -> Use:
        return self.parts.setdefault(part, Use())

    def get(self, part: object) -> Use | None:
        return self.parts.get(part)

    @property
    def keys(self) -> list[str]:
        return [part for part in self.parts if isinstance(part, str)]

    @property
    def positions(self) -> list[int]:
        return [part for part in self.parts if isinstance(part, int)]


# Each item or line; a table's values; the first line; what `split` gives; what JSON or pickle decodes; a CSV row.
EACH, VALUES, FIRST, FIELDS, DECODED, COLUMNS = (object() for _ in range(6))


def use_at(site: int, trace: Trace, sources: Sources) -> Use:
    """Of what the call at this site gives."""
    flow, use = _Flow(files_of(sources, trace.lines)), Use()
    for span in trace.innermost(site):
        for file in files_of(sources, [span.path]):
            flow.pending += ((file, call, use, 0) for call in file.nodes(ast.Call) if span in file.running_spans(call))
    flow.run()
    return use


def _last_name(node: ast.AST) -> str:
    return node.attr if isinstance(node, ast.Attribute) else node.id if isinstance(node, ast.Name) else ""


def _constant(node: ast.AST | None) -> Any:
    try:
        return ast.literal_eval(node)  # type: ignore[arg-type]
    except (ValueError, TypeError):
        return None


def _is_below_a_path(whole: ast.BinOp, node: ast.AST) -> bool:
    is_a_path = re.search(r"(?i)path|dir|root|folder", ast.unparse(whole.left))
    return isinstance(whole.op, ast.Div) and whole.right is node and bool(is_a_path)


class _Flow:
    def __init__(self, files: list[SourceFile]) -> None:
        # A node, the use of its value, and how many leading items that value has lost to a slice.
        self.pending: collections.deque[tuple[SourceFile, ast.AST, Use, int]] = collections.deque()
        self._files = files
        self._file: SourceFile

    def run(self) -> None:
        seen: collections.Counter[ast.AST] = collections.Counter()
        for _ in range(MOST_STEPS):
            if not self.pending:
                break
            self._file, node, use, offset = self.pending.popleft()
            seen[node] += 1
            if seen[node] <= 8:  # a tuple is reached once for each of its items; a loop, without end
                self._step(node, use, offset)

    def _follow(self, node: ast.AST | None, use: Use, offset: int = 0) -> None:
        if node is not None:
            self.pending.append((self._file, node, use, offset))

    def _step(self, node: ast.AST, use: Use, offset: int) -> None:
        match parent := self._file.parent(node):
            case ast.Assign(targets=targets):
                for target in targets:
                    self._bind(target, use, offset)
            case ast.withitem(optional_vars=ast.expr() as target):
                self._bind(target, use)
            case ast.For() | ast.comprehension() if parent.iter is node:
                self._bind(parent.target, use[EACH])
            case ast.Subscript() if parent.value is node:
                self._subscript(parent, use, offset)
            case ast.Subscript():
                use.traits.add("key")
                use.choices += self._members(parent.value)
            case ast.Attribute():
                self._attribute(parent, use)
            case ast.Call() if parent.func is not node:
                self._argument(parent, node, use, offset)
            case ast.keyword():
                self._argument(self._file.parent(parent), node, use, offset)
            case ast.Tuple(elts=items) | ast.List(elts=items):
                self._follow(parent, Use({items.index(node): use}))  # type: ignore[arg-type]
            case ast.Dict() if node in parent.values:
                key = _constant(parent.keys[parent.values.index(node)])
                self._follow(parent if isinstance(key, str) else None, Use({key: use} if isinstance(key, str) else {}))
            case ast.ListComp() | ast.GeneratorExp():
                self._follow(parent, Use({EACH: use}))
            case ast.IfExp() if parent.test is not node:
                self._follow(parent, use, offset)
            case ast.BinOp() | ast.FormattedValue():
                self._combined(parent, node, use)
            case ast.Compare() if parent.left is node:
                other = _constant(parent.comparators[0])
                found = [other] if isinstance(other, str) else self._members(parent.comparators[0])
                is_positive = isinstance(parent.ops[0], ast.Eq | ast.In)
                use.choices += [each for each in found if is_positive and str(each).strip()]
            case ast.Return():
                self._to_callers(parent, use)
            case ast.Yield():
                self._to_callers(parent, Use({EACH: use}))

    def _bind(self, target: ast.AST, use: Use, offset: int = 0) -> None:
        if isinstance(target, ast.Tuple | ast.List):
            use.length = max(use.length, offset + len(target.elts))
            for at, item in enumerate(target.elts):
                if isinstance(item, ast.Starred):
                    self._bind(item.value, use, offset + at)
                else:
                    self._bind(item, use[offset + at])
        elif name := _last_name(target):
            use.names.append(name)
            for read in self._reads(target):
                self._follow(read, use, offset)

    def _reads(self, target: Any, is_changed: bool = False) -> Iterator[ast.AST]:
        """Those that come after `target`, until its name is surely bound anew."""
        file, name = self._file, _last_name(target) or getattr(target, "arg", "")
        if isinstance(target, ast.Attribute):
            yield from (each for each in file.attributes(name) if isinstance(each.ctx, ast.Load))
            return
        around = list(file.ancestors(target))
        is_inline = not is_changed and isinstance(
            next(x for x in around if not isinstance(x, ast.Tuple)), ast.comprehension
        )
        scope = next(each for each in around if isinstance(each, _COMPREHENSIONS if is_inline else _SCOPES))
        named = [each for each in ast.walk(scope) if isinstance(each, ast.Name) and each.id == name]
        start = 0 if is_inline else self._takes_effect(target)
        anew = [each for each in named if isinstance(each.ctx, ast.Store) and not is_inline]
        anew = [each for each in anew if self._takes_effect(each) > start and self._replaces(each, around)]
        end = min(map(self._takes_effect, anew), default=len(file.lines))
        is_read = (each for each in named if isinstance(each.ctx, ast.Load) and not self._is_shadowed(each, scope))
        yield from (each for each in is_read if start < each.lineno <= end)

    def _takes_effect(self, target: Any) -> int:
        statement = self._file.statement(target)
        return int(statement.end_lineno if isinstance(statement, ast.Assign) else target.lineno)  # type: ignore[arg-type]

    def _replaces(self, store: ast.Name, around: list[ast.AST]) -> bool:
        statement = self._file.statement(store)
        is_inline = any(isinstance(each, ast.comprehension) for each in self._file.ancestors(store))
        return not is_inline and not isinstance(statement, ast.AugAssign) and self._file.parent(statement) in around

    def _is_shadowed(self, read: ast.Name, scope: ast.AST) -> bool:
        for each in self._file.ancestors(read):
            if each is scope:
                break
            own: list[ast.AST] = [each.args] if isinstance(each, ast.FunctionDef | ast.Lambda) else []
            own += [loop.target for loop in each.generators] if isinstance(each, _COMPREHENSIONS) else []
            if any(read.id in (_last_name(x), getattr(x, "arg", "")) for part in own for x in ast.walk(part)):
                return True
        return False

    def _subscript(self, node: ast.Subscript, use: Use, offset: int) -> None:
        key = _constant(self._file.names.value(node.slice) or node.slice)
        if isinstance(node.slice, ast.Slice):
            lower = _constant(node.slice.lower)
            lower = lower if isinstance(lower, int) and 0 < lower < MOST_FIELDS else 0
            use.skipped = max(use.skipped, offset + lower)
            self._follow(node, use, offset + lower)
        elif isinstance(node.slice, ast.Tuple):
            use.traits.add("array")
            use.rank = max(use.rank, sum(ast.unparse(each) not in _NO_AXES for each in node.slice.elts))
        elif not isinstance(node.ctx, ast.Load):
            return
        elif isinstance(key, str | bytes):
            self._keyed(node, use, repr(key) if isinstance(key, bytes) else key)
        elif isinstance(key, int) and abs(key) < MOST_FIELDS:
            self._follow(node, use[key + offset if key >= 0 else key])
        else:
            use.traits.add("indexed")
            self._follow(node, use[EACH])

    def _keyed(self, node: ast.AST, use: Use, key: str) -> None:
        use[key].names.insert(0, key)
        self._follow(node, use[key])

    def _attribute(self, node: ast.Attribute, use: Use) -> None:
        call = self._file.call_of(node)
        first = _constant(call.args[0]) if call and call.args else None
        if node.attr in _OF_ARRAYS and not self._file.resolve(node):
            self._as_an_array(node.attr, call or node, call.args if call else [], use)
        elif node.attr in _KEEPING_METHODS or (node.attr == "split" and first in ("\n", "\r\n")):
            use.traits.update(["text"] if node.attr in ("lower", "strip") else [])
            self._follow(call, use)
        elif node.attr in ("split", "rsplit"):
            use.separator = first if isinstance(first, str) and first else use.separator
            self._follow(call, use[FIELDS])
        elif node.attr == "readline" and call:
            self._line(call, use)
        elif node.attr == "get" and call and isinstance(first, str):
            self._keyed(call, use, first)
        elif node.attr in ("items", "iteritems"):
            self._follow(call, Use({EACH: Use({0: use[EACH], 1: use[VALUES]})}))
        elif node.attr == "values":
            self._follow(call, Use({EACH: use[VALUES]}))

    def _as_an_array(self, operation: str, result: ast.AST, arguments: list[ast.expr], use: Use) -> None:
        use.traits.add("array")
        given = [_constant(each) for each in arguments]
        given = list(given[0]) if given and isinstance(given[0], tuple | list) else given
        sizes = tuple(given) if all(isinstance(each, int) for each in given) else ()
        if operation in ("transpose", "permute") and len(sizes) > 2:
            use.rank = len(sizes)
            use.traits.update(["channels-last"] if sizes == (0, 3, 1, 2) else [])
        elif operation in ("reshape", "view"):
            use.reshaped = use.reshaped or sizes
        elif operation == "argmax":
            use.traits.add("one-hot")
        elif operation in ("shape", "size"):
            match self._file.parent(result):
                case ast.Subscript(slice=ast.Constant(value=int(axis))):
                    use.rank = max(use.rank, axis + 1)
                case ast.Assign(targets=[ast.Tuple(elts=sides)]):
                    use.rank = len(sides)
        elif operation in ("astype", "float", "long", "from_numpy"):
            self._follow(result, use)

    def _line(self, call: ast.Call, use: Use) -> None:
        function = next(each for each in self._file.ancestors(call) if isinstance(each, _SCOPES))
        in_a_loop = any(isinstance(each, ast.While) for each in ast.walk(function))
        self._follow(call, use[EACH if in_a_loop else FIRST])

    def _argument(self, call: Any, node: ast.AST, use: Use, offset: int) -> None:
        name = _last_name(getattr(call, "func", call))
        if not isinstance(call, ast.Call):
            return
        options = {each.arg: each.value for each in call.keywords}
        if name in ("load", "read") and (self._file.resolve(call.func) or "").startswith(_READ_SOUNDS):
            use.traits.update(["path", "sound"])
        elif name in _CASTS:
            use.traits.add(_CASTS[name])
            self._follow(call, use)
        elif name in _KEEPING_CALLS:
            if isinstance(key := options.get("key"), ast.Lambda) and key.args.args:
                for read in (each for each in ast.walk(key.body) if getattr(each, "id", "") == key.args.args[0].arg):
                    self._follow(read, use[EACH])
            self._follow(call, use, offset)
        elif name == "map":
            use[EACH].traits.update([_CASTS[cast]] if (cast := _last_name(call.args[0])) in _CASTS else [])
            self._follow(call if cast in _CASTS else None, use, offset)
        elif name in ("enumerate", "zip") and node in call.args:
            self._follow(call, Use({EACH: Use({1 if name == "enumerate" else call.args.index(node): use[EACH]})}))
        elif name == "next":
            self._line(call, use)
        elif name == "len":
            test = self._file.parent(call)
            if isinstance(test, ast.Compare) and isinstance(length := _constant(test.comparators[0]), int):
                use.length = max(use.length, length if length < MOST_FIELDS else 0)
        elif name in ("load", "loads") and not self._functions(call):
            self._follow(call, use[DECODED])
        elif name in ("reader", "DictReader"):
            use[EACH].separator = _constant(options.get("delimiter")) or ","
            row = use[EACH][FIELDS if name == "reader" else COLUMNS]
            self._follow(call, Use({EACH: row, FIRST: use[FIRST]} if self._skips_a_row(call) else {EACH: row}))
        elif name in ("append", "extend") and isinstance(call.func, ast.Attribute):
            self._collected(call.func.value, Use({EACH: use if name == "append" else use[EACH]}))
        elif name == "index" and isinstance(call.func, ast.Attribute):
            use.choices += self._members(call.func.value)
        elif name == "join" and isinstance(call.func, ast.Attribute) and _constant(call.func.value) is not None:
            use[EACH].traits.add("text")
        elif name in ("join", "format") and isinstance(call.func, ast.Attribute):
            self._combined(call, node, use)
        elif name == "load_state_dict":
            use.traits.add("weights")
        elif name in _OF_ARRAYS:
            if self._file.resolve(call.func) and node in call.args[:1]:
                self._as_an_array(name, call, call.args[1:], use)
        elif name in (*_TO_ARRAYS, "LongTensor"):
            use.traits.add("numbers")
            self._follow(call, use, offset)
        else:
            use.traits.update(["path"] if name in _OF_PATHS else ["text"] if "tokeni" in name else [])
            self._into_functions(call, node, use)

    def _skips_a_row(self, call: ast.Call) -> bool:
        scope = next(each for each in self._file.ancestors(call) if isinstance(each, _SCOPES))
        return any(_last_name(each) == "next" for each in ast.walk(scope))

    def _collected(self, holder: ast.AST, use: Use) -> None:
        if _last_name(holder):
            use[EACH].names.append(_last_name(holder))
            for read in self._reads(holder, is_changed=True):
                self._follow(read, use)

    def _combined(self, whole: ast.AST, node: ast.AST, use: Use) -> None:
        """It becomes part of a longer text, such as a path."""
        whole = self._file.parent(whole) or whole if isinstance(whole, ast.FormattedValue) else whole
        texts = [
            text for each in ast.walk(whole) if isinstance(each, ast.Constant) and isinstance(text := each.value, str)
        ]
        own = [each.value for each in ast.walk(node) if isinstance(each, ast.Constant)]
        if any("." in text[-5:-2] and text not in own for text in texts):
            use.traits.add("stem")
        elif not isinstance(whole, ast.BinOp) or isinstance(whole.op, ast.Add) or _is_below_a_path(whole, node):
            self._follow(whole, use)

    def _functions(self, call: ast.Call) -> list[tuple[SourceFile, ast.FunctionDef]]:
        """Those of the project that it may call."""
        name, meaning = _last_name(call.func), self._file.resolve(call.func) or ""
        own = {part.removesuffix(".py") for file in self._files for part in file.path.split("/")}
        if meaning and meaning.lstrip(".").partition(".")[0] not in own:
            return []
        if isinstance(call.func, ast.Attribute) and _last_name(call.func.value) != "self" and hasattr(dict, name):
            return []  # far likelier a dictionary's
        return [
            (file, each) for file in self._files for each in file.nodes(ast.FunctionDef) if _called(file, each) == name
        ]

    def _into_functions(self, call: ast.Call, node: ast.AST, use: Use) -> None:
        here = self._file
        for file, function in self._functions(call)[:3]:
            self._file = file
            parameters = [each for each in function.args.args if each.arg not in ("self", "cls")]
            given = {each.arg: value for each, value in zip(parameters, call.args, strict=False)}
            given |= {each.arg: each.value for each in call.keywords if each.arg}
            for parameter in (each for each in parameters if given.get(each.arg) is node):
                use.names.append(parameter.arg)
                for read in self._reads(parameter):
                    self._follow(read, use)
        self._file = here

    def _to_callers(self, node: ast.AST, use: Use) -> None:
        function = next((each for each in self._file.ancestors(node) if isinstance(each, ast.FunctionDef)), None)
        for file in self._files if function else ():
            for call in file.nodes(ast.Call):
                is_own = not (file.resolve(call.func) or "").startswith(("torch.", "numpy.", "json.", "pickle."))
                if function and is_own and _last_name(call.func) == function.name:
                    self.pending.append((file, call, use, 0))

    def _members(self, table: ast.AST) -> list[Any]:
        """Of a constant list or dictionary, or of the one that is assigned to this name somewhere."""
        name = _last_name(table)
        if any(isinstance(x.ctx, ast.Store) and _last_name(x.value) == name for x in self._file.nodes(ast.Subscript)):
            return []  # it grows with the data
        assigned = (each for file in (self._file, *self._files) for each in file.nodes(ast.Assign) if name)
        for value in (table, *(each.value for each in assigned if _last_name(each.targets[0]) == name)):
            items = value.keys if isinstance(value, ast.Dict) else getattr(value, "elts", ())
            if members := [each for item in items if isinstance(each := _constant(item), str)]:
                return members
        return []


def _called(file: SourceFile, function: ast.FunctionDef) -> str:
    return str(getattr(file.parent(function), "name", "")) if function.name == "__init__" else function.name
