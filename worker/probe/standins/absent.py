"""A package that is missing or cannot be loaded may be imported. Its first use ends the run, and names it."""

from __future__ import annotations

import importlib
import linecache
import re
import sys
import traceback
from collections.abc import Callable
from importlib.machinery import ModuleSpec, PathFinder
from types import FrameType, ModuleType
from typing import Any, NoReturn

from ..sites import Sites
from .hooks import ImportHooks, Note, called_by_script
from .inert import Inert

LONGEST_CAUSE = 100

_USES = (
    "bool iter len getitem setitem contains enter eq ne lt le gt ge int float index neg str format fspath "
    "add radd sub rsub mul rmul truediv rtruediv pow rpow or ror and rand instancecheck subclasscheck"
)
_OF_PYTHON_2 = (
    *("cPickle", "Queue", "ConfigParser", "StringIO", "cStringIO", "urllib2", "urlparse", "httplib", "__builtin__"),
    *("copy_reg", "commands", "thread", "sets", "exceptions", "new", "md5"),
)
# Before torch could write TensorBoard's files, scripts imported TensorFlow for that alone.
_LOGGING = re.compile(r"tensorflow\.(compat\.v1\.)?(summary|Summary|HistogramProto|logging|disable_\w+)")


class AbsentPackages:
    def __init__(self, names: list[str], sites: Sites, note: Note, stop: Callable[..., NoReturn]) -> None:
        """A name is a module's, or `module:member`."""
        self._names, self._sites, self._note, self._stop = names, sites, note, stop

    def install(self, hooks: ImportHooks) -> None:
        if self._names:
            sys.meta_path.insert(0, self)
        for name in (each.partition(":")[0] for each in self._names if ":" in each):
            hooks.when_imported(name, lambda module: module.__dict__.setdefault("__path__", []))  # see `find_spec`

    def find_spec(self, name: str, path: object = None, target: object = None) -> ModuleSpec | None:
        # `from module import member` asks for a submodule of that name before it gives up.
        parent, _, member = name.rpartition(".")
        given = next((each for each in self._names if each in (name, f"{parent}:{member}")), None)
        if given and called_by_script(self._sites):
            self._note(f"absent:{name}", f"`{name}` cannot be imported here. The script imports it, but never used it.")
        elif not isinstance(sys.modules.get(parent), _Placeholder):
            return None
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _Placeholder(spec.name, self)

    def exec_module(self, module: ModuleType) -> None:
        pass

    def logging_part(self, dotted: str) -> Inert | None:
        if not _LOGGING.fullmatch(dotted):
            return None
        self._note("logger:tensorflow", "TensorFlow's summary writers were replaced by stand-ins that do nothing.")
        return Inert()

    def is_decorating(self) -> bool:
        lines = (linecache.getline(frame.f_code.co_filename, frame.f_lineno) for frame in self._sites.frames()[-1:])
        return any(line.lstrip().startswith("@") for line in lines)

    def used(self, dotted: str) -> NoReturn:
        given = next(each for each in self._names if f"{dotted}.".startswith(f"{each.replace(':', '.')}."))
        module, _, member = given.partition(":")
        error = "ImportError" if member else "ModuleNotFoundError"
        message = f"cannot import name {member!r} from {module!r}" if member else f"No module named {module!r}"
        parent = sys.modules.get(module.rpartition(".")[0])
        if not member and PathFinder.find_spec(module, getattr(parent, "__path__", None)):
            message = f"The package {module!r} is installed, but fails to load beside this torch and these packages"
            message += self._why_it_fails(module)
        self._stop("error", error=error, message=message, site=self._sites.here())

    def _why_it_fails(self, module: str) -> str:
        """The run is about to end, so the placeholders may go."""
        sys.meta_path.remove(self)
        for name in [name for name, each in sys.modules.items() if isinstance(each, _Placeholder)]:
            del sys.modules[name]
        try:
            importlib.import_module(module)
        except Exception as error:
            return f" ({type(error).__name__}: {' '.join(str(error).split())[:LONGEST_CAUSE]})"
        return ""


class _Placeholder(ModuleType):
    __hash__ = object.__hash__

    def __init__(self, name: str, packages: AbsentPackages) -> None:
        super().__init__(name)
        self._packages = packages

    def __getattr__(self, name: str) -> Any:
        if name == "__all__":  # nobody knows which names a star would bring
            self._use()
        if name.startswith("__") or self._is_only_looked_up(sys._getframe(1)):
            raise AttributeError(name)
        dotted = f"{self.__name__}.{name}"
        return self._packages.logging_part(dotted) or _Placeholder(dotted, self._packages)

    def _is_only_looked_up(self, caller: FrameType) -> bool:
        """In `sys.modules`, by a library that never imported it, as matplotlib does to tell a TensorFlow tensor."""
        held = (*caller.f_globals.values(), *caller.f_locals.values())
        return not called_by_script(self._packages._sites) and not any(isinstance(x, _Placeholder) for x in held)

    def __call__(self, *_: object, **__: object) -> Any:
        """What it decorates is as absent as it is, so a compiled kernel that this run does not need is no use yet."""
        return self if self._packages.is_decorating() else self._use()

    def __mro_entries__(self, bases: object) -> tuple[type, ...]:
        return (type("Absent", (), {"__new__": lambda *_, **__: self._use()}),)

    def _use(self, *_: object, **__: object) -> Any:
        self._packages.used(self.__name__)


def _guard(name: str) -> Callable[..., Any]:
    def method(self: _Placeholder, *args: object, **kwargs: object) -> Any:
        # Libraries compare and test every entry of sys.modules.
        if name in ("eq", "ne", "bool") and not called_by_script(self._packages._sites):
            return True if name == "bool" else NotImplemented
        return self._use()

    return method


for _name in _USES.split():
    setattr(_Placeholder, f"__{_name}__", _guard(_name))


def unimportable(error: BaseException, sites: Sites, project: str) -> str:
    """What an import statement of the script could not find, as `AbsentPackages` takes it; else empty."""
    frames = [each for each in traceback.extract_tb(error.__traceback__) if not each.filename.startswith("<frozen")]
    if frames and not sites.path_of(frames[-1].filename):
        return _that_fails_to_load(error, sites)
    if not isinstance(error, ImportError) or not error.name or not frames:
        return ""
    package = error.name.partition(".")[0]
    module = sys.modules.get(package)
    places = [getattr(module, "__file__", None) or "", *getattr(module, "__path__", ())]
    is_own = any(place.startswith(project) for place in places)
    # What torch, NumPy or Python dropped is for a patch to mend: the script would not start without it.
    is_pythons = package in sys.stdlib_module_names or package in _OF_PYTHON_2
    if is_own or is_pythons or (module and package in ("torch", "torchvision", "numpy")):
        return ""
    member = re.match(r"cannot import name '(\w+)'", str(error))
    return f"{error.name}:{member[1]}" if member else error.name


def _that_fails_to_load(error: BaseException, sites: Sites) -> str:
    """The package or module whose own start-up raised the error, under an import of the script's."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    frames = [frame for frame in frames if not frame.f_code.co_filename.startswith("<frozen")]
    own = [at for at, frame in enumerate(frames) if sites.path_of(frame.f_code.co_filename)]
    if not own or (entered := frames[own[-1] + 1]).f_code.co_name != "<module>":
        return ""
    module = str(entered.f_globals.get("__name__"))
    package = module.partition(".")[0]
    is_needed = package in ("torch", "torchvision", "numpy") or package in sys.stdlib_module_names
    return module if package.isidentifier() and not is_needed and not package.startswith("_") else ""
