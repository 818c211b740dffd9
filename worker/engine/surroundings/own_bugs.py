"""Errors that the project's source alone accounts for. No stand-in and no version of torch is to blame."""

from __future__ import annotations

import re

from rewriter.sources import Sources
from worker.engine.era import files_of
from worker.engine.surroundings.readers import failing_code
from worker.trace import Trace

STARS_DEEP = 4

_WRONG_CALL = re.compile(r"(\w+)(\.__init__)?\(\) (missing \d+ required|got an unexpected keyword|takes \w+ )")
_WRONG_SWITCH = re.compile(r"_Store(True|False|Const)Action\.__init__\(\) got an unexpected keyword")
_SPREADS = re.compile(r"[(,]\s*\*")
_NO_LENGTH = re.compile(r"object of type '(\w+)' has no len\(\)")
_PLAIN_VALUE_CALLED = re.compile(r"'(bool|int|float|str)' object is not callable")
_UNDEFINED = re.compile(r"name '(\w+)' is not defined")
_UNIMPORTABLE = re.compile(r"cannot import name '(\w+)'")
_OF_PYTHON_2 = ("basestring", "buffer", "cmp", "execfile", "file", "long", "reduce", "reload", "unicode", "xrange")


def described(trace: Trace, sources: Sources, paths: tuple[str, ...]) -> str | None:
    if _is_a_call_that_never_fitted(trace, sources, paths):
        return "That call does not match the project's own definition"
    if _WRONG_SWITCH.match(trace.ending.message):
        return "No version of argparse takes that keyword for a switch"
    if _is_a_class_without_a_length(trace, sources):
        return "The project's own class has no `__len__`"
    if _is_a_method_that_an_attribute_hides(trace, sources):
        return "The project's own class sets an attribute that hides the method of that name"
    if _is_a_name_that_its_own_module_lacks(trace, sources):
        return "The project's own module has no such name"
    return "Nothing in that file defines the name" if _is_a_name_that_nothing_binds(trace, sources) else None


def _is_a_call_that_never_fitted(trace: Trace, sources: Sources, paths: tuple[str, ...]) -> bool:
    called = _WRONG_CALL.match(trace.ending.message) if trace.ending.error == "TypeError" else None
    calls = ("".join(sources.lines(span.path)[span.line - 1 : span.end_line]) for span in trace.ended_at)
    if not called or any(map(_SPREADS.search, calls)):  # those arguments may come from data, or from a library
        return False
    definition = re.compile(rf"^(class|def) {called[1]}\b".encode(), re.MULTILINE)
    return any(definition.search(sources.read(path) or b"") for path in paths)


def _is_a_class_without_a_length(trace: Trace, sources: Sources) -> bool:
    """A base class may have had one."""
    found = _NO_LENGTH.match(trace.ending.message)
    return found is not None and any(
        re.search(rf"^class {found[1]}(\((object)?\))?:".encode(), sources.read(path) or b"", re.MULTILINE)
        for path in trace.lines
    )


def _is_a_method_that_an_attribute_hides(trace: Trace, sources: Sources) -> bool:
    if not _PLAIN_VALUE_CALLED.match(trace.ending.message):
        return False
    classes = (each for path in trace.lines for each in re.split(rb"\n(?=class )", sources.read(path) or b""))
    names = [name.encode() for name in re.findall(r"\.(\w+)\(", failing_code(trace, sources))]
    return any(
        b"def %s(self" % name in body and re.search(rb"self\.%s *=[^=]" % name, body)
        for body in classes
        for name in names
    )


def _is_a_name_that_nothing_binds(trace: Trace, sources: Sources) -> bool:
    found = _UNDEFINED.match(trace.ending.message) if trace.ending.error == "NameError" else None
    if not found or found[1] in _OF_PYTHON_2:
        return False
    ends = [span.path for span in trace.ended_at]
    return any(_never_binds(path, found[1], trace, sources) for path in ends)


def _is_a_name_that_its_own_module_lacks(trace: Trace, sources: Sources) -> bool:
    if (found := _UNIMPORTABLE.match(trace.ending.message)) is None:
        return False
    modules = (path for path in trace.lines if trace.ending.message.endswith(f"/project/{path})"))
    return any(_never_binds(path, found[1], trace, sources) for path in modules)


def _never_binds(path: str, name: str, trace: Trace, sources: Sources, depth: int = STARS_DEEP) -> bool:
    """A star may bring any name, unless it is from another file of the project."""
    for file in files_of(sources, filter(None, [path])):
        if not depth or file.names.is_bound_anywhere(name) or re.search(r"exec\b|globals", file.text):
            return False
        endings = (f"/{star.lstrip('.').replace('.', '/')}.py" for star in file.names.star_imports)
        starred = (next((each for each in trace.lines if f"/{each}".endswith(ending)), "") for ending in endings)
        return all(_never_binds(each, name, trace, sources, depth - 1) for each in starred)
    return False
