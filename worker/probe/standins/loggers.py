"""Loggers, plots and progress bars do nothing."""

from __future__ import annotations

import contextlib
import importlib.machinery
import os
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import torch

from ..patching import wrap
from ..sites import Sites
from .hooks import ImportHooks, Note, called_by_script
from .inert import Inert

# These want a server, or write much. They are replaced even where they are installed.
_ALWAYS = (
    *("visdom", "wandb", "tensorboardX", "tensorboard_logger", "torch.utils.tensorboard", "comet_ml", "mlflow"),
    *("neptune", "clearml", "aim", "pycrayon", "livelossplot", "torchnet.logger"),
)
_IF_MISSING = (
    *("matplotlib", "mpl_toolkits", "pylab", "seaborn", "plotly", "dominate", "graphviz", "torchviz", "tensorboard"),
    *("tqdm", "progress", "progressbar", "termcolor", "colorama", "tabulate", "prettytable", "terminaltables"),
    *("torchsummary", "torchinfo", "setproctitle", "IPython", "coloredlogs"),
    *("bokeh", "torchsummaryX", "pytorch_model_summary", "hiddenlayer", "colorlog", "pyfiglet", "texttable"),
)
_WITHOUT_A_GPU = ("pynvml", "nvidia_smi", "py3nvml", "GPUtil", "gpustat")  # they report on its memory
_FOR_LIBRARIES = ("visdom",)  # torchnet needs it. Libraries look for the others only to use them if they are there.
_PLOTTING = ("figure", "subplots", "subplot", "plot", "imshow", "scatter", "hist", "title", "savefig", "show", "close")


def install(hooks: ImportHooks, sites: Sites, note: Note) -> None:
    sys.meta_path.insert(0, _Finder(sites, note))

    def silence(owner: object, *names: str) -> None:
        for name in names:
            setattr(owner, name, lambda *_, **__: note("logger:matplotlib", "Plots were neither shown nor saved."))

    def close_windows(cv2: object) -> None:
        def no_key(*_: object, **__: object) -> int:
            note("logger:cv2", "OpenCV's windows were not shown.")
            return -1

        for name in ("imshow", "namedWindow", "waitKey", "destroyAllWindows"):
            setattr(cv2, name, no_key)

    def configure(original: Callable[..., None], /, *args: Any, **kwargs: Any) -> None:
        """Its settings may name a formatter or a handler from a package that is missing."""
        try:
            original(*args, **kwargs)
        except (ValueError, ImportError) as error:
            if not (missing := _missing_package(error)):
                raise
            note("logger:logging", f"The settings for `logging` were left out, since they need `{missing}`.")

    def no_styles(style: Any) -> None:
        """Old ones were renamed, and others come from packages that only draw."""

        @contextlib.contextmanager  # the real one also serves as a decorator
        def unstyled(*_: object, **__: object) -> Iterator[None]:
            yield

        style.use, style.context = lambda *_, **__: None, unstyled

    def plain_bars(notebook: Any) -> None:
        """The notebook's own bars need widgets, and a browser to show them."""
        notebook.tqdm = notebook.tqdm_notebook = _Bar
        notebook.trange = notebook.tnrange = _range_bar

    hooks.when_imported("tqdm.notebook", plain_bars)
    for name in ("dictConfig", "fileConfig"):
        hooks.when_imported("logging.config", partial(wrap, name=name, around=configure))
    hooks.when_imported("cv2", close_windows)
    hooks.when_imported("matplotlib", lambda module: setattr(module, "use", lambda *_, **__: None))
    hooks.when_imported("matplotlib.style", no_styles)
    hooks.when_imported("matplotlib.pyplot", lambda module: silence(module, "show", "pause", "savefig", "draw"))
    hooks.when_imported("matplotlib.figure", lambda module: silence(module.Figure, "show", "savefig"))


def _range_bar(*bounds: int, **_: object) -> _Bar:
    return _Bar(range(*bounds))


def _missing_package(error: BaseException | None) -> str | None:
    while error and not isinstance(error, ModuleNotFoundError):
        error = error.__cause__
    return error.name if isinstance(error, ModuleNotFoundError) else None


class _Finder:
    def __init__(self, sites: Sites, note: Note) -> None:
        self._sites, self._note = sites, note
        self._replaced = {*_ALWAYS, *_IF_MISSING, *(() if torch.cuda.is_available() else _WITHOUT_A_GPU)}

    def find_spec(self, name: str, path: Any = None, target: object = None) -> ModuleSpec | None:
        if not isinstance(sys.modules.get(name.rpartition(".")[0]), _InertModule):
            if name not in self._replaced or not (name in _FOR_LIBRARIES or called_by_script(self._sites)):
                return None
            real = importlib.machinery.PathFinder.find_spec(name, path)
            if real and real.origin and (name in _IF_MISSING or self._sites.path_of(real.origin)):
                return None
            self._note(f"logger:{name}", f"`{name}` was replaced by a stand-in that does nothing.")
        return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> ModuleType:
        return _InertModule(spec.name)

    def exec_module(self, module: ModuleType) -> None:
        members = vars(module)
        members["__all__"] = list(_PLOTTING) if module.__name__ in ("pylab", "matplotlib.pyplot") else []
        if module.__name__.startswith("tqdm"):
            members.update(tqdm=_Bar, tqdm_notebook=_Bar, trange=_range_bar, tnrange=_range_bar)
            members["__all__"] = ["tqdm", "trange"]
        elif module.__name__.removesuffix(".writer") in ("tensorboardX", "torch.utils.tensorboard"):
            members.update(SummaryWriter=_Writer, __all__=["SummaryWriter"])
        elif module.__name__ == "tensorboard_logger":
            members.update(Logger=_Writer, configure=_Writer)
        elif module.__name__ == "wandb":
            run = _WandbRun(members)
            members.update(init=run.start, config=run.config, run=None)
            members["agent"] = lambda _sweep, function, *_, **__: function()


class _InertModule(ModuleType):
    def __getattr__(self, name: str) -> Any:
        return getattr(_Gauge(1) if self.__name__.partition(".")[0] in _WITHOUT_A_GPU else Inert(), name)


class _Gauge(int):
    """One card, and 1 for every reading: scripts compute with them, and print them with `%`."""

    def __getattr__(self, name: str) -> _Gauge:
        if name.startswith("_"):
            raise AttributeError(name)
        return self

    def __call__(self, *_: object, **__: object) -> _Gauge:
        return self

    def __iter__(self) -> Iterator[_Gauge]:
        return iter([self])

    __getitem__ = __call__


class _Bar(Inert):
    """The loop runs through a progress bar, so it must hand on what it is given."""

    def __init__(self, iterable: Iterable[Any] = (), *_: object, **__: object) -> None:
        self.iterable, self.n = iterable, 0

    def __iter__(self) -> Iterator[Any]:
        return iter(self.iterable)

    def __len__(self) -> int:
        return len(self.iterable)  # type: ignore[arg-type]

    @staticmethod
    def write(*_: object, **__: object) -> None:
        pass


class _Writer(Inert):
    """Scripts keep files of their own in the folder that TensorBoard's writer makes."""

    def __init__(self, log_dir: Any = None, *_: object, logdir: Any = None, **__: object) -> None:
        self.log_dir = self.logdir = log_dir or logdir or "runs/gradmend"
        with contextlib.suppress(OSError, TypeError):
            os.makedirs(self.log_dir, exist_ok=True)

    def get_logdir(self) -> Any:
        return self.log_dir


class _Config(dict[str, Any]):
    """Scripts read their hyperparameters back out of `wandb.config`."""

    __setattr__ = dict.__setitem__

    def __getattr__(self, name: str) -> Any:
        if name not in self:
            raise AttributeError(name)
        return self[name]

    def update(self, values: Any = None, **_: object) -> None:  # type: ignore[override]
        super().update(values if isinstance(values, Mapping) else getattr(values, "__dict__", {}))


class _WandbRun(Inert):
    name = id = "gradmend"
    dir = "."
    resumed = False

    def __init__(self, module_members: dict[str, Any]) -> None:
        self.config, self._module_members = _Config(), module_members

    def start(self, *_: object, config: object = None, **__: object) -> _WandbRun:
        self.config.update(config)
        self._module_members["run"] = self  # scripts test it, to see whether they have called `init`
        return self
