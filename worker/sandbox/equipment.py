"""What a sandbox is given beside the project: a Python, a GPU, datasets and pretrained weights."""

from __future__ import annotations

import functools
import json
import os
import shutil
import site
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from pydantic import DirectoryPath, Field, field_validator
from pydantic_settings import NoDecode

from worker.intake.project_settings import read_project_settings
from worker.settings import EnvironmentSettings
from worker.task_spec import InputRefused

EVERY_GPU = "all"

_OLDEST_PYTHON = [3, 11]  # before it, code objects know no columns
_DESCRIBE = """
import importlib.util, json, site, sys
torch = importlib.util.find_spec("torch")
folders = [sys.prefix, sys.base_prefix, *site.getsitepackages(), *[site.USER_SITE] * bool(site.ENABLE_USER_SITE)]
print(json.dumps([sys.version_info[:2], sys.executable, folders + sys.path[1:], torch is not None]))
"""


class Offer(EnvironmentSettings):
    """What the operator offers to jobs."""

    environments: Annotated[dict[str, str], NoDecode] = Field(default_factory=dict)  # name=/path/to/python,other=...
    weights_dir: DirectoryPath | None = None

    @field_validator("environments", mode="before")
    @classmethod
    def _pairs(cls, given: object) -> object:
        if not isinstance(given, str):
            return given
        pairs = [each.strip().partition("=") for each in given.split(",") if each.strip()]
        if not all(name and path for name, _, path in pairs):
            raise ValueError("write it as name=/path/to/python,other=/path/to/python")
        return {name: path for name, _, path in pairs}

    def usual_equipment(self) -> Equipment:
        return Equipment(self.python(None), weights=self.weights_dir)

    def equipment(self, project: Path, environment: str | None, gpu: str | None) -> Equipment:
        return Equipment(self.python(environment or read_project_settings(project).python), gpu, (), self.weights_dir)

    def python(self, name: str | None) -> Python:
        """The environment named `default` serves jobs that name none."""
        if (path := self.environments.get(name or "default")) is not None:
            return Python.at(path)
        if name in (None, "default"):
            return Python.own()
        offered = ", ".join(dict.fromkeys(["default", *self.environments]))
        raise InputRefused("unknown_environment", f"There is no environment {name!r}. On offer: {offered}.")


@dataclass(frozen=True)
class Python:
    executable: str
    folders: tuple[str, ...]  # where it and its packages lie

    @staticmethod
    def own() -> Python:
        """Not the rest of `sys.path`, which may hold anything."""
        user = [site.getusersitepackages()] if site.ENABLE_USER_SITE else []
        return Python(sys.executable, _existing([sys.prefix, sys.base_prefix, *site.getsitepackages(), *user]))

    @staticmethod
    @functools.cache
    def at(path: str) -> Python:
        """`path` is an interpreter, or an environment's folder."""
        program = shutil.which(os.path.join(path, "bin", "python") if os.path.isdir(path) else path)
        if program is None:
            raise InputRefused("bad_python", f"There is no Python at {path!r}.")
        clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        try:
            answer = subprocess.run([program, "-c", _DESCRIBE], capture_output=True, timeout=60, cwd="/", env=clean)
            version, executable, folders, has_torch = json.loads(answer.stdout.splitlines()[-1])
        except (OSError, ValueError, TypeError, IndexError, subprocess.TimeoutExpired) as error:
            raise InputRefused("bad_python", f"{path!r} does not run as Python 3.") from error
        if version < _OLDEST_PYTHON:
            raise InputRefused("bad_python", f"{path!r} is Python {version[0]}.{version[1]}. Runs need 3.11 or later.")
        if not has_torch:
            raise InputRefused("bad_python", f"{path!r} has no torch. Install it: {executable} -m pip install torch")
        return Python(executable, _existing(folders))


def _existing(folders: list[str]) -> tuple[str, ...]:
    return tuple(folder for folder in dict.fromkeys(folders) if os.path.isdir(folder) and folder != "/")


@dataclass(frozen=True)
class Dataset:
    source: Path
    place: str  # where the script looks for it: absolute, or from the project's root

    @staticmethod
    def parse(text: str, root: Path) -> Dataset:
        """From `PATH` or `PATH:PLACE`."""
        path, _, place = (text, "", "") if os.path.exists(text) else text.partition(":")
        source = Path(os.path.abspath(os.path.expanduser(path)))
        if not path or not source.exists():
            raise InputRefused("not_found", f"There is no dataset at {path!r}.")
        inside = source.parent.resolve() / source.name
        place = os.path.normpath(place or (inside.relative_to(root) if inside.is_relative_to(root) else source))
        if place in (".", "/"):
            raise InputRefused("usage", f"The dataset {text!r} would hide the whole project. Name a folder within it.")
        return Dataset(source.resolve(), place)


@dataclass(frozen=True)
class Equipment:
    python: Python = field(default_factory=Python.own)
    gpu: str | None = None  # the N of /dev/nvidiaN, or EVERY_GPU
    datasets: tuple[Dataset, ...] = ()
    weights: Path | None = None
